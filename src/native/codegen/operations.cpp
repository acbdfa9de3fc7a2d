#include "native/codegen/operations.h"

#include <llvm/IR/PatternMatch.h>

#include "types/fail.h"

namespace clew::native {
namespace {

using llvm::Value;
using llvm::Intrinsic::ID;
namespace intrinsic = llvm::Intrinsic;

/// x86 has "a if a is greater, else b" as one instruction, which passes on a NaN in b but not one in a.
Value* real_extreme(llvm::IRBuilder<>& ir, Op op, Value* a, Value* b) {
  const auto is_number = [](Value* v) { return llvm::PatternMatch::match(v, llvm::PatternMatch::m_NonNaN()); };
  if (is_number(b)) std::swap(a, b);
  Value* picked = ir.CreateSelect(op == Op::max ? ir.CreateFCmpOGT(a, b) : ir.CreateFCmpOLT(a, b), a, b);
  if (is_number(a)) return picked;
  // Without the fence, LLVM joins the two conditions, and the instruction is lost.
  return ir.CreateSelect(ir.CreateFCmpUNO(a, a), a, ir.CreateArithmeticFence(picked, picked->getType()));
}

Value* real_operation(llvm::IRBuilder<>& ir, Op op, llvm::ArrayRef<Value*> x) {
  const auto call = [&](ID id) { return ir.CreateIntrinsic(id, {x[0]->getType()}, x); };
  switch (op) {
    case Op::add: return ir.CreateFAdd(x[0], x[1]);
    case Op::sub: return ir.CreateFSub(x[0], x[1]);
    case Op::mul: return ir.CreateFMul(x[0], x[1]);
    case Op::div: return ir.CreateFDiv(x[0], x[1]);
    case Op::min:
    case Op::max: return real_extreme(ir, op, x[0], x[1]);
    case Op::neg: return ir.CreateFNeg(x[0]);
    case Op::equal: return ir.CreateFCmpOEQ(x[0], x[1]);
    case Op::less: return ir.CreateFCmpOLT(x[0], x[1]);
    case Op::less_equal: return ir.CreateFCmpOLE(x[0], x[1]);
    case Op::abs: return call(intrinsic::fabs);
    case Op::sqrt: return call(intrinsic::sqrt);
    case Op::floor: return call(intrinsic::floor);
    case Op::ceil: return call(intrinsic::ceil);
    case Op::round: return call(intrinsic::rint);
    default: throw InternalError("an operation that reals do not have");
  }
}

/// Never traps: zero divisors are reported by checks, but may sit in lanes that are masked off.
Value* divide(llvm::IRBuilder<>& ir, Op op, bool is_signed, Value* a, Value* b) {
  const auto number = [&](int64_t value) { return llvm::ConstantInt::getSigned(a->getType(), value); };
  Value* safe = ir.CreateSelect(ir.CreateICmpEQ(b, number(0)), number(1), b);
  if (!is_signed) return op == Op::div ? ir.CreateUDiv(a, safe) : ir.CreateURem(a, safe);
  Value* negates = ir.CreateICmpEQ(b, number(-1));
  safe = ir.CreateSelect(negates, number(1), safe);
  return op == Op::div ? ir.CreateSelect(negates, ir.CreateNeg(a), ir.CreateSDiv(a, safe)) : ir.CreateSRem(a, safe);
}

Value* integer_operation(llvm::IRBuilder<>& ir, Op op, bool is_signed, llvm::ArrayRef<Value*> x) {
  switch (op) {
    case Op::add: return ir.CreateAdd(x[0], x[1]);
    case Op::sub: return ir.CreateSub(x[0], x[1]);
    case Op::mul: return ir.CreateMul(x[0], x[1]);
    case Op::div:
    case Op::rem: return divide(ir, op, is_signed, x[0], x[1]);
    case Op::min: return ir.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, x[0], x[1]);
    case Op::max: return ir.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, x[0], x[1]);
    case Op::bit_and: return ir.CreateAnd(x[0], x[1]);
    case Op::bit_or: return ir.CreateOr(x[0], x[1]);
    case Op::bit_xor: return ir.CreateXor(x[0], x[1]);
    case Op::bit_not: return ir.CreateNot(x[0]);
    case Op::shift_left: return ir.CreateShl(x[0], x[1]);
    case Op::shift_right: return is_signed ? ir.CreateAShr(x[0], x[1]) : ir.CreateLShr(x[0], x[1]);
    case Op::equal: return ir.CreateICmpEQ(x[0], x[1]);
    case Op::less: return is_signed ? ir.CreateICmpSLT(x[0], x[1]) : ir.CreateICmpULT(x[0], x[1]);
    case Op::less_equal: return is_signed ? ir.CreateICmpSLE(x[0], x[1]) : ir.CreateICmpULE(x[0], x[1]);
    default: throw InternalError("an operation that integers do not have");
  }
}

/// LLVM's own saturating conversion takes vectors apart on x86.
Value* saturate(llvm::IRBuilder<>& ir, DType to, Value* real, llvm::Type* result) {
  const int bits = bits_of(to);
  const bool has_sign = is_signed(to);
  const auto number = [&](double value) { return llvm::ConstantFP::get(real->getType(), value); };
  const auto integer = [&](const llvm::APInt& value) { return llvm::ConstantInt::get(result, value); };
  const double above = std::ldexp(1.0, has_sign ? bits - 1 : bits);
  Value* converted = has_sign ? ir.CreateFPToSI(real, result) : ir.CreateFPToUI(real, result);
  Value* highest = integer(has_sign ? llvm::APInt::getSignedMaxValue(bits) : llvm::APInt::getMaxValue(bits));
  Value* lowest = integer(has_sign ? llvm::APInt::getSignedMinValue(bits) : llvm::APInt::getZero(bits));
  converted = ir.CreateSelect(ir.CreateFCmpOGE(real, number(above)), highest, converted);
  converted = ir.CreateSelect(ir.CreateFCmpOLE(real, number(has_sign ? -above : 0)), lowest, converted);
  return ir.CreateSelect(ir.CreateFCmpUNO(real, real), llvm::Constant::getNullValue(result), converted);
}

}  // namespace

Value* emit_operation(llvm::IRBuilder<>& ir, Op op, DType type, llvm::ArrayRef<Value*> operands) {
  return is_real(type) ? real_operation(ir, op, operands) : integer_operation(ir, op, is_signed(type), operands);
}

Value* emit_fma(llvm::IRBuilder<>& ir, const Machine& machine, Value* a, Value* b, Value* c) {
  return machine.has_fma ? ir.CreateFMA(a, b, c) : ir.CreateFAdd(ir.CreateFMul(a, b), c);
}

Value* emit_cast(llvm::IRBuilder<>& ir, DType from, DType to, Value* value, llvm::Type* result) {
  if (is_real(from)) return is_real(to) ? ir.CreateFPCast(value, result) : saturate(ir, to, value, result);
  if (!is_real(to)) return ir.CreateIntCast(value, result, is_signed(from));
  return is_signed(from) ? ir.CreateSIToFP(value, result) : ir.CreateUIToFP(value, result);
}

}  // namespace clew::native
