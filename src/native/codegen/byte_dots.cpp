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

bool is_wide(const Value* vector) { return vector->getType()->getPrimitiveSizeInBits() == 512; }
intrinsic::ID adds_pairs(const Value* like) {
  return is_wide(like) ? intrinsic::x86_avx512_pmaddw_d_512 : intrinsic::x86_avx2_pmadd_wd;
}

/// AVX2's way: products in pairs of 16 bits. A chain of dot products stays in those for as long as they have room.
Value* by_pairs(llvm::IRBuilder<>& ir, Value* sum, Value* a_bytes, Value* b_bytes) {
  const intrinsic::ID multiplies =
      is_wide(sum) ? intrinsic::x86_avx512_pmaddubs_w_512 : intrinsic::x86_avx2_pmadd_ub_sw;
  Value* pairs = ir.CreateIntrinsic(multiplies, {}, {a_bytes, b_bytes});
  Value *before = nullptr, *last = nullptr;
  const auto* widened = pattern::match(sum, pattern::m_Add(pattern::m_Value(before), pattern::m_Value(last)))
                            ? llvm::dyn_cast<llvm::IntrinsicInst>(last)
                            : nullptr;
  if (widened && widened->getIntrinsicID() == adds_pairs(sum) &&
      pattern::match(widened->getArgOperand(1), pattern::m_One()) &&
      room_taken(ir, widened->getArgOperand(0)) + room_taken(ir, pairs) <= kRoomInPairs) {
    sum = before;
    pairs = ir.CreateAdd(widened->getArgOperand(0), pairs);
  }
  Value* ones = llvm::ConstantInt::get(pairs->getType(), 1);
  return ir.CreateAdd(sum, ir.CreateIntrinsic(adds_pairs(sum), {}, {pairs, ones}));
}

/// For bytes whose pairs could saturate: the even ones and then the odd ones, each widened to 16 bits.
Value* by_halves(llvm::IRBuilder<>& ir, Value* sum, Value* a, Value* b) {
  auto* type = llvm::FixedVectorType::get(ir.getInt16Ty(), sum->getType()->getPrimitiveSizeInBits() / 16);
  a = ir.CreateBitCast(a, type), b = ir.CreateBitCast(b, type);
  Value* even = ir.CreateIntrinsic(adds_pairs(sum), {}, {ir.CreateAnd(a, 255), ir.CreateAShr(ir.CreateShl(b, 8), 8)});
  Value* odd = ir.CreateIntrinsic(adds_pairs(sum), {}, {ir.CreateLShr(a, 8), ir.CreateAShr(b, 8)});
  return ir.CreateAdd(sum, ir.CreateAdd(even, odd));
}

}  // namespace

Value* emit_dot_bytes(llvm::IRBuilder<>& ir, const Machine& machine, Value* sum, Value* a, Value* b) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(sum->getType());
  const unsigned lanes = vector ? vector->getNumElements() : 1;
  const auto bytes = [&](Value* v) {
    return ir.CreateBitCast(v, llvm::FixedVectorType::get(ir.getInt8Ty(), 4 * lanes));
  };
  if (machine.byte_dot == Machine::ByteDot::quads && lanes >= 4) {
    const intrinsic::ID id = lanes == 16  ? intrinsic::x86_avx512_vpdpbusd_512
                             : lanes == 8 ? intrinsic::x86_avx512_vpdpbusd_256
                                          : intrinsic::x86_avx512_vpdpbusd_128;
    return ir.CreateIntrinsic(id, {}, {sum, bytes(a), bytes(b)});
  }
  if (machine.byte_dot != Machine::ByteDot::none && lanes >= 8) {
    const bool has_room = largest_byte(ir, a) <= kRoomInPairs;
    return has_room ? by_pairs(ir, sum, bytes(a), bytes(b)) : by_halves(ir, sum, a, b);
  }
  for (int shift = 0; shift < 32; shift += 8) {
    sum = ir.CreateAdd(
        sum, ir.CreateMul(ir.CreateAnd(ir.CreateLShr(a, shift), 255), ir.CreateAShr(ir.CreateShl(b, 24 - shift), 24)));
  }
  return sum;
}

}  // namespace clew::native
