// If and Loop, run on the host or recorded.
#include "clew/control.h"

#include <limits>

#include "frontend/bodies.h"
#include "frontend/location.h"
#include "frontend/quant/carrier.h"
#include "frontend/shorthand.h"
#include "types/lattice.h"

namespace clew::detail {
namespace {

using frontend::concatenated;
using frontend::fail_at;
using frontend::require_single;
using frontend::Tracer;

int64_t read_single(const Value& value, Location where) { return value.datum(where).array().integer_at(0); }

std::vector<Value> record_if(Tracer& tracer, const Value& condition, const Body& then, const Body& otherwise,
                             Location where) {
  ir::Value* tested = tracer.use(condition, where);
  const auto results = [](const std::vector<Value>&, Trip trip) { return std::move(trip.state); };
  std::vector<ir::Region> regions;
  regions.push_back({"then_branch", record_body(tracer, "the first branch of the If", {}, then, results, where)});
  regions.push_back({"else_branch", record_body(tracer, "the second branch of the If", {}, otherwise, results, where)});
  const std::vector<ir::Value*>&first = regions[0].graph->outputs, &second = regions[1].graph->outputs;
  const size_t count = first.size();
  if (count != second.size()) fail_at(where, "If: one branch returns {} values and the other {}", count, second.size());
  for (size_t i = 0; i < count; ++i) {
    if (agree_but_for_shapes(first[i]->type, second[i]->type)) continue;
    fail_at(where, "If: the branches must return the same types, but one gives {} and the other {}",
            first[i]->type.str(), second[i]->type.str());
  }
  return record_control(tracer, "If", {tested}, count, std::move(regions), {}, where);
}

/// Whether the body decides if the loop goes on.
bool gives_condition(const Trip& trip, const Value* count, Location where) {
  if (trip.keep_going.has_value()) require_single(trip.keep_going, "the condition that a Loop's body returns", where);
  if (!trip.keep_going.has_value() && !count) {
    fail_at(where, "Loop: without a count it never ends, unless the body returns a LoopReturn");
  }
  return trip.keep_going.has_value();
}

/// What a body may assume of its state. Host code in it must not see sizes that hold for the first trip only.
Type in_any_trip(Type type) {
  if (!type.has_rank()) return without_shapes(type);
  return Type::tensor(type.element(), std::vector<Dim>(type.dims().size()));
}

std::vector<Type> with_trip_and_condition(const std::vector<Type>& state) {
  return concatenated({Type::tensor(DType::int64, {}), Type::tensor(DType::boolean, {})}, state);
}

std::vector<Value> record_loop(Tracer& tracer, const Value* count, const Value& condition,
                               const std::vector<Value>& state, const Body& body, Location where) {
  ir::Value* limit = count ? tracer.use(frontend::Shorthand{where}.cast(*count, DType::int64), where) : nullptr;
  const std::vector<ir::Value*> inputs = concatenated({limit, tracer.use(condition, where)}, tracer.use(state, where));
  std::vector<Type> carried = frontend::types_of(state);
  for (Type& type : carried) type = in_any_trip(type);

  const size_t rank_queries = tracer.rank_queries;
  const auto finish = [&](const std::vector<Value>& given, const Trip& trip) {
    frontend::require_same_state("Loop", state, trip.state, where);
    for (size_t i = 0; i < state.size() && tracer.rank_queries != rank_queries; ++i) {
      const Type next = trip.state[i].type();
      if (!carried[i].has_rank() || !next.has_rank() || in_any_trip(next) == carried[i]) continue;
      fail_at(where,
              "Loop: the body relies on ranks, but turns state {} into {}: start with a tensor of the later rank",
              state[i].type().str(), next.str());
    }
    const Value& keep_going = gives_condition(trip, count, where) ? trip.keep_going : given[1];
    return concatenated(concatenated({keep_going}, trip.state), trip.slices);
  };
  std::vector<ir::Region> regions;
  regions.push_back(
      {"body", record_body(tracer, "the body of the Loop", with_trip_and_condition(carried), body, finish, where)});

  const size_t outputs = regions[0].graph->outputs.size() - 1, position = tracer.graph().nodes.size();
  if (record_control(tracer, "Loop", inputs, outputs, std::move(regions), {}, where).empty()) return {};

  // Now that no host code can see them, start again from the first trip's sizes, to keep those that never change.
  tracer.infer_from(position);
  return tracer.wrap(tracer.graph().nodes.back()->outputs);
}

std::vector<Value> loop_over_words(const Value* count, const Value* condition, std::vector<Value> state,
                                   const Body& body, bool has_slices, Location where) {
  static const Value always = Tensor<bool>(true);
  if (!condition) condition = &always;
  if (count) require_single(*count, "the count of a Loop", where);
  require_single(*condition, "the condition of a Loop", where);
  if (Tracer* tracer = frontend::current_tracer()) return record_loop(*tracer, count, *condition, state, body, where);

  const int64_t limit = count ? read_single(*count, where) : std::numeric_limits<int64_t>::max();
  bool keep_going = read_single(*condition, where) != 0;
  frontend::Slices slices("Loop", where);
  for (int64_t number = 0; keep_going && number < limit; ++number) {
    Trip trip = body(concatenated({frontend::integer(number), always}, state).data());
    frontend::require_same_state("Loop", state, trip.state, where);
    state = std::move(trip.state);
    slices.add(trip.slices);
    if (gives_condition(trip, count, where)) keep_going = read_single(trip.keep_going, where) != 0;
  }
  if (has_slices) slices.settle(with_trip_and_condition(frontend::types_of(state)), body);
  for (size_t i = 0; i < slices.size(); ++i) state.push_back(slices.stack(i));
  return state;
}

}  // namespace

std::vector<Value> run_if(const Value& condition, const Body& then, const Body& otherwise, Location where) {
  require_single(condition, "the condition of an If", where);
  if (Tracer* tracer = frontend::current_tracer()) {
    frontend::Carrier carrier("If", {}, {}, where);
    return carrier.after_branches(
        record_if(*tracer, condition, carrier.around_branch(then), carrier.around_branch(otherwise), where));
  }
  return (read_single(condition, where) != 0 ? then : otherwise)(nullptr).state;
}

std::vector<Value> run_loop(const Value* count, const Value* condition, std::vector<Value> state, const Body& body,
                            bool has_slices, Location where) {
  frontend::Carrier carrier("Loop", std::move(state), {}, where);
  return carrier.after_trips(
      loop_over_words(count, condition, carrier.state(), carrier.around_trip(body, 2), has_slices, where));
}

}  // namespace clew::detail
