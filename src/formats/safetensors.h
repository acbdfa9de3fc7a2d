// Files of named weights in the safetensors format.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "formats/files.h"

namespace clew::formats {

struct Safetensors {
  std::map<std::string, Array> tensors;
  std::map<std::string, std::string> metadata;
};

/// The arrays share a mapping of the file, so only the pages that are used are ever read.
Safetensors read_safetensors(const std::filesystem::path& path);
Safetensors parse_safetensors(const FileBytes& file);

/// Replaces the file atomically. Throws for an element type that the format lacks, such as string or int4.
void write_safetensors(const Safetensors& contents, const std::filesystem::path& path);
bool safetensors_can_hold(const Array& array);

}  // namespace clew::formats
