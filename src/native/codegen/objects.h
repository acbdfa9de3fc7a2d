// What an object file says about itself.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace clew::native {

std::set<std::string> undefined_symbols(std::string_view object);

struct StackFrame {
  std::string function;
  int64_t bytes;
};
/// Of an object for a platform with no operating system.
std::vector<StackFrame> stack_frames(std::string_view object);

}  // namespace clew::native
