#include "native/codegen/locals.h"

#include "native/codegen/kernels.h"

namespace clew::native {
namespace {

bool is_entry(const llvm::Function& function) { return function.hasExternalLinkage(); }

}  // namespace

llvm::Value* Locals::find(const void* key, llvm::Type* type, int64_t count, bool lasts) {
  const auto [entry, is_new] = places_.try_emplace(key);
  Place& place = entry->second;
  if (is_new) place.own = emit_stack(ir_, type, count);
  if (place.own && (place.own->getFunction() != &current() || (lasts && !is_entry(current())))) move_to_frame(place);
  return place.own ? place.own : ir_.CreateConstGEP1_64(ir_.getInt8Ty(), frame(), place.offset);
}

llvm::Value* Locals::frame_of(llvm::Function& function) {
  if (!is_entry(function)) return function.getArg(function.arg_size() - 1);
  // The entry asks first, to pass it on. This first size only earns it a cache line's alignment.
  if (!frame_) frame_ = emit_stack(ir_, ir_.getInt8Ty(), 64);
  return frame_;
}

void Locals::move_to_frame(Place& place) {
  llvm::AllocaInst* own = std::exchange(place.own, nullptr);
  place.offset = llvm::alignTo(frame_bytes_, own->getAlign());
  frame_bytes_ = place.offset + own->getDataLayout().getTypeAllocSize(own->getAllocatedType());
  frame_->setAllocatedType(llvm::ArrayType::get(ir_.getInt8Ty(), frame_bytes_));

  llvm::BasicBlock& start = own->getFunction()->getEntryBlock();
  llvm::IRBuilder<> ir(&start, start.getFirstNonPHIOrDbgOrAlloca());
  own->replaceAllUsesWith(ir.CreateConstGEP1_64(ir.getInt8Ty(), frame_of(*own->getFunction()), place.offset));
  own->eraseFromParent();
}

}  // namespace clew::native
