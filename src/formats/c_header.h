// The C header of a model that is compiled ahead of time.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clew/array.h"

namespace clew::formats {

struct CHeader {
  struct Port {
    std::string name;
    /// A tensor with a rank.
    Type type;
    /// The largest value of each size, if there are limits.
    std::vector<int64_t> most;
    /// Whether its numbers stand for strings.
    bool has_strings = false;
    /// If it holds scores: the class of each column.
    Array classes;
  };
  /// What all its names start with.
  std::string name;
  /// The platform, and the library's file.
  std::string target, file;
  std::vector<std::string> cpus;
  std::string warning;
  /// The declarations that all such headers share.
  std::string_view interface;
  std::vector<Port> inputs, outputs;
  /// The strings that numbers stand for, from 0 up.
  std::vector<std::string> strings;
  bool has_state = false, has_allocator = true;
  /// In bytes, where they are known.
  std::optional<int64_t> memory, stack;
  /// Why the memory is not.
  std::string unlimited;
};

/// The comment that a generated file starts with.
std::string heading_of(const CHeader& header);
std::string text_of(const CHeader& header);
/// Also of a module of JavaScript, and of its types.
bool is_generated_c_header(std::string_view text);

/// Throws unless C names may start with this.
void check_c_prefix(std::string_view name);

}  // namespace clew::formats
