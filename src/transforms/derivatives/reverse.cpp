// Reverse mode: the nodes are visited from last to first, and each If and Loop gets a second one that undoes it.
#include <ranges>

#include "ops/sizes.h"
#include "ops/traits.h"
#include "transforms/derivatives/activity.h"
#include "transforms/derivatives/modes.h"
#include "transforms/derivatives/tape.h"
#include "transforms/steadiness.h"

namespace clew::transforms {
namespace {

std::vector<ir::Node*> nodes_of(const ir::Graph& graph, size_t first = 0) {
  std::vector<ir::Node*> nodes;
  for (const auto& node : std::span(graph.nodes).subspan(first)) nodes.push_back(node.get());
  return nodes;
}

Term or_zeros(Term g, Term x) { return g ? g : zeros_like(x); }

/// Whether it is a constant or a tensor's size. Unlike data, that is the same for all the items of a batch.
bool is_size(Term count) {
  const ir::Node* node = count.value()->producer;
  if (!node) return static_cast<bool>(count.value()->constant);
  return is_measure(*node) || (ops::is_pure(*node) && std::ranges::all_of(node->inputs, [](Term x) {
                                 return !x || (!is_real(x.dtype()) && is_size(x));
                               }));
}

Term count_trips(const Loop& loop) {
  if (ops::is_counted(loop.node)) {
    const Term given = reshape(loop.node.inputs[0], sizes({1}));
    const ops::KnownSize known = ops::sizes_in(*given.value())->front();
    return known.number ? size(known.dim().size) : known.name.empty() ? max(given, 0) : given;
  }
  const size_t counter = loop.add_state(loop.constant(Array::from_integers(DType::int64, {}, Integers{0})),
                                        Type::tensor(DType::int64, {}));
  {
    const Writing writing(loop.body);
    loop.set_next(counter, loop.trip() + 1);
  }
  return reshape(loop.result(counter), sizes({1}));
}

/// The products for a transposed matrix go to the matrix itself, with their factors swapped.
void transpose_products(ir::Node& transpose, Adjoint& of_result, Adjoints& adjoints) {
  if (Step{transpose}.list("perm", {1, 0}) != Integers{1, 0} || Term(transpose.inputs[0]).type().dims().size() != 2)
    return;
  for (const auto& [left, right, like_left, like_right] : std::exchange(of_result.products, {}))
    adjoints.of(transpose.inputs[0], of_result.is_masked).products.push_back({right, left, like_right, like_left});
}

/// Whether the adjoint of each result is masked. They differ where a tape, which choices read, leaves with other
/// results.
using Masks = std::vector<bool>;

class Reverse {
 public:
  explicit Reverse(Activity is_active) : is_active_(std::move(is_active)) {}

  void seed(Adjoints& adjoints, Term x, Term g, bool is_masked) const {
    if (g && is_active_(x)) adjoints.of(x, is_masked).add(g);
  }

  /// Leaves the adjoints of the values that the nodes read and do not make.
  void run(const std::vector<ir::Node*>& nodes, Adjoints& adjoints) const {
    for (ir::Node* node : std::views::reverse(nodes)) {
      if (is_active_(*node)) for_node(*node, kCannotDifferentiate, [&] { undo(*node, adjoints); });
    }
  }

 private:
  class BackwardLoop;

  void undo(ir::Node& node, Adjoints& adjoints) const {
    Pull p{{node}, {}, true, {}, adjoints};
    Masks masks;
    for (const Term output : node.outputs) {
      Adjoint adjoint = adjoints.take(output);
      if (node.is("Transpose")) transpose_products(node, adjoint, adjoints);
      p.g.push_back(adjoint.is_empty() ? Term() : adjoint.total(output));
      p.is_masked &= adjoint.is_masked;
      masks.push_back(adjoint.is_masked);
    }
    if (std::ranges::count(p.g, Term()) == std::ssize(p.g)) return;
    for (const Term input : node.inputs) p.is_wanted.push_back(is_active_(input));
    if (node.is("If")) return undo_branches(p, masks);
    if (node.is("Loop")) return undo_loop(p, masks);
    derivative_of(node)->backward(p);
  }

  void undo_branches(const Pull& p, const Masks& masks) const {
    std::array<Adjoints, 2> found;
    std::vector<ir::Region> regions;
    Terms captured;
    for (const size_t i : {0, 1}) {
      const ir::Graph& forward = *p.node.regions[i].graph;
      const Writing writing(*regions.emplace_back(p.node.regions[i].name, std::make_unique<ir::Graph>()).graph);
      for (size_t k = 0; k < p.g.size(); ++k) seed(found[i], forward.outputs[k], p.g[k], masks[k]);
      run(nodes_of(forward), found[i]);
      for (const Term x : found[i].values()) {
        if (std::ranges::count(captured, x) == 0) captured.push_back(x);
      }
    }
    // A value that only one branch reads is masked, as the other gives zeros for it.
    std::vector<int> unmasked(captured.size());
    for (const size_t i : {0, 1}) {
      const Writing writing(*regions[i].graph);
      for (size_t k = 0; k < captured.size(); ++k) {
        const Adjoint adjoint = found[i].take(captured[k]);
        unmasked[k] += adjoint.is_masked ? 0 : 1;
        current_graph().outputs.push_back(or_zeros(adjoint.total(captured[k]), captured[k]).value());
      }
      read_from_branch(p.node, i);
    }
    if (captured.empty()) return;
    const ir::Values results = builder().several(captured.size(), "If", {p.node.inputs[0]}, {}, std::move(regions));
    for (size_t k = 0; k < captured.size(); ++k) seed(p.adjoints, captured[k], results[k], unmasked[k] < 2);
  }

  void undo_loop(const Pull& p, const Masks& masks) const;

  Activity is_active_;
};

/// Makes the trips again, from last to first. Its state is the adjoints of the forward state and of captured values.
class Reverse::BackwardLoop {
 public:
  BackwardLoop(const Reverse& reverse, const Pull& p, const Masks& masks)
      : reverse_(reverse), p_(p), masks_(masks), forward_(p.node), steadiness_(forward_) {}

  void write() {
    const size_t carried = forward_.carried();
    const Terms rows = part(terms_of(forward_.body.outputs), 1 + carried);
    for (size_t i = 0; i < carried; ++i) {
      if (reverse_.is_active_(forward_.state(i)) || reverse_.is_active_(forward_.result(i))) undone_.push_back(i);
    }
    trips_ = count_trips(forward_);
    ir::Values inputs{scalar(trips_).value(), always().value()};
    for (const size_t i : undone_) inputs.push_back(or_zeros(p_.g[i], forward_.result(i)).value());
    std::vector<ir::Region> regions;
    write_body(*regions.emplace_back("body", std::make_unique<ir::Graph>()).graph, rows, part(p_.g, carried));
    for (const Carried& each : part(carried_, undone_.size())) inputs.push_back(zeros_like(each.x).value());
    const size_t count = regions[0].graph->outputs.size() - 1;
    const Terms results = terms_of(builder().several(count, "Loop", inputs, {}, std::move(regions)));

    auto next = results.begin();
    for (const auto& [x, is_masked] : carried_) reverse_.seed(p_.adjoints, x, *next++, is_masked);
    for (const Term stack : std::span(next, results.end())) stack.value()->name = kTape;
    for (const auto& finish : postponed_) finish(&*std::exchange(next, next + 2));
  }

 private:
  void write_body(ir::Graph& body, const Terms& rows, const Terms& row_adjoints) {
    const Term last = scalar(trips_ - 1);
    const Writing writing(body);
    const Term trip = last - Term(body.add_input(Type::tensor(DType::int64, {})));
    const size_t prologue = body.nodes.size();
    body.outputs = {body.add_input(Type::tensor(DType::boolean, {}))};
    const size_t first_row = masks_.size() - rows.size();
    Adjoints found;
    for (const size_t i : undone_)
      reverse_.seed(found, forward_.next(i), body.add_input(forward_.state(i).type()), masks_[i]);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (row_adjoints[i]) reverse_.seed(found, rows[i], gather(row_adjoints[i], trip), masks_[first_row + i]);
    }
    reverse_.run(nodes_of(forward_.body), found);
    for (const size_t i : undone_) {
      const Term state = forward_.state(i);
      const Adjoint adjoint = found.take(state);
      body.outputs.push_back(or_zeros(adjoint.total(state), state).value());
      carried_.push_back({forward_.initial(i), masks_[i] || adjoint.is_masked});
    }
    for (const Term x : found.values()) {
      Adjoint adjoint = found.take(x);
      std::erase_if(adjoint.rows, [&](const Adjoint::Rows& each) { return postpone(x, each, adjoint.is_masked); });
      std::erase_if(adjoint.products,
                    [&](const Adjoint::Product& each) { return postpone(x, each, adjoint.is_masked); });
      if (adjoint.is_empty()) continue;
      // If there are no trips, the value is not chosen.
      carried_.push_back({x, adjoint.is_masked || fixed(trips_).value_or(0) == 0});
      adjoint.add(body.add_input(x.type()));
      body.outputs.push_back(adjoint.total(x).value());
    }
    body.outputs = joined(body.outputs, values_of(stacked_));
    read_from_tape(forward_, trip, prologue);
  }

  /// The rows that trips read of a captured value are stacked, and added to its adjoint all at once.
  bool postpone(Term x, const Adjoint::Rows& rows, bool is_masked) {
    if (!fixed_count(rows.indices)) return false;
    const bool is_by_trip = rows.indices == forward_.trip() && is_size(trips_);
    stacked_.insert(stacked_.end(), {rows.indices, rows.g});
    postponed_.emplace_back([=, this, axis = rows.axis, index = rows.indices.type()](const Term* stacks) {
      Terms sizes{is_by_trip ? trips_ : size(stacks[0], 0)}, others = shape(x);
      for (const Dim& dim : index.dims()) sizes.push_back(size(dim.size));
      others.erase(others.begin() + axis);
      // After no trips, ONNX Runtime does not know the shape of a row.
      const Term g = reshape(stacks[1], joined(sizes, others));
      Adjoint& adjoint = p_.adjoints.of(x, is_masked);
      if (is_by_trip) return adjoint.add(move_axes(fit_axis(flip(g, {0}), 0, size(x, axis)), 0, axis));
      adjoint.rows.push_back({axis, reshape(stacks[0], sizes), g});
    });
    return true;
  }

  /// So are the factors of the adjoint of a matrix: one large product is much faster than many thin ones.
  bool postpone(Term x, const Adjoint::Product& product, bool is_masked) {
    const auto left = fixed_count(product.left), right = fixed_count(product.right), whole = fixed_count(x);
    const bool is_smaller = !left || !right || !whole || *left + *right < *whole;
    if (!is_smaller || !steadiness_.keeps_shape(product.like_left) || !steadiness_.keeps_shape(product.like_right))
      return false;
    stacked_.insert(stacked_.end(), {product.left, product.right});
    postponed_.emplace_back([=, this](const Term* stacks) {
      const Terms matrix = x.rank() == 2 ? shape(x) : Terms{size(x, 0), size(1)};
      const auto rows = [&](int i) {
        return reshape(stacks[i], joined(part(shape(stacks[i]), 0, stacks[i].rank() - 1), {matrix[i]}));
      };
      p_.adjoints.of(x, is_masked)
          .products.push_back(
              {rows(0), rows(1), forward_.stack(product.like_left), forward_.stack(product.like_right)});
    });
    return true;
  }

  const Reverse& reverse_;
  const Pull& p_;
  const Masks& masks_;
  Loop forward_;
  Steadiness steadiness_;
  Term trips_;
  /// Positions in the forward state.
  std::vector<size_t> undone_;
  /// Whose adjoint each value of the state ends as.
  struct Carried {
    Term x;
    bool is_masked;
  };
  std::vector<Carried> carried_;
  /// Rows of the body.
  Terms stacked_;
  /// Each takes the next two stacks.
  std::vector<std::function<void(const Term* stacks)>> postponed_;
};

void Reverse::undo_loop(const Pull& p, const Masks& masks) const { BackwardLoop(*this, p, masks).write(); }

/// Those of the results that have an adjoint.
Terms seeded(Terms results, const Terms& g) {
  for (size_t i = 0; i < results.size(); ++i) results[i] = i < g.size() && g[i] ? results[i] : Term();
  return results;
}

auto way_back(size_t first, const Terms& sources, const Terms& results) {
  const Reverse reverse(Activity(first, sources, results));
  return [=, nodes = nodes_of(current_graph(), first)](const Terms& g, bool is_masked, Adjoints& adjoints) {
    for (size_t i = 0; i < std::min(results.size(), g.size()); ++i) reverse.seed(adjoints, results[i], g[i], is_masked);
    reverse.run(nodes, adjoints);
  };
}

}  // namespace

void pull_back(size_t first, const Terms& sources, const Terms& results, const Terms& g, bool is_masked,
               Adjoints& adjoints) {
  way_back(first, sources, seeded(results, g))(g, is_masked, adjoints);
}

PullBack prepare_pull_back(size_t first, const Terms& sources, const Terms& results) {
  return [=, write = way_back(first, sources, results)](const Terms& g) {
    Adjoints adjoints;
    write(g, false, adjoints);
    Terms found;
    for (const Term source : sources) found.push_back(adjoints.take(source).total(source));
    return found;
  };
}

Terms pull_back(size_t first, const Terms& sources, const Terms& results, const Terms& g) {
  return prepare_pull_back(first, sources, seeded(results, g))(g);
}

}  // namespace clew::transforms
