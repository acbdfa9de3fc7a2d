clew_layer(engine)
