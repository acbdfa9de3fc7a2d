clew_layer(ir)
