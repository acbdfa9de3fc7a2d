#include "native/codegen/values.h"

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "native/codegen/dots.h"
#include "native/codegen/operations.h"
#include "native/kernel/arithmetic.h"
#include "native/kernel/maths.h"
#include "native/kernel/rewrite.h"
#include "types/fail.h"

namespace clew::native {

using llvm::BasicBlock;
using llvm::Value;

namespace {

/// The multiply-adds that lead to a value through their addends, first to last. For a sum, both terms' take turns.
Exprs links_of(Expr e) {
  Exprs links;
  const size_t chains = e->op == Op::add ? 2 : 1;
  for (const Expr end : e->operands().last(chains)) {
    if (end->op == Op::fma) links.push_back(end);
  }
  for (size_t i = 0; i < links.size(); ++i) {
    if (const Expr before = links[i]->args[2]; before->op == Op::fma) links.push_back(before);
  }
  std::ranges::reverse(links);
  return links;
}

}  // namespace

llvm::Type* register_type(llvm::LLVMContext& context, DType type, int lanes) {
  llvm::Type* scalar = type == DType::float32   ? llvm::Type::getFloatTy(context)
                       : type == DType::float64 ? llvm::Type::getDoubleTy(context)
                       : type == DType::float16
                           ? llvm::Type::getHalfTy(context)
                           : llvm::Type::getIntNTy(context, type == DType::boolean ? 1 : bits_of(type));
  return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
}

llvm::Type* memory_type(llvm::LLVMContext& context, DType type, int lanes) {
  return register_type(context, type == DType::boolean ? DType::uint8 : type, lanes);
}

void Values::remember(Expr e, Value* value) {
  if (known_.emplace(e, value).second) learnt_.push_back(e);
}

Value* Values::operator()(Expr e) {
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  Value* value = emit(e);
  remember(e, value);
  return value;
}

Value* Values::widened(Expr e, int lanes) {
  Value* value = (*this)(e);
  return e->lanes == lanes ? value : ir_.CreateVectorSplat(lanes, value);
}

void Values::scoped(const std::function<void()>& body) {
  const size_t before = learnt_.size();
  body();
  for (; learnt_.size() > before; learnt_.pop_back()) known_.erase(learnt_.back());
}

void Values::branch(Value* condition, const std::function<void()>& then, const std::function<void()>& otherwise,
                    bool is_rare) {
  llvm::LLVMContext& context = ir_.getContext();
  llvm::Function* function = ir_.GetInsertBlock()->getParent();
  BasicBlock *first = BasicBlock::Create(context, "", function), *second = BasicBlock::Create(context, "", function);
  BasicBlock* after = otherwise ? BasicBlock::Create(context, "", function) : second;
  ir_.CreateCondBr(condition, first, second,
                   is_rare ? llvm::MDBuilder(context).createUnlikelyBranchWeights() : nullptr);
  for (const auto& [block, body] : {std::pair(first, &then), std::pair(second, &otherwise)}) {
    if (!*body) continue;
    ir_.SetInsertPoint(block);
    scoped(*body);
    if (!ir_.GetInsertBlock()->getTerminator()) ir_.CreateBr(after);
  }
  ir_.SetInsertPoint(after);
}

Values::Carried Values::amend(Value* condition, const Carried& usual, const std::function<Carried()>& instead,
                              bool is_rare) {
  BasicBlock *before = ir_.GetInsertBlock(), *last = nullptr;
  Carried values;
  branch(condition, [&] { values = instead(), last = ir_.GetInsertBlock(); }, {}, is_rare);
  for (size_t i = 0; i < values.size(); ++i) {
    llvm::PHINode* either = ir_.CreatePHI(usual[i]->getType(), 2);
    either->addIncoming(usual[i], before);
    either->addIncoming(std::exchange(values[i], either), last);
  }
  return values;
}

Values::Carried Values::loop(Expr axis, Value* begin, Value* end, const Carried& first,
                             const std::function<Carried(const Carried&)>& body) {
  BasicBlock* before = ir_.GetInsertBlock();
  BasicBlock* head = BasicBlock::Create(ir_.getContext(), "", before->getParent());
  BasicBlock* after = BasicBlock::Create(ir_.getContext(), "", before->getParent());
  ir_.CreateCondBr(ir_.CreateICmpSLT(begin, end), head, after);
  const auto joined = [&](Value* entering) {
    llvm::PHINode* phi = ir_.CreatePHI(entering->getType(), 2);
    phi->addIncoming(entering, before);
    return phi;
  };

  if (is_short_index(axis)) {
    llvm::IRBuilder<> ahead(before->getTerminator());
    begin = ahead.CreateTrunc(begin, ir_.getInt32Ty()), end = ahead.CreateTrunc(end, ir_.getInt32Ty());
  }
  ir_.SetInsertPoint(head);
  llvm::PHINode* counter = joined(begin);
  Carried current(first.size()), next;
  std::ranges::transform(first, current.begin(), joined);
  open_axes_.push_back(axis);
  scoped([&] {
    remember(axis, ir_.CreateZExt(counter, ir_.getInt64Ty()));
    next = body(current);
  });
  open_axes_.pop_back();
  BasicBlock* latch = ir_.GetInsertBlock();
  Value* stepped = ir_.CreateNSWAdd(counter, llvm::ConstantInt::get(counter->getType(), 1));
  counter->addIncoming(stepped, latch);
  ir_.CreateCondBr(ir_.CreateICmpNE(stepped, end), head, after);

  ir_.SetInsertPoint(after);
  Carried last(first.size());
  std::ranges::transform(first, last.begin(), joined);
  for (size_t i = 0; i < first.size(); ++i) {
    for (Value* phi : {current[i], last[i]}) llvm::cast<llvm::PHINode>(phi)->addIncoming(next[i], latch);
  }
  return last;
}

/// Takes turns between the expressions, so that their chains of dependent instructions overlap. Prefetches are
/// spread out between them, as a burst would fill the queue of misses and stall the arithmetic.
void Values::emit_in_step(Indices roots, Indices prefetches) {
  std::vector<Exprs> orders(roots.size());
  for (size_t i = 0; i < roots.size(); ++i) {
    std::unordered_set<Expr> seen;
    const std::function<void(Expr)> list = [&](Expr e) {
      if (e->is_size || known_.contains(e) || !seen.insert(e).second) return;
      // Chains go link by link, side by side, or the factors of all their links would be waiting in registers.
      if (e->op == Op::fma || e->op == Op::add) std::ranges::for_each(links_of(e), list);
      if (e->op != Op::load && e->op != Op::reduce) std::ranges::for_each(e->args, list);
      if (const Expr expansion = e->op == Op::call ? expand_call(e, frame_.machine).value : Expr()) list(expansion);
      orders[i].push_back(e);
    };
    list(roots[i]);
  }
  size_t steps = 1, fetched = 0;
  for (const Exprs& order : orders) steps = std::max(steps, order.size());
  for (size_t step = 0; step < steps; ++step) {
    for (; fetched * steps < (step + 1) * prefetches.size(); ++fetched) {
      const Expr e = prefetches[fetched];
      ir_.CreateIntrinsic(
          llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
          {address(e->type, e->buffer(), e->args[0]), ir_.getInt32(0), ir_.getInt32(2), ir_.getInt32(1)});
    }
    for (const Exprs& order : orders) {
      if (step < order.size()) (*this)(order[step]);
    }
  }
}

bool Values::is_short_index(Expr e) const {
  return frame_.machine.index_bytes < 8 && e->type == DType::int64 && e->bounds.low >= INT32_MIN &&
         e->bounds.high <= INT32_MAX;
}

Value* Values::as_index(Expr e) { return (*this)(frame_.machine.pointer_bytes < 8 ? cast(DType::int32, e) : e); }

/// The low bits of a sum or a product depend only on those of its parts, so `type` may be narrower than theirs.
Value* Values::emit_polynomial(Expr e, DType type) {
  if (e->op == Op::product) {
    Value* product = widened(cast(type, e->args[0]), e->lanes);
    for (const Expr factor : e->operands().subspan(1))
      product = ir_.CreateMul(product, widened(cast(type, factor), e->lanes));
    return product;
  }
  // Terms of outer loops are added first, so that their sum can leave the inner loops.
  const auto depth = [&](const Term& term) {
    const auto innermost = std::ranges::find_if(open_axes_.rbegin(), open_axes_.rend(),
                                                [&](Expr axis) { return term.monomial.uses(axis); });
    return std::pair(term.monomial->lanes, open_axes_.rend() - innermost);
  };
  Terms terms = terms_of(e);
  std::ranges::stable_sort(terms, {}, depth);
  Value* sum = nullptr;
  for (const auto& [monomial, weight] : terms) {
    Value* term = (*this)(cast(type, monomial));
    if (weight != 1) term = ir_.CreateMul(term, widened(constant(type, weight), monomial->lanes));
    if (sum && sum->getType() != term->getType()) sum = ir_.CreateVectorSplat(e->lanes, sum);
    sum = sum ? ir_.CreateAdd(sum, term) : term;
  }
  return e->value == 0 ? sum : ir_.CreateAdd(sum, widened(constant(type, e->value), e->lanes));
}

/// A place in a ring is seldom more than one turn on, and the next step should not wait for a division.
Value* Values::emit_wrap(Expr e) {
  Value *a = (*this)(e->args[0]), *divisor = (*this)(e->args[1]);
  Value* wrapped = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, a, ir_.CreateSub(a, divisor));
  Value* is_far = ir_.CreateOr(ir_.CreateICmpUGE(wrapped, divisor), ir_.CreateIsNeg(ir_.CreateOr(a, divisor)));
  return amend(is_far, {wrapped}, [&] { return Carried{emit_operation(ir_, e->op, e->type, {a, divisor})}; }, true)[0];
}

Value* Values::call_library(Expr e) {
  llvm::Type* scalar = register_type(ir_.getContext(), e->type);
  const std::string name = std::string(e->function()) + (e->type == DType::float32 ? "f" : "");
  const llvm::FunctionCallee function = ir_.GetInsertBlock()->getModule()->getOrInsertFunction(
      name, llvm::FunctionType::get(scalar, std::vector(e->args.size(), scalar), false));
  Value* result = llvm::PoisonValue::get(register_type(ir_.getContext(), e->type, e->lanes));
  const auto call_for = [&](Value* which) {
    std::vector<Value*> arguments;
    for (const Expr arg : e->args)
      arguments.push_back(arg->lanes > 1 ? ir_.CreateExtractElement((*this)(arg), which) : (*this)(arg));
    llvm::CallInst* call = ir_.CreateCall(function, arguments);
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    return call;
  };
  if (e->lanes == 1) return call_for(nullptr);
  for (const Expr arg : e->args) (*this)(arg);
  const Expr which = new_axis(e->lanes);
  return loop(which, ir_.getInt64(0), ir_.getInt64(e->lanes), {result}, [&](const Carried& vector) {
    return Carried{ir_.CreateInsertElement(vector[0], call_for((*this)(which)), (*this)(which))};
  })[0];
}

Value* Values::emit_call(Expr e) {
  if (std::string_view(e->function()) == "scalb") {
    constexpr int kCurrentRounding = 4;
    Value* x = (*this)(e->args[0]);
    const auto scale = e->type == DType::float32 ? llvm::Intrinsic::x86_avx512_mask_scalef_ps_512
                                                 : llvm::Intrinsic::x86_avx512_mask_scalef_pd_512;
    Value* all_lanes = ir_.getInt(llvm::APInt::getAllOnes(e->lanes));
    return ir_.CreateIntrinsic(scale, {}, {x, (*this)(e->args[1]), x, all_lanes, ir_.getInt32(kCurrentRounding)});
  }
  const auto [expansion, is_out_of_range] = expand_call(e, frame_.machine);
  if (!expansion) return call_library(e);
  Value* fast = (*this)(expansion);
  if (!is_out_of_range) return fast;
  Value* which = (*this)(is_out_of_range);
  const auto mend = [&] { return Carried{ir_.CreateSelect(which, call_library(e), fast)}; };
  return amend(e->lanes > 1 ? ir_.CreateOrReduce(which) : which, {fast}, mend, true)[0];
}

Value* Values::emit(Expr e) {
  llvm::LLVMContext& context = ir_.getContext();
  llvm::Type* type = register_type(context, e->type, e->lanes);
  const auto operand = [&](size_t i) { return widened(e->args[i], e->lanes); };
  // LLVM narrows what is done to such values, comparisons and quotients above all.
  const auto from_short = [&](Value* index) { return ir_.CreateIntCast(index, type, e->bounds.low < 0); };
  if (const Expr expansion = expand_operation(e, frame_.machine)) return (*this)(expansion);
  switch (e->op) {
    case Op::constant: {
      const unsigned bits = type->getPrimitiveSizeInBits();
      return ir_.CreateBitCast(ir_.getInt(llvm::APInt(64, e->value).zextOrTrunc(bits)), type);
    }
    case Op::symbol:
      return is_short_index(e) ? from_short(ir_.CreateTrunc(frame_.symbol(e), ir_.getInt32Ty())) : frame_.symbol(e);
    case Op::lane: return ir_.CreateStepVector(type);
    case Op::axis:
    case Op::read: throw InternalError("code generation met an axis outside its loop, or an unscheduled read");
    case Op::load: return emit_load(e);
    case Op::sum:
    case Op::product:
      return is_short_index(e) ? from_short((*this)(cast(DType::int32, e))) : emit_polynomial(e, e->type);
    case Op::quotient: {
      // For a negative a, floor(a / d) is ~(~a / d).
      Value *a = operand(0), *divisor = widened(max(e->args[1], 1), e->lanes);
      if (e->args[0]->bounds.low >= 0) return ir_.CreateUDiv(a, divisor);
      Value* sign = ir_.CreateAShr(a, 63);
      return ir_.CreateXor(ir_.CreateUDiv(ir_.CreateXor(a, sign), divisor), sign);
    }
    case Op::select: return ir_.CreateSelect((*this)(e->args[0]), operand(1), operand(2));
    case Op::pick: {
      Expr picked = e->args.back();
      for (size_t i = e->args.size() - 2; i-- > 0;) picked = select(equal(e->args[0], i), e->args[i + 1], picked);
      return widened(picked, e->lanes);
    }
    case Op::bit_cast: return ir_.CreateBitCast(operand(0), type);
    case Op::cast:
      if (const Op op = e->args[0]->op;
          frame_.machine.index_bytes < 8 && e->type == DType::int32 && (op == Op::sum || op == Op::product))
        return emit_polynomial(e->args[0], e->type);
      return emit_cast(ir_, e->args[0]->type, e->type, operand(0), type);
    case Op::fma: return emit_fma(ir_, frame_.machine, operand(0), operand(1), operand(2));
    case Op::dot: return emit_dot(ir_, frame_.machine, e->dot(), operand(0), operand(1), operand(2));
    case Op::rem:
      if (e->lanes == 1 && e->args[1].integer().value_or(kMaxSize) >= cost::kLeastWrappingDivisor) return emit_wrap(e);
      break;
    case Op::call: return emit_call(e);
    case Op::reduce: emit_reductions({&e, 1}); return known_.at(e);
    case Op::reduce_lanes: return emit_reduce_lanes(e);
    default: break;
  }
  if (e->op == Op::less && e->args[0]->op == Op::lane && e->args[1]->lanes == 1) {
    // The mask of a tail needs no 64-bit lanes.
    Value* count = ir_.CreateTrunc((*this)(clamp(e->args[1], 0, e->lanes)), ir_.getInt32Ty());
    return ir_.CreateICmpSLT(ir_.CreateStepVector(register_type(context, DType::int32, e->lanes)),
                             ir_.CreateVectorSplat(e->lanes, count));
  }
  llvm::SmallVector<Value*, 3> operands;
  for (size_t i = 0; i < e->args.size(); ++i) operands.push_back(operand(i));
  return emit_operation(ir_, e->op, e->args[0]->type, operands);
}

void Values::store_all(const Stores& stores) {
  Exprs values = stores.values();
  if (values.empty()) return emit_in_step({}, stores.prefetches);
  emit_reductions(values, stores.prefetches);
  if (values.size() >= cost::kTransposedRows) emit_transposed_loads(values);
  const std::vector<Interleaved> groups = interleave(stores.stores);
  for (auto first = groups.begin(), end = first; first != groups.end(); first = end) {
    for (values.clear(); end != groups.end() && values.size() < kMaxInStep / 2; ++end) {
      for (const Store* store : *end) values.push_back(store->value);
    }
    emit_in_step(values);
    for (const Interleaved& group : std::span(first, end)) emit_store(group);
  }
}

}  // namespace clew::native
