clew_layer(quant)
