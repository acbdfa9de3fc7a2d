// Loads from small tables, as permutations of registers. Gathers take several times as long.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <bit>

#include "native/codegen/values.h"

namespace clew::native {

using llvm::Value;

Value* Values::try_look_up(Expr e) {
  const int64_t vector_bytes = frame_.machine.vector_bytes, bytes = table_bytes(e->buffer());
  const int width = static_cast<int>(vector_bytes / 4), bits = bits_of(e->type);
  // Only x86 has vectors of 32 bytes or more.
  if (vector_bytes < 32 || bytes == 0 || bytes % vector_bytes != 0 || e->lanes < width || bits > 32 ||
      e->type == DType::boolean)
    return nullptr;
  llvm::Type* words = register_type(ir_.getContext(), DType::int32, width);
  const auto permutes = width == 8 ? llvm::Intrinsic::x86_avx2_permd : llvm::Intrinsic::x86_avx512_permvar_si_512;
  Value* positions = ir_.CreateTrunc((*this)(e->args[0]), register_type(ir_.getContext(), DType::int32, e->lanes));

  llvm::SmallVector<Value*> parts;
  for (int first = 0; first < e->lanes; first += width) {
    Value* position = ir_.CreateShuffleVector(positions, llvm::createSequentialMask(first, width, 0));
    Value* word = ir_.CreateLShr(position, std::countr_zero(32U / bits));
    llvm::SmallVector<Value*> choices;
    for (int64_t at = 0; at < bytes / 4; at += width) {
      // Volatile, or LLVM would hold the table in the registers that a tile nearby needs for its sums.
      Value* row = ir_.CreateAlignedLoad(words, address(DType::int32, e->buffer(), at), llvm::Align(1), true);
      choices.push_back(
          ir_.CreateIntrinsic(permutes, {}, {tagged(llvm::cast<llvm::Instruction>(row), e->buffer()), word}));
    }
    // Each further bit of the position halves the choices.
    for (int bit = std::countr_zero(static_cast<unsigned>(width)); choices.size() > 1; ++bit) {
      Value* is_set = ir_.CreateIsNeg(ir_.CreateShl(word, 31 - bit));
      for (size_t i = 0; i < choices.size(); i += 2)
        choices[i / 2] = i + 1 < choices.size() ? ir_.CreateSelect(is_set, choices[i + 1], choices[i]) : choices[i];
      choices.resize((choices.size() + 1) / 2);
    }
    Value* shift = ir_.CreateAnd(ir_.CreateShl(position, std::countr_zero(static_cast<unsigned>(bits))), 31);
    parts.push_back(ir_.CreateTrunc(ir_.CreateLShr(choices[0], shift), words->getWithNewBitWidth(bits)));
  }
  Value* all = parts.size() > 1 ? llvm::concatenateVectors(ir_, parts) : parts[0];
  return ir_.CreateBitCast(all, memory_type(ir_.getContext(), e->type, e->lanes));
}

}  // namespace clew::native
