// From object files to a static or shared library.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "native/codegen/platforms.h"
#include "native/machine/machine.h"

namespace clew::native {

struct ObjectFile {
  std::string name;
  std::string_view bytes;
};

std::string link_static(std::span<const ObjectFile> objects, Platform::Form form = Platform::elf);
/// Runs LLVM's linker. It needs none of the target's files.
std::string link_shared(std::span<const ObjectFile> objects, const std::string& soname, const Machine& target);
/// For WebAssembly. What the objects leave undefined is imported.
std::string link_module(std::span<const ObjectFile> objects, std::span<const std::string> exports);

}  // namespace clew::native
