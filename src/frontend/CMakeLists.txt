find_path(CLEW_BOOST_INCLUDE_DIR boost/pfr/core_name.hpp REQUIRED)
find_package(dlpack CONFIG REQUIRED)

clew_layer(frontend dlpack::dlpack)
clew_add_operators(clew_frontend clew/ops/standard)
clew_add_operators(clew_frontend clew/ops/ml DOMAIN ai.onnx.ml)
clew_add_operators(clew_frontend clew/ops/microsoft DOMAIN com.microsoft)

# The public headers include the generated ones, and Boost.PFR.
get_target_property(generated clew_frontend INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(clew_headers INTERFACE ${generated})
target_include_directories(clew_headers SYSTEM INTERFACE ${CLEW_BOOST_INCLUDE_DIR})
