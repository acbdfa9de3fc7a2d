// Stack memory for the variables of a program whose statements may be spread over several functions.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <unordered_map>

namespace clew::native {

/// A variable belongs to the function that first asks for it, where it can become a register. Once another asks too,
/// it moves to a frame that the entry holds, and that each other function gets as its last argument.
class Locals {
 public:
  explicit Locals(llvm::IRBuilder<>& ir) : ir_(ir) {}

  /// The address of a variable in the function being written. If `lasts`, it keeps its value between calls of that.
  llvm::Value* find(const void* key, llvm::Type* type, int64_t count = 1, bool lasts = false);
  llvm::Value* frame() { return frame_of(current()); }

 private:
  struct Place {
    /// Null once the variable is in the frame.
    llvm::AllocaInst* own = nullptr;
    uint64_t offset = 0;
  };

  llvm::Function& current() const { return *ir_.GetInsertBlock()->getParent(); }
  llvm::Value* frame_of(llvm::Function& function);
  void move_to_frame(Place& place);

  llvm::IRBuilder<>& ir_;
  std::unordered_map<const void*, Place> places_;
  llvm::AllocaInst* frame_ = nullptr;
  uint64_t frame_bytes_ = 0;
};

}  // namespace clew::native
