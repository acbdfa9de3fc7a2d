// NumPy's `.npy` files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "clew/array.h"

namespace clew::formats {

/// Reads versions 1 to 3, in either byte order and either axis order. Byte and Unicode strings become UTF-8 strings.
Array read_npy(const std::filesystem::path& path);
Array parse_npy(std::string_view bytes);

/// Replaces the file atomically. Throws for an element type that NumPy lacks, such as bfloat16.
void write_npy(const Array& array, const std::filesystem::path& path);
bool npy_can_hold(DType dtype);

}  // namespace clew::formats
