// From object files to a static or shared library.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "native/machine/machine.h"

namespace clew::native {

struct ObjectFile {
  std::string name;
  std::string_view bytes;
};

/// Throws if code that was compiled for `cpu` calls a compiler's own run-time library.
void check_is_self_contained(std::string_view object, const std::string& cpu);

std::string link_static(std::span<const ObjectFile> objects);
/// Runs LLVM's linker. It needs none of the target's files.
std::string link_shared(std::span<const ObjectFile> objects, const std::string& soname, const Machine& target);

}  // namespace clew::native
