#include "native/kernel/rewrite.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>

#include "native/kernel/arithmetic.h"
#include "native/kernel/stage.h"
#include "native/machine/costs.h"

namespace clew::native {

constexpr size_t kUsualNodes = 48;

Expr rebuild(Expr e, Indices args) {
  if (std::ranges::equal(args, e->args)) return e;
  switch (e->op) {
    case Op::read: return e->type == e->stage().type ? read(e->stage(), args) : read_word(e->stage(), args);
    case Op::load: return load(e->type, e->buffer(), args[0], args.size() > 1 ? args[1] : Expr());
    case Op::sum: {
      Terms terms;
      for (size_t i = 0; i < args.size(); ++i) terms.push_back({args[i], e->weights[i]});
      return sum_of(terms, e->value);
    }
    case Op::product: return product_of(args);
    case Op::quotient: return floor_div(args[0], args[1]);
    case Op::fma: return fma(args[0], args[1], args[2]);
    case Op::dot: return dot(e->dot(), args[0], args[1], args[2]);
    case Op::select: return select(args[0], args[1], args[2]);
    case Op::pick: return pick(args[0], args.subspan(1));
    case Op::cast: return cast(e->type, args[0]);
    case Op::bit_cast: return bit_cast(e->type, args[0]);
    case Op::call: return call(e->function(), args[0], args.size() > 1 ? args[1] : Expr());
    case Op::reduce: return reduce(e->combiner(), args[0], args.subspan(1));
    case Op::reduce_lanes: return reduce_lanes(e->combiner(), args[0], args[1]->lanes);
    default: return args.size() == 1 ? apply(e->op, args[0]) : apply(e->op, args[0], args[1]);
  }
}

Expr Rewriter::operator()(Expr e) {
  if (e->op == Op::constant) return e;
  if (const auto found = done_.find(e); found != done_.end()) return found->second;
  Expr result = rule_(e, *this);
  if (!result) {
    ExprNode::List args;
    for (const Expr arg : e->args) args.push_back((*this)(arg));
    result = rebuild(e, {args.data(), args.size()});
  }
  done_.emplace(e, result);
  return result;
}

Exprs Rewriter::operator()(Indices list) {
  Exprs results;
  results.reserve(list.size());
  for (const Expr e : list) results.push_back((*this)(e));
  return results;
}

Rewriter substitution(Indices axes, Indices values) {
  std::vector<std::pair<Expr, Expr>> pairs;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i]->op == Op::axis && axes[i] != values[i]) pairs.emplace_back(axes[i], values[i]);
  }
  return Rewriter([pairs = std::move(pairs)](Expr e, Rewriter& /*self*/) {
    for (const auto& [axis, value] : pairs) {
      if (e.uses(axis)) return e == axis ? value : Expr();
    }
    return e;
  });
}

Rewriter replacing_reads(std::unordered_map<Expr, Expr> replacements) {
  return Rewriter([replacements = std::move(replacements)](Expr e, Rewriter& /*self*/) {
    const auto found = replacements.find(e);
    return found != replacements.end() ? found->second : e->has_reads ? Expr() : e;
  });
}

Expr substitute(Expr e, Expr axis, Expr value) { return substitution({&axis, 1}, {&value, 1})(e); }

void visit(Indices roots, const std::function<bool(Expr)>& visitor) {
  boost::unordered_flat_set<Expr, std::hash<Expr>> seen(kUsualNodes);
  boost::container::small_vector<Expr, kUsualNodes> pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    const Expr e = pending.back();
    pending.pop_back();
    if (seen.insert(e).second && visitor(e)) pending.insert(pending.end(), e->args.rbegin(), e->args.rend());
  }
}

Exprs collect(Indices roots, Op op) {
  Exprs found;
  visit(roots, [&](Expr e) {
    if (e->op == op) found.push_back(e);
    return true;
  });
  return found;
}

bool is_longer_than(Expr e, int nodes) {
  if (!e->args.empty()) visit({&e, 1}, [&](Expr part) { return part->op != Op::constant && --nodes >= 0; });
  return nodes < 0;
}

double cost_of(Expr node) {
  if (node->op == Op::constant || (node->is_size && !is_real(node->type))) return 0;
  switch (node->op) {
    case Op::symbol:
    case Op::read:
    case Op::load:
    case Op::sum:
    case Op::product:
    case Op::bit_cast:
    case Op::reduce: return 0;
    case Op::div:
    case Op::rem:
    case Op::quotient:
    case Op::sqrt: return cost::kDivision;
    case Op::call: return cost::kFunction;
    case Op::pick: return static_cast<double>(node->args.size() - 2);
    default: return 1;
  }
}

}  // namespace clew::native
