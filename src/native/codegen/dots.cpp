#include "native/codegen/dots.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsARM.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>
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

/// Of an x86 instruction's forms for 128, 256 and 512 bits, the one for this vector.
intrinsic::ID by_width(const Value* vector, const std::array<intrinsic::ID, 3>& forms) {
  return forms.at(vector->getType()->getPrimitiveSizeInBits() / 256);
}
intrinsic::ID adds_pairs(const Value* like) {
  return by_width(like,
                  {intrinsic::x86_sse2_pmadd_wd, intrinsic::x86_avx2_pmadd_wd, intrinsic::x86_avx512_pmaddw_d_512});
}

const llvm::Triple& triple_of(llvm::IRBuilder<>& ir) { return ir.GetInsertBlock()->getModule()->getTargetTriple(); }

/// The same bits as a vector of fields.
Value* fields_of(llvm::IRBuilder<>& ir, Value* words, llvm::Type* field) {
  const uint64_t count = words->getType()->getPrimitiveSizeInBits() / field->getPrimitiveSizeInBits();
  return ir.CreateBitCast(words, llvm::FixedVectorType::get(field, count));
}

/// Adds the products of two int16 to each lane. Cortex-M does that in plain registers.
Value* add_pairs(llvm::IRBuilder<>& ir, Value* sum, Value* a, Value* b) {
  if (!triple_of(ir).isThumb()) {
    const intrinsic::ID id = triple_of(ir).isWasm() ? intrinsic::ID{intrinsic::wasm_dot} : adds_pairs(sum);
    return ir.CreateAdd(
        sum, ir.CreateIntrinsic(id, {}, {fields_of(ir, a, ir.getInt16Ty()), fields_of(ir, b, ir.getInt16Ty())}));
  }
  a = ir.CreateBitCast(a, sum->getType()), b = ir.CreateBitCast(b, sum->getType());
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(sum->getType());
  if (!vector) return ir.CreateIntrinsic(intrinsic::arm_smlad, {}, {a, b, sum});
  for (unsigned i = 0; i < vector->getNumElements(); ++i) {
    const auto lane = [&](Value* all) { return ir.CreateExtractElement(all, i); };
    sum = ir.CreateInsertElement(sum, add_pairs(ir, lane(sum), lane(a), lane(b)), i);
  }
  return sum;
}

/// AVX2's way: products in pairs of 16 bits. A chain of dot products stays in those for as long as they have room.
Value* by_pairs(llvm::IRBuilder<>& ir, Value* sum, Value* a_bytes, Value* b_bytes) {
  const intrinsic::ID multiplies = by_width(sum, {intrinsic::x86_ssse3_pmadd_ub_sw_128, intrinsic::x86_avx2_pmadd_ub_sw,
                                                  intrinsic::x86_avx512_pmaddubs_w_512});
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
  a = fields_of(ir, a, ir.getInt16Ty()), b = fields_of(ir, b, ir.getInt16Ty());
  sum = add_pairs(ir, sum, ir.CreateAnd(a, 255), ir.CreateAShr(ir.CreateShl(b, 8), 8));
  return add_pairs(ir, sum, ir.CreateLShr(a, 8), ir.CreateAShr(b, 8));
}

Value* by_fields(llvm::IRBuilder<>& ir, Dot kind, Value* sum, Value* a, Value* b) {
  const int bits = kind == Dot::shorts || kind == Dot::bfloats ? 16 : 8;
  const bool is_a_signed = kind != Dot::mixed_bytes && kind != Dot::small_bytes;
  for (int shift = 32 - bits; shift >= 0; shift -= bits) {
    Value *x = ir.CreateShl(a, shift), *y = ir.CreateShl(b, shift);
    if (kind == Dot::bfloats) {
      const auto real = [&](Value* top) { return ir.CreateBitCast(ir.CreateAnd(top, 0xffff0000), sum->getType()); };
      sum = ir.CreateFAdd(sum, ir.CreateFMul(real(x), real(y)));
    } else {
      x = is_a_signed ? ir.CreateAShr(x, 32 - bits) : ir.CreateLShr(x, 32 - bits);
      sum = ir.CreateAdd(sum, ir.CreateMul(x, ir.CreateAShr(y, 32 - bits)));
    }
  }
  return sum;
}

/// Null if the machine has nothing better than `by_fields`.
Value* by_instructions(llvm::IRBuilder<>& ir, const Machine& machine, Dot kind, Value* sum, Value* a, Value* b) {
  using enum Machine::Dots;
  const auto call = [&](intrinsic::ID id, llvm::Type* field, llvm::ArrayRef<llvm::Type*> overloads = {}) {
    return ir.CreateIntrinsic(id, overloads, {sum, fields_of(ir, a, field), fields_of(ir, b, field)});
  };
  if (kind == Dot::bfloats) {
    if (!machine.has_bfloat_dot) return nullptr;
    return call(by_width(sum, {intrinsic::x86_avx512bf16_dpbf16ps_128, intrinsic::x86_avx512bf16_dpbf16ps_256,
                               intrinsic::x86_avx512bf16_dpbf16ps_512}),
                ir.getBFloatTy());
  }
  if (machine.dots == signed_quads) {
    if (kind == Dot::shorts || (kind != Dot::signed_bytes && largest_byte(ir, a) > 127)) return nullptr;
    return call(intrinsic::aarch64_neon_sdot, ir.getInt8Ty(),
                {sum->getType(), fields_of(ir, a, ir.getInt8Ty())->getType()});
  }
  if (machine.dots == none || kind == Dot::signed_bytes) return nullptr;
  if (machine.dots == mixed_quads && kind == Dot::shorts) {
    return call(by_width(sum, {intrinsic::x86_avx512_vpdpwssd_128, intrinsic::x86_avx512_vpdpwssd_256,
                               intrinsic::x86_avx512_vpdpwssd_512}),
                ir.getInt16Ty());
  }
  if (machine.dots == mixed_quads) {
    return call(by_width(sum, {intrinsic::x86_avx512_vpdpbusd_128, intrinsic::x86_avx512_vpdpbusd_256,
                               intrinsic::x86_avx512_vpdpbusd_512}),
                ir.getInt8Ty());
  }
  if (kind == Dot::shorts) return add_pairs(ir, sum, a, b);
  const bool has_room = machine.dots == pairs && (kind == Dot::small_bytes || largest_byte(ir, a) <= kRoomInPairs);
  return has_room ? by_pairs(ir, sum, fields_of(ir, a, ir.getInt8Ty()), fields_of(ir, b, ir.getInt8Ty()))
                  : by_halves(ir, sum, a, b);
}

}  // namespace

Value* emit_dot(llvm::IRBuilder<>& ir, const Machine& machine, Dot kind, Value* sum, Value* a, Value* b) {
  if (b->getType() != a->getType()) {
    Value* bytes = fields_of(ir, b, ir.getInt8Ty());
    b = ir.CreateBitCast(ir.CreateSExt(bytes, bytes->getType()->getWithNewBitWidth(16)), a->getType());
  }
  const uint64_t bits = sum->getType()->getPrimitiveSizeInBits();
  Value* fast = bits >= 128 || triple_of(ir).isThumb() ? by_instructions(ir, machine, kind, sum, a, b) : nullptr;
  return fast ? fast : by_fields(ir, kind, sum, a, b);
}

}  // namespace clew::native
