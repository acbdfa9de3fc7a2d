// Names for generated functions, after their operators and the user's lines, for debuggers and profilers to show.
#pragma once

#include <llvm/IR/Module.h>

#include <map>

#include "native/kernel/program.h"

namespace clew::native {

/// Notes that a function, with those that it calls, does the work of these nodes too.
void note_origins(llvm::Function& function, const std::set<int>& origins);

/// Machine code is found again by its LLVM IR, whichever lines it came from. So the IR only has blanks for the names,
/// which are filled in once there is an object file. Each name starts with the one that its function had.
class FunctionNames {
 public:
  /// Takes the notes out of the module, and puts the blanks in.
  FunctionNames(llvm::Module& module, const Program& program);

  /// In one of the module's object files, or in an archive of them.
  void fill_in(std::string& object) const;
  /// For a module that is not looked up.
  void fill_in(llvm::Module& module) const;

 private:
  /// By their blanks.
  std::map<std::string, std::string, std::less<>> names_;
};

}  // namespace clew::native
