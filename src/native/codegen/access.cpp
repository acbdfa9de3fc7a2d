// Loads and stores. The stride of a position along the lanes picks the instruction.
#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>

#include "native/codegen/values.h"
#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

using llvm::Value;

llvm::Align alignment(const Buffer& buffer) { return llvm::Align(bits_of(buffer.type) / 8); }

/// How many of the first lanes a mask lets through, if that is fixed; else 0.
int live_lanes(Expr mask, int lanes) {
  if (!mask) return lanes;
  const bool is_a_count = mask->op == Op::less && mask->args[0]->op == Op::lane;
  return is_a_count ? static_cast<int>(std::clamp<int64_t>(mask->args[1].integer().value_or(0), 0, lanes)) : 0;
}

/// Element `c` of group `g` of vector `r` changes places with element `r` of group `g` of vector `c`.
std::array<Value*, cost::kTransposedRows> transpose_groups(llvm::IRBuilder<>& ir,
                                                           std::array<Value*, cost::kTransposedRows> v, int lanes) {
  const auto shuffled = [&](Value* a, Value* b, std::array<int, cost::kTransposedRows> pattern) {
    llvm::SmallVector<int> mask;
    for (int i = 0; i < lanes; ++i) mask.push_back(i / 4 * 4 + pattern[i % 4] % 4 + pattern[i % 4] / 4 * lanes);
    return ir.CreateShuffleVector(a, b, mask);
  };
  for (const auto& [low, high] : {std::pair(std::array{0, 4, 1, 5}, std::array{2, 6, 3, 7}),
                                  std::pair(std::array{0, 1, 4, 5}, std::array{2, 3, 6, 7})}) {
    v = {shuffled(v[0], v[1], low), shuffled(v[2], v[3], low), shuffled(v[0], v[1], high), shuffled(v[2], v[3], high)};
  }
  return {v[0], v[2], v[1], v[3]};
}

}  // namespace

Value* Values::tagged(llvm::Instruction* access, const Buffer& buffer) const {
  access->setMetadata(llvm::LLVMContext::MD_tbaa, frame_.alias_tag(buffer));
  return access;
}

Value* Values::address(DType type, const Buffer& buffer, Expr position) {
  // The elements of a tile differ in the constant alone, and so share one register for the rest.
  llvm::Type* element = memory_type(ir_.getContext(), type);
  const int64_t offset = constant_term(position);
  // A gather takes one base, and narrow indices if it is given nothing but them.
  Terms spread = terms_of(position);
  spread.erase(std::ranges::remove_if(spread, [](const Term& term) { return term.monomial->lanes == 1; }).begin(),
               spread.end());
  const Expr apart = sum_of(spread, 0);
  Value* base = ir_.CreateGEP(element, frame_.buffer(buffer), as_index(position - apart - offset));
  if (!apart.is(0)) return ir_.CreateGEP(element, ir_.CreateGEP(element, base, ir_.getInt64(offset)), as_index(apart));
  // Only with that promise does the offset go into an instruction of WebAssembly.
  const bool cannot_wrap = frame_.machine.pointer_bytes < 8 && offset > 0 && (position - offset)->bounds.low >= 0;
  const auto flags = cannot_wrap ? llvm::GEPNoWrapFlags::noUnsignedWrap() : llvm::GEPNoWrapFlags::none();
  return offset == 0 ? base : ir_.CreateGEP(element, base, ir_.getInt64(offset), "", flags);
}

/// `lanes` elements like the load's, `step` apart and upward from `first`. Touches nothing past the last of them.
Value* Values::load_run(Expr load, Expr first, int lanes, int step, Value* mask) {
  const Buffer& buffer = load->buffer();
  llvm::Type* type = memory_type(ir_.getContext(), load->type, lanes * step);
  Value* start = address(load->type, buffer, first);
  if (step > 1) {
    llvm::SmallVector<int> spread(static_cast<size_t>(lanes) * step, lanes);
    for (int i = 0; i < lanes; ++i) spread[static_cast<size_t>(i) * step] = i;
    mask = ir_.CreateShuffleVector(mask ? mask : widened(boolean(true), lanes), widened(boolean(false), lanes), spread);
  }
  Value* run =
      mask ? tagged(ir_.CreateMaskedLoad(type, start, alignment(buffer), mask, llvm::Constant::getNullValue(type)),
                    buffer)
           : tagged(ir_.CreateAlignedLoad(type, start, alignment(buffer)), buffer);
  return step == 1 ? run : ir_.CreateShuffleVector(run, llvm::createStrideMask(0, step, lanes));
}

Value* Values::emit_load(Expr e) {
  const Buffer& buffer = e->buffer();
  const Expr position = e->args[0];
  const int lanes = position->lanes;
  Value* mask = e->args.size() > 1 ? widened(e->args[1], lanes) : nullptr;
  llvm::Type* type = memory_type(ir_.getContext(), e->type, lanes);
  const Expr stride = lanes == 1 ? Expr(1) : stride_of(position, lane(lanes));
  const Expr first = stride ? position - stride * lane(lanes) : Expr();
  const int64_t step = stride ? stride.integer().value_or(0) : 0;

  Value* value = llvm::Constant::getNullValue(type);
  if (step >= 1 && step <= cost::kMaxShuffledStride) {
    value = load_run(e, first, lanes, static_cast<int>(step), mask);
  } else if (step == -1) {
    value = ir_.CreateVectorReverse(
        load_run(e, first - (lanes - 1), lanes, 1, mask ? ir_.CreateVectorReverse(mask) : nullptr));
  } else if (stride && stride->bounds.low >= 0 && stride->bounds.high <= 1) {
    // An axis that may or may not be broadcast.
    Value* moves = widened(equal(stride, 1), lanes);
    Value* run = load_run(e, first, lanes, 1, mask ? ir_.CreateAnd(mask, moves) : moves);
    value = ir_.CreateSelect(moves, run, ir_.CreateVectorSplat(lanes, load_run(e, first, 1, 1, nullptr)));
  } else if (const int live = live_lanes(mask ? e->args[1] : Expr(), lanes); stride && live > 0) {
    for (int i = 0; i < live; ++i)
      value = ir_.CreateInsertElement(value, load_run(e, first + stride * i, 1, 1, nullptr), i);
  } else if (Value* found = try_look_up(e)) {
    value = found;
  } else {
    value = tagged(ir_.CreateMaskedGather(type, address(e->type, buffer, position), alignment(buffer), mask, value),
                   buffer);
  }
  return buffer.type == DType::boolean ? ir_.CreateIsNotNull(value) : value;
}

void Values::emit_transposed_loads(Indices roots) {
  Exprs loads;
  visit(roots, [&](Expr e) {
    if (e->op == Op::load && e->args.size() == 1 && e->lanes >= cost::kTransposedRows) loads.push_back(e);
    return e->has_reads && e->op != Op::load && e->op != Op::reduce;
  });
  std::ranges::stable_sort(loads, {}, [](Expr e) { return constant_term(e->args[0]); });
  const std::unordered_set wanted(loads.begin(), loads.end());
  for (const Expr e : loads) {
    const Expr position = e->args[0], stride = stride_of(position, lane(e->lanes));
    if (!stride || stride->bounds.high <= cost::kMaxShuffledStride || e->type == DType::boolean) continue;
    Exprs rows;
    for (int i = 0; i < cost::kTransposedRows; ++i) rows.push_back(load(e->type, e->buffer(), position + i));
    if (!std::ranges::all_of(rows, [&](Expr row) { return wanted.contains(row) && !known_.contains(row); })) continue;

    std::array<Value*, cost::kTransposedRows> vectors{};
    for (int i = 0; i < cost::kTransposedRows; ++i) {
      llvm::SmallVector<Value*> groups;
      for (int at = i; at < e->lanes; at += cost::kTransposedRows)
        groups.push_back(load_run(e, position + stride * (at - lane(e->lanes)), cost::kTransposedRows, 1, nullptr));
      vectors[i] = groups.size() > 1 ? llvm::concatenateVectors(ir_, groups) : groups[0];
    }
    vectors = transpose_groups(ir_, vectors, e->lanes);
    for (int i = 0; i < cost::kTransposedRows; ++i) remember(rows[i], vectors[i]);
  }
}

std::vector<Values::Interleaved> Values::interleave(std::span<const Store> stores) {
  std::vector<Interleaved> groups;
  std::unordered_set<const Store*> taken;
  for (const Store& store : stores) {
    if (taken.contains(&store)) continue;
    const int lanes = store.position->lanes;
    const Expr stride = lanes == 1 ? Expr() : stride_of(store.position, lane(lanes));
    const bool transposes = stride && stride.integer().value_or(kMaxSize) > cost::kMaxShuffledStride &&
                            lanes >= cost::kTransposedRows && live_lanes(store.mask, lanes) > 0;
    const int64_t count = transposes ? cost::kTransposedRows : stride ? stride.integer().value_or(1) : 1;
    Interleaved group{&store};
    for (const Store& next : stores.subspan(&store - stores.data() + 1)) {
      if (count > cost::kMaxShuffledStride || std::ssize(group) >= count) break;
      if (!taken.contains(&next) && next.buffer == store.buffer && next.mask == store.mask &&
          next.position == store.position + group.size())
        group.push_back(&next);
    }
    if (std::ssize(group) != count) group.resize(1);
    taken.insert(group.begin(), group.end());
    groups.push_back(std::move(group));
  }
  return groups;
}

void Values::emit_transposed_store(const Interleaved& group, int live_lanes) {
  const Store& store = *group[0];
  const Buffer& buffer = *store.buffer;
  const int lanes = store.position->lanes, rows = cost::kTransposedRows;
  std::array<Value*, rows> vectors{};
  for (int i = 0; i < rows; ++i)
    vectors[i] =
        ir_.CreateZExtOrBitCast(widened(group[i]->value, lanes), memory_type(ir_.getContext(), buffer.type, lanes));
  vectors = transpose_groups(ir_, vectors, lanes);
  const Expr stride = stride_of(store.position, lane(lanes));
  for (int i = 0; i < live_lanes; ++i) {
    Value* run = ir_.CreateShuffleVector(vectors[i % rows], llvm::createSequentialMask(i / rows * rows, rows, 0));
    Value* start = address(buffer.type, buffer, store.position + stride * (i - lane(lanes)));
    tagged(ir_.CreateAlignedStore(run, start, alignment(buffer)), buffer);
  }
}

void Values::emit_store(const Interleaved& group) {
  const Store& store = *group[0];
  const Buffer& buffer = *store.buffer;
  const int lanes = store.position->lanes, count = static_cast<int>(group.size());
  const Expr stride = lanes == 1 ? Expr(1) : stride_of(store.position, lane(lanes));
  const int live = live_lanes(store.mask, lanes);
  if (count > 1 && stride != Expr(count)) return emit_transposed_store(group, live);
  llvm::SmallVector<Value*> values;
  for (const Store* each : group) {
    values.push_back(
        ir_.CreateZExtOrBitCast(widened(each->value, lanes), memory_type(ir_.getContext(), buffer.type, lanes)));
  }
  Value *value = values[0], *mask = store.mask ? widened(store.mask, lanes) : nullptr;
  if (count > 1) {
    value = ir_.CreateShuffleVector(llvm::concatenateVectors(ir_, values), llvm::createInterleaveMask(lanes, count));
    if (mask) mask = ir_.CreateShuffleVector(mask, llvm::createReplicatedMask(count, lanes));
  }
  const auto address_of = [&](int i) {
    return address(buffer.type, buffer, store.position + stride * (i - lane(lanes)));
  };
  const llvm::Align align = alignment(buffer);
  if (store.atomic) {
    ir_.CreateAtomicRMW(store.atomic == Op::add ? llvm::AtomicRMWInst::Add : llvm::AtomicRMWInst::Max, address_of(0),
                        value, align, llvm::AtomicOrdering::Monotonic);
  } else if (stride == Expr(count)) {
    Value* start = address_of(0);
    tagged(mask ? static_cast<llvm::Instruction*>(ir_.CreateMaskedStore(value, start, align, mask))
                : ir_.CreateAlignedStore(value, start, align),
           buffer);
  } else if (stride && live > 0) {
    for (int i = 0; i < live; ++i)
      tagged(ir_.CreateAlignedStore(ir_.CreateExtractElement(value, i), address_of(i), align), buffer);
  } else {
    tagged(ir_.CreateMaskedScatter(value, address(buffer.type, buffer, store.position), align, mask), buffer);
  }
}

}  // namespace clew::native
