clew_layer(types)
