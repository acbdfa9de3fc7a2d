// Has several threads turn a large module into machine code, each a share of its functions.
#pragma once

#include <llvm/IR/Module.h>

#include <functional>
#include <string>

namespace clew::native {

/// `compile` gives the object file of a module. `bitcode` is this one's, from which each thread reads its own copy.
/// Returns an object file, or an archive of several that refer to each other.
std::string compile_in_parts(llvm::Module& module, std::string_view bitcode, int64_t threads,
                             const std::function<std::string(llvm::Module&)>& compile);

}  // namespace clew::native
