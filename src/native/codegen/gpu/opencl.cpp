// An integer is unsigned unless an instruction says otherwise, a float16 is its bits, and a pointer counts bytes.
#include "native/codegen/gpu/opencl.h"

#include <fmt/ranges.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Operator.h>

#include <map>
#include <unordered_map>

#include "native/codegen/gpu/kernels.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using llvm::Instruction;
using llvm::Value;

constexpr std::string_view kPreamble = R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
static float from_half(ushort bits) { return vload_half(0, (const half*)&bits); }
static ushort to_half(float x) { ushort bits; vstore_half_rte(x, 0, (half*)&bits); return bits; }
)";

/// In these, {0} to {2} are the operands, {3} and {4} the first two with their signs, and {5} the result's type. {6} is
/// the first again, wide enough for C not to make it a signed int.
const std::map<unsigned, std::string_view> kInstructions{{Instruction::Add, "{6} + {1}"},
                                                         {Instruction::Sub, "{6} - {1}"},
                                                         {Instruction::Mul, "{6} * {1}"},
                                                         {Instruction::UDiv, "{0} / {1}"},
                                                         {Instruction::URem, "{0} % {1}"},
                                                         {Instruction::SDiv, "{3} / {4}"},
                                                         {Instruction::SRem, "{3} % {4}"},
                                                         {Instruction::Shl, "{6} << {1}"},
                                                         {Instruction::LShr, "{0} >> {1}"},
                                                         {Instruction::AShr, "{3} >> {1}"},
                                                         {Instruction::And, "{0} & {1}"},
                                                         {Instruction::Or, "{0} | {1}"},
                                                         {Instruction::Xor, "{0} ^ {1}"},
                                                         {Instruction::FAdd, "{0} + {1}"},
                                                         {Instruction::FSub, "{0} - {1}"},
                                                         {Instruction::FMul, "{0} * {1}"},
                                                         {Instruction::FDiv, "{0} / {1}"},
                                                         {Instruction::FNeg, "-{0}"},
                                                         {Instruction::Trunc, "{0}"},
                                                         {Instruction::ZExt, "{0}"},
                                                         {Instruction::SExt, "{3}"},
                                                         {Instruction::FPToUI, "{0}"},
                                                         {Instruction::UIToFP, "{0}"},
                                                         {Instruction::SIToFP, "{3}"},
                                                         {Instruction::FPExt, "{0}"},
                                                         {Instruction::FPTrunc, "{0}"},
                                                         {Instruction::BitCast, "as_{5}({0})"},
                                                         {Instruction::Select, "{0} ? {1} : {2}"}};

const std::map<unsigned, std::string_view> kComparisons{
    {llvm::CmpInst::ICMP_EQ, "{0} == {1}"},  {llvm::CmpInst::ICMP_NE, "{0} != {1}"},
    {llvm::CmpInst::ICMP_ULT, "{0} < {1}"},  {llvm::CmpInst::ICMP_ULE, "{0} <= {1}"},
    {llvm::CmpInst::ICMP_UGT, "{0} > {1}"},  {llvm::CmpInst::ICMP_UGE, "{0} >= {1}"},
    {llvm::CmpInst::ICMP_SLT, "{3} < {4}"},  {llvm::CmpInst::ICMP_SLE, "{3} <= {4}"},
    {llvm::CmpInst::ICMP_SGT, "{3} > {4}"},  {llvm::CmpInst::ICMP_SGE, "{3} >= {4}"},
    {llvm::CmpInst::FCMP_OEQ, "{0} == {1}"}, {llvm::CmpInst::FCMP_UNO, "{0} != {0} || {1} != {1}"},
    {llvm::CmpInst::FCMP_OLT, "{0} < {1}"},  {llvm::CmpInst::FCMP_OLE, "{0} <= {1}"},
    {llvm::CmpInst::FCMP_OGT, "{0} > {1}"},  {llvm::CmpInst::FCMP_OGE, "{0} >= {1}"}};

const std::map<unsigned, std::string_view> kIntrinsics{
    {llvm::Intrinsic::fabs, "fabs({0})"},
    {llvm::Intrinsic::sqrt, "sqrt({0})"},
    {llvm::Intrinsic::floor, "floor({0})"},
    {llvm::Intrinsic::ceil, "ceil({0})"},
    {llvm::Intrinsic::rint, "rint({0})"},
    {llvm::Intrinsic::fma, "fma({0}, {1}, {2})"},
    {llvm::Intrinsic::smin, "{3} < {4} ? {0} : {1}"},
    {llvm::Intrinsic::smax, "{3} < {4} ? {1} : {0}"},
    {llvm::Intrinsic::umin, "{0} < {1} ? {0} : {1}"},
    {llvm::Intrinsic::umax, "{0} < {1} ? {1} : {0}"},
    {llvm::Intrinsic::arithmetic_fence, "{0}"},
    {llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x, "get_group_id(0)"},
    {llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x, "get_local_id(0)"},
    {llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"}};

std::string_view space_of(const llvm::Type* pointer) {
  const unsigned space = pointer->getPointerAddressSpace();
  return space == kGlobalMemory ? "__global " : space == kSharedMemory ? "__local " : "";
}

std::string type_of(const llvm::Type* type) {
  if (type->isPointerTy()) return fmt::format("{}uchar*", space_of(type));
  if (type->isFloatTy() || type->isDoubleTy()) return type->isFloatTy() ? "float" : "double";
  const unsigned bits = type->getScalarSizeInBits();
  return bits == 1 ? "bool" : bits == 8 ? "uchar" : bits == 16 ? "ushort" : bits == 32 ? "uint" : "ulong";
}

/// Without its "u".
std::string signed_type_of(const llvm::Type* type) { return type->isIntegerTy(1) ? "int" : type_of(type).substr(1); }

class FunctionWriter {
 public:
  explicit FunctionWriter(const llvm::Function& function) : function_(function) {}

  std::string heading() {
    std::vector<std::string> parameters;
    for (const llvm::Argument& argument : function_.args()) {
      parameters.push_back(fmt::format("{}{}{} {}", argument.onlyReadsMemory() ? "const " : "",
                                       type_of(argument.getType()), argument.hasNoAliasAttr() ? " restrict" : "",
                                       name_of(&argument)));
    }
    const std::string start = function_.hasLocalLinkage()
                                  ? "__attribute__((noinline)) static " + type_of(function_.getReturnType())
                                  : fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void",
                                                function_.getFnAttribute("nvvm.reqntid").getValueAsString().str());
    return fmt::format("{} {}({})", start, function_.getName().str(), fmt::join(parameters, ", "));
  }

  std::string definition() {
    const std::string head = heading();
    std::string body;
    for (const llvm::BasicBlock& block : function_) {
      body += name_of(&block) + ":;\n";
      for (const Instruction& instruction : block) body += statement(instruction);
    }
    return fmt::format("{} {{\n{}{}}}\n", head, declarations_, body);
  }

 private:
  /// Declares it when it is first met.
  const std::string& name_of(const Value* value) {
    const auto [entry, is_new] = names_.try_emplace(value, fmt::format("v{}", names_.size()));
    const std::string& name = entry->second;
    if (!is_new) return name;
    const auto* own = llvm::dyn_cast<llvm::AllocaInst>(value);
    const auto* shared = llvm::dyn_cast<llvm::GlobalVariable>(value);
    if (own || shared) {
      const llvm::Type* type = own ? own->getAllocatedType() : shared->getValueType();
      declarations_ +=
          fmt::format("  {0}{1} {2}_memory[{3}]; {0}uchar* {2} = ({0}uchar*){2}_memory;\n", space_of(value->getType()),
                      type_of(type->isArrayTy() ? type->getArrayElementType() : type), name,
                      type->isArrayTy() ? type->getArrayNumElements() : 1);
    } else if (llvm::isa<Instruction>(value)) {
      declarations_ += fmt::format("  {} {};\n", type_of(value->getType()), name);
      if (llvm::isa<llvm::PHINode>(value))
        declarations_ += fmt::format("  {} {}_next;\n", type_of(value->getType()), name);
    }
    return name;
  }

  std::string operand(const Value* value) {
    const std::string type = type_of(value->getType());
    if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(value))
      return fmt::format("({}){}ul", type, integer->getZExtValue());
    if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value)) {
      const llvm::APInt bits = real->getValueAPF().bitcastToAPInt();
      return fmt::format("as_{}(({}){}ul)", type,
                         type_of(llvm::Type::getIntNTy(value->getContext(), bits.getBitWidth())), bits.getZExtValue());
    }
    if (llvm::isa<llvm::UndefValue>(value)) return fmt::format("({})0", type);
    return llvm::isa<llvm::ConstantExpr>(value) ? "(" + address(*llvm::cast<llvm::GEPOperator>(value)) + ")"
                                                : name_of(value);
  }

  std::string with_sign(const Value* value) {
    if (!value->getType()->isIntegerTy()) return "";
    return fmt::format("({}({}){})", value->getType()->isIntegerTy(1) ? "-" : "", signed_type_of(value->getType()),
                       operand(value));
  }

  std::string address(const llvm::GEPOperator& step) {
    const uint64_t bytes = function_.getDataLayout().getTypeAllocSize(step.getSourceElementType());
    const std::string base = operand(step.getPointerOperand());
    return fmt::format("{} + (long){} * {}", base, with_sign(step.getOperand(1)), bytes);
  }

  std::string place(const Value* pointer, const llvm::Type* type, bool is_volatile) {
    const std::string element =
        fmt::format("{}{}{}", is_volatile ? "volatile " : "", space_of(pointer->getType()), type_of(type));
    return fmt::format("({}*){}", element, operand(pointer));
  }

  std::string by_form(const std::map<unsigned, std::string_view>& forms, unsigned key, const Instruction& i) {
    const auto form = forms.find(key);
    if (form == forms.end())
      throw InternalError(fmt::format("OpenCL has no form of a {} ({})", i.getOpcodeName(), key));
    const unsigned count = i.getNumOperands() - (llvm::isa<llvm::CallInst>(i) ? 1 : 0);
    std::array<std::string, 3> plain, with_signs;
    for (unsigned k = 0; k < count; ++k)
      plain.at(k) = operand(i.getOperand(k)), with_signs.at(k) = with_sign(i.getOperand(k));
    const std::string widened = i.getType()->getScalarSizeInBits() < 32 ? "(uint)" + plain[0] : plain[0];
    return fmt::format(fmt::runtime(form->second), plain[0], plain[1], plain[2], with_signs[0], with_signs[1],
                       type_of(i.getType()), widened);
  }

  std::string call(const llvm::CallInst& i) {
    if (i.getIntrinsicID() != llvm::Intrinsic::not_intrinsic) return by_form(kIntrinsics, i.getIntrinsicID(), i);
    std::vector<std::string> arguments;
    for (const Value* argument : i.args()) arguments.push_back(operand(argument));
    return fmt::format("{}({})", i.getCalledFunction()->getName().str(), fmt::join(arguments, ", "));
  }

  std::string formula(const Instruction& i) {
    const Value* first = i.getOperand(0);
    switch (i.getOpcode()) {
      case Instruction::PHI: return name_of(&i) + "_next";
      case Instruction::GetElementPtr: return address(llvm::cast<llvm::GEPOperator>(i));
      case Instruction::Load: return "*" + place(first, i.getType(), i.isVolatile());
      case Instruction::Store: {
        const std::string value = operand(first);
        return fmt::format("*{} = {}", place(i.getOperand(1), first->getType(), false), value);
      }
      case Instruction::AtomicRMW: {
        const bool adds = llvm::cast<llvm::AtomicRMWInst>(i).getOperation() == llvm::AtomicRMWInst::Add;
        const std::string target = operand(first);
        return fmt::format("atom_{}((volatile __global long*){}, {})", adds ? "add" : "max", target,
                           with_sign(i.getOperand(1)));
      }
      case Instruction::ICmp:
      case Instruction::FCmp: return by_form(kComparisons, llvm::cast<llvm::CmpInst>(i).getPredicate(), i);
      case Instruction::Call: return call(llvm::cast<llvm::CallInst>(i));
      case Instruction::FPToSI: return fmt::format("({}){}", signed_type_of(i.getType()), operand(first));
      default: break;
    }
    if (i.getOpcode() == Instruction::FPExt && first->getType()->isHalfTy()) return "from_half(" + operand(first) + ")";
    if (i.getOpcode() == Instruction::FPTrunc && i.getType()->isHalfTy()) return "to_half(" + operand(first) + ")";
    return by_form(kInstructions, i.getOpcode(), i);
  }

  /// A phi's next value is set on every way out, and taken only on the way that leads to it.
  std::string jump(const llvm::BranchInst& i) {
    std::string text;
    for (const llvm::BasicBlock* next : i.successors()) {
      for (const llvm::PHINode& phi : next->phis()) {
        const std::string value = operand(phi.getIncomingValueForBlock(i.getParent()));
        text += fmt::format("  {}_next = {};\n", name_of(&phi), value);
      }
    }
    if (i.isConditional()) {
      const std::string condition = operand(i.getCondition());
      text += fmt::format("  if (!{}) goto {};\n", condition, name_of(i.getSuccessor(1)));
    }
    return text + fmt::format("  goto {};\n", name_of(i.getSuccessor(0)));
  }

  std::string statement(const Instruction& i) {
    if (llvm::isa<llvm::AllocaInst>(i)) return "";
    if (const auto* branch = llvm::dyn_cast<llvm::BranchInst>(&i)) return jump(*branch);
    if (llvm::isa<llvm::ReturnInst>(i))
      return fmt::format("  return {};\n", i.getNumOperands() > 0 ? operand(i.getOperand(0)) : "");
    const std::string value = formula(i);
    if (i.getType()->isVoidTy()) return fmt::format("  {};\n", value);
    // A bool of C is whether any bit is set, and one of LLVM is the lowest.
    return fmt::format("  {} = ({})(({}){});\n", name_of(&i), type_of(i.getType()), value,
                       i.getType()->isIntegerTy(1) ? " & 1" : "");
  }

  const llvm::Function& function_;
  std::unordered_map<const Value*, std::string> names_;
  std::string declarations_;
};

}  // namespace

std::string as_opencl(const llvm::Module& module) {
  std::string text(kPreamble);
  for (const llvm::Function& function : module) {
    if (function.hasLocalLinkage()) text += FunctionWriter(function).heading() + ";\n";
  }
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration()) text += "\n" + FunctionWriter(function).definition();
  }
  return text;
}

}  // namespace clew::native
