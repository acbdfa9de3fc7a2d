clew_layer(os)
# For locks.cpp, which watches over the making and destroying of static objects. Other libraries keep pointers to it, so
# it must stay loaded.
set(wrapped atexit guard_acquire guard_release guard_abort)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=__cxa_)
target_link_options(clew_os INTERFACE ${wrapped} LINKER:--wrap=atexit LINKER:-z,nodelete)
