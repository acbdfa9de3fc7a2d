// Reading a photograph.
#pragma once

#include <clew/tensor.h>

#include <string>

namespace pipeline {

/// [height, width, 3] of red, green and blue, as stored: an Exif orientation is not applied.
clew::Tensor<uint8_t> read_jpeg(const std::string& path);

}  // namespace pipeline
