// If, Loop and Scan, as machine control flow.
#include "native/lower/control.h"

#include <algorithm>

#include "native/lower/containers.h"
#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

Results native_region(const Call& c, std::string_view name, const Lazies& arguments) {
  Results results = c.lower_region(c.node.region(name), arguments);
  for (const Lazy result : results) {
    if (result.is_opaque() && !result.container)
      return Refusal{fmt::format("a result of {} {}", name, why_opaque(*result.host_type))};
  }
  return results;
}

struct Arm {
  Builder::Scope scope;
  /// Empty if the arm is wrong for these shapes. Exporters write such arms, behind a condition that avoids them.
  std::optional<Results> results;
};

Arm lower_arm(const Call& c, std::string_view name) {
  Arm arm;
  c.b.within(arm.scope, [&] {
    try {
      arm.results = native_region(c, name, {});
    } catch (const Error& error) {
      c.b.fail_if_reached(error.what());
    }
  });
  return arm;
}

Results branch(const Call& c) {
  const Expr condition = c.b.only_element(c[0], "the condition");
  const auto taken = [&]() -> Results {
    constexpr std::string_view kWhat = "the condition of an If whose branches differ in rank";
    const auto choice = c.b.known(condition, kWhat);
    return choice ? c.lower_region(c.node.region(*choice != 0 ? "then_branch" : "else_branch"), {}) : unknown(kWhat);
  };
  if (condition.integer()) return taken();

  std::array arms{lower_arm(c, "then_branch"), lower_arm(c, "else_branch")};
  for (const Arm& arm : arms) {
    if (arm.results && arm.results->refusal) return *arm.results;
  }
  if (!arms[0].results && !arms[1].results) return c.lower_region(c.node.region("then_branch"), {});
  Forms forms = forms_of(arms[0].results ? *arms[0].results : *arms[1].results);
  for (Arm& arm : arms) {
    if (!arm.results) continue;
    if (const auto refusal = merge_forms(forms, forms_of(*arm.results))) return *refusal;
    arm.results = to_parts(*arm.results);
  }
  const Lazies first = arms[0].results ? *arms[0].results : *arms[1].results;
  const Lazies second = arms[1].results.value_or(first);
  if (!std::ranges::equal(first, second, {}, &Lazy::type, &Lazy::type)) fail("the branches give different types");
  if (!std::ranges::equal(first, second, {}, &Lazy::rank, &Lazy::rank)) return taken();

  std::vector<std::pair<Buffer*, Exprs>> merged;
  for (size_t i = 0; i < first.size(); ++i) {
    Exprs shape = first[i].shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Expr other = second[i].dim(axis);
      if (shape[axis] != other) shape[axis] = new_size(std::max<int64_t>(min(shape[axis], other)->bounds.low, 0));
    }
    merged.emplace_back(&c.b.program().add_buffer(first[i].type()), shape);
  }
  for (Arm& arm : arms) {
    c.b.within(arm.scope, [&] {
      for (size_t i = 0; arm.results && i < merged.size(); ++i) {
        const Lazy stored = c.b.deliver((*arm.results)[i], *merged[i].first);
        for (size_t axis = 0; axis < stored.rank(); ++axis) {
          const Expr size = merged[i].second[axis];
          if (size != stored.dim(axis)) c.b.emit(Assign{size, stored.dim(axis), true});
        }
      }
    });
  }
  c.b.emit(Branch{condition, std::move(arms[0].scope.block), std::move(arms[1].scope.block)});
  Lazies results;
  for (const auto& [buffer, shape] : merged) results.push_back(c.b.stored_in(*buffer, shape));
  return from_parts(c.b, forms, results);
}

/// Widens the forms of the state until a trip keeps to them. Gives nothing if a trip changes the rank of a tensor.
std::optional<Results> loop_on_parts(Builder& b, Expr trips, Expr condition, const Lazies& initial,
                                     const LoopBody& body) {
  Forms supposed, seen = forms_of(initial);
  bool keeps_forms = true, keeps_ranks = true;
  const auto trip_on_parts = [&](Expr counter, const Lazies& parts) {
    Trip trip = body(counter, from_parts(b, supposed, parts));
    if (!trip.refusal) trip.refusal = merge_forms(seen = supposed, forms_of(trip.state));
    if (trip.refusal) return trip;
    trip.state = to_parts(trip.state);
    keeps_forms = std::ranges::equal(seen, supposed, {}, &Form::rank, &Form::rank);
    keeps_ranks = std::ranges::equal(trip.state, parts, {}, &Lazy::rank, &Lazy::rank);
    if (!keeps_forms || !keeps_ranks) trip.refusal = {"a carried value changes its rank"};
    return trip;
  };
  while (true) {
    supposed = seen;
    keeps_forms = keeps_ranks = true;
    const Results last = lower_loop(b, trips, condition, to_parts(initial), trip_on_parts);
    if (!keeps_forms) continue;
    if (!keeps_ranks) return {};
    return last.refusal ? last : Results(from_parts(b, seen, last));
  }
}

/// A stack of rows with one more in front. An empty stack may have any shape.
Lazy with_first_row(Builder& b, Lazy row, Lazy rest) {
  const Exprs one = concat(Exprs{1}, row.shape());
  Expr fits = boolean(rest.rank() == one.size());
  for (size_t i = 1; i < std::min(rest.rank(), one.size()); ++i) fits = fits & equal(rest.dim(i), one[i]);
  b.require(fits | equal(rest.dim(0), 0),
            "a scan output changes its shape from " + shape_slots(row.rank()) + " to " + shape_slots(rest.rank() - 1),
            concat(row.shape(), Indices(rest.shape()).subspan(1)));
  const Exprs origin(one.size(), 0);
  std::vector<Builder::Part> parts{{origin, one, [&](Indices at) { return row(at.subspan(1)); }}};
  if (rest.rank() == one.size()) parts.push_back({with(origin, 0, 1), with(one, 0, rest.dim(0)), rest});
  return b.join(row.type(), with(one, 0, rest.dim(0) + 1), parts);
}

/// Trips that change the rank of the state are written out, one by one, ahead of the loop.
Results loop_from(Builder& b, int64_t done, Expr trips, Expr condition, const Lazies& initial, const LoopBody& body) {
  const LoopBody later = [&](Expr counter, const Lazies& state) { return body(counter + done, state); };
  const Expr left = done == 0 ? trips : apply(Op::sub, trips, done);
  if (const auto results = loop_on_parts(b, left, condition, initial, later)) return *results;
  if (std::cmp_greater(done, max_rank)) return Refusal{"a carried value keeps changing its rank"};
  constexpr std::string_view kWhat = "whether a trip runs that changes the rank of a carried value";
  const auto runs = b.known(condition & (trips > done), kWhat);
  if (!runs) return unknown(kWhat);
  if (*runs == 0) {
    return loop_from(b, 0, 0, boolean(false), initial, [&](Expr counter, const Lazies& state) {
      const Trip trip = later(counter, state);
      return Trip{boolean(false), state, trip.scanned, trip.refusal};
    });
  }
  const Trip trip = body(done, initial);
  Results results = trip.refusal ? *trip.refusal : loop_from(b, done + 1, trips, trip.condition, trip.state, body);
  if (results.refusal) return results;
  for (size_t i = 0; i < trip.scanned.size(); ++i)
    results[initial.size() + i] = with_first_row(b, trip.scanned[i], results[initial.size() + i]);
  return results;
}

Trip split_results(Expr condition, std::span<const Lazy> results, size_t carried) {
  if (results.size() < carried) fail("the body gives {} values, but {} are carried", results.size(), carried);
  const auto middle = results.begin() + static_cast<ptrdiff_t>(carried);
  if (std::any_of(middle, results.end(), [](Lazy x) { return x.is_opaque(); })) fail("a scan output must be a tensor");
  return {condition, {results.begin(), middle}, {middle, results.end()}};
}

/// After no trips, a size that the trips would have settled is the one that the body declares.
Lazy with_declared_sizes(Builder& b, Lazy stacked, Type row) {
  if (!row.has_rank() || row.dims().size() + 1 != stacked.rank()) return stacked;
  Exprs shape = stacked.shape();
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    const Dim& dim = row.dims()[axis - 1];
    if (!dim.is_fixed() || dim.size > kMaxSize || shape[axis].integer()) continue;
    shape[axis] = b.as_size(select(equal(shape[0], 0) & equal(shape[axis], 0), dim.size, shape[axis]));
  }
  return shape == stacked.shape() ? stacked : b.map(shape, stacked);
}

/// The node's Loop or Scan. A body that makes no trips may be wrong for these shapes, as one that reads an empty table
/// is.
Results repeat_body(const Call& c, Expr trips, Expr condition, const Lazies& initial, const LoopBody& body) {
  try {
    return lower_any_loop(c.b, trips, condition, initial, body);
  } catch (const Error&) {
    const auto& outputs = c.node.region("body").outputs;
    if (!(condition & (trips > 0)).is(0) || outputs.size() < c.node.outputs.size()) throw;
    Lazies results = initial;
    for (size_t i = initial.size(); i < c.node.outputs.size(); ++i) {
      const Type row = outputs[outputs.size() - c.node.outputs.size() + i]->type;
      if (!row.is_tensor() || !row.has_rank()) throw;
      Exprs shape{0};
      for (const Dim& dim : row.dims()) shape.emplace_back(dim.is_fixed() ? dim.size : 0);
      results.push_back(c.b.map(shape, [&](Indices) { return constant(row.dtype(), 0); }));
    }
    return results;
  }
}

Results loop(const Call& c) {
  const Expr trips = c.has(0) ? c.b.only_element(c[0], "the trip count") : Expr(std::numeric_limits<int64_t>::max());
  const Expr condition = c.has(1) ? c.b.only_element(c[1], "the condition") : boolean(true);
  Lazies initial;
  for (size_t i = 2; i < c.inputs.size(); ++i) initial.push_back(c[i]);
  Results outputs = repeat_body(c, trips, condition, initial, [&](Expr counter, const Lazies& state) {
    Lazies arguments{c.b.scalar(counter), c.b.scalar(boolean(true))};
    arguments.insert(arguments.end(), state.begin(), state.end());
    const Results results = native_region(c, "body", arguments);
    if (results.refusal) return Trip{.refusal = results.refusal};
    if (results.empty()) fail("the body gives no condition");
    return split_results(c.b.only_element(results[0], "the body's condition"), std::span(results).subspan(1),
                         state.size());
  });
  for (size_t i = initial.size(); i < outputs.size(); ++i)
    outputs[i] = with_declared_sizes(c.b, outputs[i], c.node.region("body").declared_type(i + 1));
  return outputs;
}

/// How one input or output of a Scan runs along its tensor.
struct Sweep {
  size_t axis;
  bool is_backward;

  Sweep(const Call& c, std::string_view side, size_t i, size_t rank) {
    const auto entry = [&](std::string_view what) {
      const std::vector<int64_t> values = c.integers(fmt::format("scan_{}_{}", side, what));
      return i < values.size() ? values[i] : 0;
    };
    axis = resolve_axis(entry("axes"), rank);
    is_backward = entry("directions") != 0;
  }
  Expr position(Expr step, Expr steps) const { return is_backward ? steps - 1 - step : step; }
};

Results scan(const Call& c) {
  const auto sequences = static_cast<size_t>(c.integer("num_scan_inputs"));
  if (sequences < 1 || sequences > c.inputs.size())
    fail("num_scan_inputs is {}, of {} inputs", sequences, c.inputs.size());
  const size_t carried = c.inputs.size() - sequences;
  std::vector<Sweep> sweeps;
  for (size_t i = 0; i < sequences; ++i) sweeps.emplace_back(c, "input", i, c[carried + i].rank());
  const Expr steps = c[carried].dim(sweeps[0].axis);
  for (size_t i = 0; i < sequences; ++i) {
    const Expr length = c[carried + i].dim(sweeps[i].axis);
    c.b.require(equal(length, steps), "the scanned inputs have the lengths {} and {}", {steps, length});
  }

  const Lazies initial(c.inputs.begin(), c.inputs.begin() + static_cast<ptrdiff_t>(carried));
  Results results = repeat_body(c, steps, boolean(true), initial, [&](Expr step, const Lazies& state) {
    Lazies arguments = state;
    for (size_t i = 0; i < sequences; ++i) {
      const Lazy x = c[carried + i];
      const Indices shape = x.shape();
      const Sweep& sweep = sweeps[i];
      arguments.push_back(c.b.map(concat(shape.first(sweep.axis), shape.subspan(sweep.axis + 1)), [&](Indices at) {
        return x(concat(at.first(sweep.axis), Exprs{sweep.position(step, steps)}, at.subspan(sweep.axis)));
      }));
    }
    const Results next = native_region(c, "body", arguments);
    return next.refusal ? Trip{.refusal = next.refusal} : split_results(boolean(true), next, carried);
  });
  for (size_t i = carried; i < results.size(); ++i) {
    const Lazy stacked = with_declared_sizes(c.b, results[i], c.node.region("body").declared_type(i));
    const Sweep sweep(c, "output", i - carried, stacked.rank());
    const Indices row = Indices(stacked.shape()).subspan(1);
    results[i] = c.b.map(concat(row.first(sweep.axis), Exprs{steps}, row.subspan(sweep.axis)), [&](Indices at) {
      return stacked(
          concat(Exprs{sweep.position(at[sweep.axis], steps)}, at.first(sweep.axis), at.subspan(sweep.axis + 1)));
    });
  }
  return results;
}

}  // namespace

Results lower_any_loop(Builder& b, Expr trips, Expr condition, const Lazies& initial, const LoopBody& body) {
  return loop_from(b, 0, trips, condition, initial, body);
}

Operators control_operators() {
  return {{"If", branch, Operator::as_they_are},
          {"Loop", loop, Operator::as_they_are, true},
          {"Scan", scan, Operator::as_they_are}};
}

}  // namespace clew::native
