// What an object file says about itself.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace clew::native {

/// The members of an archive, where they lie in it, or else the one object file that it is.
std::vector<std::string_view> object_files_in(std::string_view bytes);

std::set<std::string> undefined_symbols(std::string_view object);

struct StackFrame {
  std::string function;
  int64_t bytes;
};
/// Of an object for a platform with no operating system.
std::vector<StackFrame> stack_frames(std::string_view object);

/// Of the same. GNU's linker warns if only some objects say that the stack holds no code, and no others there do.
void drop_stack_note(std::string& object);

}  // namespace clew::native
