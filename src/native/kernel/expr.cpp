#include "native/kernel/expr.h"

#include <algorithm>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstring>
#include <utility>

#include "native/kernel/bounds.h"
#include "native/kernel/narrow.h"

namespace clew::native {
namespace {

thread_local ExprPool* current_pool = nullptr;

bool is_wide_real(DType type) { return type == DType::float32 || type == DType::float64; }

void derive(ExprNode& node) {
  node.has_reads = node.op == Op::read || node.op == Op::load;
  node.has_reduce = node.op == Op::reduce;
  node.is_size = node.is_size && !node.has_reads;
  for (const Expr arg : node.args) {
    node.lanes = std::max(node.lanes, arg->lanes);
    node.is_size = node.is_size && arg->is_size;
    node.has_reads = node.has_reads || arg->has_reads;
    node.has_reduce = node.has_reduce || arg->has_reduce;
    node.divisions = std::max(node.divisions, arg->divisions + (node.op == Op::quotient ? 1 : 0));
    for (const Expr axis : arg->axes) {
      const auto at = std::ranges::lower_bound(node.axes, axis->id, {}, [](Expr e) { return e->id; });
      if (at == node.axes.end() || *at != axis) node.axes.insert(at, axis);
    }
  }
  if (node.op == Op::reduce) {
    for (const Expr axis : node.reduced_axes()) node.axes.erase(std::ranges::find(node.axes, axis));
  }
  if (node.op == Op::reduce_lanes) node.lanes = 1;
  if (node.op == Op::axis) node.axes.emplace_back(&node);
  if (node.type == DType::int64) node.bounds = derive_bounds(node);
}

}  // namespace

Expr Expr::index(int64_t value) { return ExprPool::integer(value); }

std::optional<int64_t> Expr::integer() const {
  if (node_->op != Op::constant || is_real(node_->type)) return std::nullopt;
  return node_->value;
}

std::optional<double> Expr::real() const {
  if (node_->op != Op::constant || !is_wide_real(node_->type)) return std::nullopt;
  if (node_->type == DType::float32) return std::bit_cast<float>(static_cast<uint32_t>(node_->value));
  return std::bit_cast<double>(node_->value);
}

bool Expr::uses(Expr axis) const {
  if (axis->op == Op::lane) return node_->lanes > 1;
  return std::ranges::find(node_->axes, axis) != node_->axes.end();
}

struct ExprPool::Nodes {
  struct Hash {
    size_t operator()(const ExprNode* node) const {
      uint64_t hash = static_cast<uint64_t>(node->op) << 8 | static_cast<uint64_t>(node->type);
      // The table mixes the result well, so one multiplication for each word is enough.
      const auto add = [&](uint64_t word) { hash = (std::rotl(hash, 23) + word) * 0x9e3779b97f4a7c15; };
      add(node->value);
      add(reinterpret_cast<uintptr_t>(node->target));
      for (const Expr arg : node->args) add(std::hash<Expr>()(arg));
      for (const int64_t weight : node->weights) add(weight);
      return hash;
    }
  };
  struct Equal {
    bool operator()(const ExprNode* a, const ExprNode* b) const {
      return a->op == b->op && a->type == b->type && a->value == b->value && a->target == b->target &&
             a->args == b->args && a->weights == b->weights;
    }
  };
  std::deque<ExprNode> all;
  boost::unordered_flat_set<const ExprNode*, Hash, Equal> unique;
  /// Index arithmetic asks for these all the time.
  boost::unordered_flat_map<int64_t, Expr> integers;
};

ExprPool::ExprPool() : nodes_(std::make_unique<Nodes>()), outer_(std::exchange(current_pool, this)) {}
ExprPool::~ExprPool() { current_pool = outer_; }

Expr ExprPool::intern(ExprNode node) {
  Nodes& nodes = *current_pool->nodes_;
  if (const auto found = nodes.unique.find(&node); found != nodes.unique.end()) return Expr(*found);
  node.id = static_cast<uint32_t>(nodes.all.size());
  ExprNode& stored = nodes.all.emplace_back(std::move(node));
  derive(stored);
  nodes.unique.insert(&stored);
  return Expr(&stored);
}

Expr ExprPool::fresh(ExprNode node) {
  node.value = std::ssize(current_pool->nodes_->all);
  return intern(std::move(node));
}

Expr ExprPool::integer(int64_t value) {
  Expr& known = current_pool->nodes_->integers[value];
  if (!known) known = constant(DType::int64, value);
  return known;
}

Expr constant(DType type, int64_t value) {
  if (type == DType::float32) return real_constant(type, static_cast<float>(value));
  if (type == DType::float64) return real_constant(type, static_cast<double>(value));
  const int spare = 64 - bits_of(type);
  const uint64_t high = static_cast<uint64_t>(value) << spare;
  if (type == DType::boolean) {
    value = value != 0 ? 1 : 0;
  } else {
    value = is_signed(type) ? static_cast<int64_t>(high) >> spare : static_cast<int64_t>(high >> spare);
  }
  return ExprPool::intern({.op = Op::constant, .type = type, .value = value});
}

Expr real_constant(DType type, double value) {
  const auto narrow = static_cast<float>(value);
  return type == DType::float32 ? from_bits(type, &narrow) : from_bits(type, &value);
}

Expr from_bits(DType type, const void* element) {
  if (is_packed(type)) return constant(unpacked(type), *static_cast<const uint8_t*>(element) % (1 << bits_of(type)));
  int64_t bits = 0;
  std::memcpy(&bits, element, bits_of(type) / 8);
  return is_real(type) ? ExprPool::intern({.op = Op::constant, .type = type, .value = bits}) : constant(type, bits);
}

void to_bits(Expr constant, void* element) { std::memcpy(element, &constant->value, bits_of(constant->type) / 8); }

Expr new_symbol(DType type, Interval bounds) {
  const int64_t guess = std::clamp<int64_t>(128, bounds.low, bounds.high);
  return ExprPool::fresh({.op = Op::symbol, .type = type, .is_size = false, .bounds = bounds, .guess = guess});
}

Expr new_size(int64_t at_least, int64_t guess, int64_t at_most) {
  const Interval bounds{at_least, std::max(std::min(at_most, kMaxSize), at_least)};
  return ExprPool::fresh(
      {.op = Op::symbol, .type = DType::int64, .bounds = bounds, .guess = std::clamp(guess, bounds.low, bounds.high)});
}

Expr new_axis(Expr extent) {
  if (extent.is(1)) return 0;
  const int64_t last = std::clamp<int64_t>(extent->bounds.high, 1, kMaxSize) - 1;
  return ExprPool::fresh({.op = Op::axis, .type = DType::int64, .bounds = {0, last}, .extent = extent});
}

Exprs new_axes(Indices extents) {
  Exprs axes(extents.size());
  std::ranges::transform(extents, axes.begin(), new_axis);
  return axes;
}

Exprs extents_of(Indices axes) {
  Exprs extents(axes.size());
  std::ranges::transform(axes, extents.begin(), [](Expr axis) { return axis->extent ? axis->extent : Expr(1); });
  return extents;
}

Expr lane(int lanes) {
  if (lanes == 1) return 0;
  return ExprPool::intern({.op = Op::lane,
                           .type = DType::int64,
                           .value = lanes,
                           .lanes = lanes,
                           .bounds = {0, lanes - 1},
                           .extent = lanes});
}

}  // namespace clew::native
