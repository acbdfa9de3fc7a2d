clew_layer(passes)
