clew_layer(os)
# For locks.cpp, which keeps static objects from being destroyed.
target_link_options(clew_os INTERFACE LINKER:--wrap=__cxa_atexit)
