clew_layer(transforms)
