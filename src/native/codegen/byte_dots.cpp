#include "native/codegen/byte_dots.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include <algorithm>

namespace clew::native {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;
namespace pattern = llvm::PatternMatch;

/// Pairs of products with signed bytes fit in 16 bits while the largest unsigned bytes add up to no more than this.
constexpr uint64_t kRoomInPairs = 127;

uint64_t largest_byte(llvm::IRBuilder<>& ir, Value* words) {
  const llvm::DataLayout& layout = ir.GetInsertBlock()->getModule()->getDataLayout();
  const uint64_t bits = llvm::computeKnownBits(words, layout).getMaxValue().getZExtValue();
  return (bits | bits >> 8 | bits >> 16 | bits >> 24) & 255;
}

/// How much of `kRoomInPairs` a sum of pairs has used up.
uint64_t room_taken(llvm::IRBuilder<>& ir, Value* pairs) {
  Value *left = nullptr, *right = nullptr;
  if (pattern::match(pairs, pattern::m_Add(pattern::m_Value(left), pattern::m_Value(right)))) {
    return room_taken(ir, left) + room_taken(ir, right);
  }
  const bool is_of_words =
      pattern::match(llvm::cast<llvm::CallInst>(pairs)->getArgOperand(0), pattern::m_BitCast(pattern::m_Value(left)));
  return is_of_words ? largest_byte(ir, left) : kRoomInPairs;
}

/// AVX2's way: products in pairs of 16 bits. A chain of dot products stays in those for as long as they have room.
Value* by_pairs(llvm::IRBuilder<>& ir, Value* sum, Value* a_bytes, Value* b_bytes) {
  Value* pairs = ir.CreateIntrinsic(intrinsic::x86_avx2_pmadd_ub_sw, {}, {a_bytes, b_bytes});
  Value *before = nullptr, *open = nullptr;
  const auto widened = pattern::m_Intrinsic<intrinsic::x86_avx2_pmadd_wd>(pattern::m_Value(open));
  if (pattern::match(sum, pattern::m_Add(pattern::m_Value(before), widened)) &&
      room_taken(ir, open) + room_taken(ir, pairs) <= kRoomInPairs) {
    sum = before;
    pairs = ir.CreateAdd(open, pairs);
  }
  Value* ones = llvm::ConstantInt::get(pairs->getType(), 1);
  return ir.CreateAdd(sum, ir.CreateIntrinsic(intrinsic::x86_avx2_pmadd_wd, {}, {pairs, ones}));
}

}  // namespace

Value* emit_dot_bytes(llvm::IRBuilder<>& ir, const Target& target, Value* sum, Value* a, Value* b) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(sum->getType());
  const unsigned lanes = vector ? vector->getNumElements() : 1;
  const auto bytes = [&](Value* v) {
    return ir.CreateBitCast(v, llvm::FixedVectorType::get(ir.getInt8Ty(), 4 * lanes));
  };
  if (target.has_byte_dot && lanes >= 4) {
    const intrinsic::ID id = lanes == 16  ? intrinsic::x86_avx512_vpdpbusd_512
                             : lanes == 8 ? intrinsic::x86_avx512_vpdpbusd_256
                                          : intrinsic::x86_avx512_vpdpbusd_128;
    return ir.CreateIntrinsic(id, {}, {sum, bytes(a), bytes(b)});
  }
  if (lanes == 8 && target.vector_bytes >= 32 && largest_byte(ir, a) <= kRoomInPairs) {
    return by_pairs(ir, sum, bytes(a), bytes(b));
  }
  for (int shift = 0; shift < 32; shift += 8) {
    sum = ir.CreateAdd(
        sum, ir.CreateMul(ir.CreateAnd(ir.CreateLShr(a, shift), 255), ir.CreateAShr(ir.CreateShl(b, 24 - shift), 24)));
  }
  return sum;
}

}  // namespace clew::native
