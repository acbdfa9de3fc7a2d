// Walking and rebuilding expressions. Each distinct node is handled once.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <unordered_map>

#include "native/kernel/expr.h"

namespace clew::native {

/// `e` with other arguments, simplified afresh.
Expr rebuild(Expr e, Indices args);

/// A function on expressions, defined by a rule and remembering its results.
class Rewriter {
 public:
  /// Gives a node's replacement, or nothing to have the node rebuilt from its rewritten arguments.
  using Rule = std::function<Expr(Expr, Rewriter&)>;
  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}

  Expr operator()(Expr e);
  Exprs operator()(Indices list);

 private:
  Rule rule_;
  boost::unordered_flat_map<Expr, Expr, std::hash<Expr>> done_;
};

/// Replaces axes, all at once. Constants in `axes` are passed over.
Rewriter substitution(Indices axes, Indices values);
Expr substitute(Expr e, Expr axis, Expr value);
/// Replaces whole expressions, each of which reads a tensor.
Rewriter replacing_reads(std::unordered_map<Expr, Expr> replacements);

/// Calls `visitor` on each distinct node, outermost first, and goes on to its arguments if that returns true.
void visit(Indices roots, const std::function<bool(Expr)>& visitor);
/// The distinct nodes with this operator.
Exprs collect(Indices roots, Op op);
inline Exprs collect(Expr root, Op op) { return collect(Indices(&root, 1), op); }
/// Whether there are more distinct nodes than this, constants apart. Takes no longer than it needs to find that many.
bool is_longer_than(Expr e, int nodes);

/// The operations that one node takes on one vector, its arguments apart. Index arithmetic is free.
double cost_of(Expr node);

}  // namespace clew::native
