// If, Loop, Scan and SequenceMap: control flow that stays in the model. Bodies are lambdas over trees of values.
#pragma once

#include <functional>
#include <tuple>

#include "clew/call.h"
#include "clew/tree.h"

namespace clew {

/// What a Loop's body may return: whether to go on, the next state, and this trip's slice of the scan outputs.
template <class State, class Slices = None>
struct LoopReturn {
  Tensor<bool> keep_going;
  State state;
  Slices slices = {};
};
template <class Condition, class State>
LoopReturn(Condition, State) -> LoopReturn<State>;
template <class Condition, class State, class Slices>
LoopReturn(Condition, State, Slices) -> LoopReturn<State, Slices>;

/// State with scan outputs. A body returns one trip's slices in it, and the Loop or Scan returns them stacked.
template <class State, class Outputs>
struct ScanReturn {
  State state;
  Outputs outputs;
};
template <class State, class Outputs>
ScanReturn(State, Outputs) -> ScanReturn<State, Outputs>;

/// Each list has an entry for every scanned tensor, or is empty for all 0. Direction 1 is backward.
struct ScanAttributes {
  detail::ByNameOnly by_name_only;
  std::vector<int64_t> scan_input_axes, scan_input_directions, scan_output_axes, scan_output_directions;
};

namespace detail {

/// What one run of a body gives, flattened.
struct Trip {
  /// No value stands for true.
  Value keep_going;
  std::vector<Value> state, slices;
};
/// From the body's inputs, flattened in ONNX's order.
using Body = std::function<Trip(const Value* inputs)>;

// Each returns the final state, then the scan outputs.
CLEW_API std::vector<Value> run_if(const Value& condition, const Body& then, const Body& otherwise, Location where);
CLEW_API std::vector<Value> run_loop(const Value* count, const Value* condition, std::vector<Value> state,
                                     const Body& body, bool has_slices, Location where);
CLEW_API std::vector<Value> run_scan(std::vector<Value> state, const std::vector<Value>& inputs, const Body& body,
                                     const ScanAttributes& attributes, Location where);
CLEW_API std::vector<Value> run_sequence_map(const std::vector<Value>& inputs, const Body& body, Location where);

template <class State>
LoopReturn<State> as_loop_return(State state) {
  return {{}, std::move(state)};
}
template <class State, class Slices>
LoopReturn<State, Slices> as_loop_return(LoopReturn<State, Slices> result) {
  return result;
}
template <class State, class Slices>
LoopReturn<State, Slices> as_loop_return(ScanReturn<State, Slices> result) {
  return {{}, std::move(result.state), std::move(result.outputs)};
}

template <class State, class Step>
auto call_step(Step& step, const Value& trip, State& state) {
  if constexpr (std::is_invocable_v<Step&, Tensor<int64_t>, State&>) {
    Tensor<int64_t> index;
    set_leaves(index, &trip);
    return as_loop_return(step(std::move(index), state));
  } else {
    static_assert(std::is_invocable_v<Step&, State&>, "a Loop's body takes (Tensor<int64_t> trip, state) or (state)");
    return as_loop_return(step(state));
  }
}

/// Flattens a body's result, and keeps the structure of its slices for `finish_loop`.
template <class State, class Next, class Slices>
Trip flatten_trip(LoopReturn<Next, Slices> result, Slices& slices) {
  static_assert(std::is_same_v<Next, State>, "a body must return state of the type that the loop started with");
  static_assert(OnlyValues<State> && OnlyValues<Slices>,
                "loop state may hold only tensors: make an int or a float a Tensor, or capture it");
  slices = std::move(result.slices);
  return {std::move(result.keep_going), leaves_of(result.state), leaves_of(slices)};
}

template <class State, class Slices>
auto finish_loop(State state, Slices slices, const std::vector<Value>& results) {
  set_leaves(slices, set_leaves(state, results.data()));
  if constexpr (std::is_same_v<Slices, None>) {
    return state;
  } else {
    return ScanReturn<State, Slices>{std::move(state), std::move(slices)};
  }
}

template <class V>
struct ItemOf {
  using Type = V;
};
template <class V>
struct ItemOf<Sequence<V>> {
  using Type = V;
};
template <class V>
struct SequencesOf {
  using Type = Sequence<V>;
};
template <class... V>
struct SequencesOf<std::tuple<V...>> {
  using Type = std::tuple<Sequence<V>...>;
};

}  // namespace detail

/// `then()` if the one element of `condition` is true, else `otherwise()`. A trace records both.
template <class Then, class Else>
auto If(const Tensor<bool>& condition, Then&& then, Else&& otherwise, Location where = Location::current()) {
  using Result = std::remove_cvref_t<decltype(then())>;
  static_assert(std::is_same_v<Result, std::remove_cvref_t<decltype(otherwise())>>,
                "the branches of an If must return the same type");
  if constexpr (std::is_void_v<Result>) {
    If(condition, [&] { return then(), none; }, [&] { return otherwise(), none; }, where);
  } else {
    static_assert(OnlyValues<Result>,
                  "the branches of an If must return tensors, or structs, tuples or vectors of them");
    Result result{};
    const auto branch = [&result](auto& body) {
      return [&](const Value*) {
        result = body();
        return detail::Trip{{}, detail::leaves_of(result), {}};
      };
    };
    detail::set_leaves(result, detail::run_if(condition, branch(then), branch(otherwise), where).data());
    return result;
  }
}

/// Repeats `step` at most `count` times, and while the condition holds; either may be `none`. The step takes
/// `(Tensor<int64_t> trip, State)` or `(State)`, and returns the next state, a `LoopReturn` or a `ScanReturn`.
/// The result is the last state, in a `ScanReturn` if there are scan outputs. Sizes may change between trips.
template <class State, class Step>
auto Loop(const OptionalIn<int64_t, int32_t>& count, const OptionalIn<bool>& condition, State state, Step&& step,
          Location where = Location::current()) {
  decltype(detail::call_step(step, Value(), state).slices) slices{};
  const auto body = [&](const Value* inputs) {
    State current = state;
    detail::set_leaves(current, inputs + 2);
    return detail::flatten_trip<State>(detail::call_step(step, inputs[0], current), slices);
  };
  const auto results = detail::run_loop(count.get(), condition.get(), detail::leaves_of(state), body,
                                        !std::is_same_v<decltype(slices), None>, where);
  return detail::finish_loop(std::move(state), std::move(slices), results);
}

/// A Loop with only a count.
template <class State, class Step>
auto For(const OptionalIn<int64_t, int32_t>& count, State state, Step&& step, Location where = Location::current()) {
  return Loop(count, true, std::move(state), step, where);
}

/// A Loop with only a condition: `while (test(state)) state = step(state);`. A trace calls `test` twice.
template <class State, class Test, class Step>
auto While(State state, Test&& test, Step&& step, Location where = Location::current()) {
  const Tensor<bool> first = test(state);
  const auto body = [&](const Tensor<int64_t>& trip, State& current) {
    auto result = detail::call_step(step, trip, current);
    const Tensor<bool> again = test(result.state);
    result.keep_going = result.keep_going.has_value() ? result.keep_going && again : again;
    return result;
  };
  return Loop(none, first, std::move(state), body, where);
}

/// Calls `step(state, slices)` for each slice of `inputs`, a tree of tensors of one length. The step returns the next
/// state or a `ScanReturn`, and so does Scan. The state keeps its shape, and may be `none`.
template <class State, class Inputs, class Step>
auto Scan(State state, const Inputs& inputs, Step&& step, const ScanAttributes& attributes = {},
          Location where = Location::current()) {
  decltype(detail::as_loop_return(step(state, std::declval<Inputs&>())).slices) slices{};
  const auto body = [&](const Value* values) {
    State current = state;
    Inputs items = inputs;
    detail::set_leaves(items, detail::set_leaves(current, values));
    return detail::flatten_trip<State>(detail::as_loop_return(step(current, items)), slices);
  };
  const auto results = detail::run_scan(detail::leaves_of(state), detail::leaves_of(inputs), body, attributes, where);
  return detail::finish_loop(std::move(state), std::move(slices), results);
}

/// Calls `body` with an item of each sequence in `inputs`; a tensor among them is passed whole. The body returns a
/// tensor or a tuple of tensors, and the result is a sequence or a tuple of sequences.
template <class First, class... Rest, class Body>
auto SequenceMap(const std::tuple<Sequence<First>, Rest...>& inputs, Body&& body,
                 Location where = Location::current()) {
  using Items = std::tuple<First, typename detail::ItemOf<Rest>::Type...>;
  const auto flat = [&](const Value* values) {
    Items items;
    detail::set_leaves(items, values);
    return detail::Trip{{}, {}, detail::leaves_of(std::apply(body, items))};
  };
  typename detail::SequencesOf<std::remove_cvref_t<decltype(std::apply(body, std::declval<Items&>()))>>::Type result;
  detail::set_leaves(result, detail::run_sequence_map(detail::leaves_of(inputs), flat, where).data());
  return result;
}

template <class Item, class Body>
auto SequenceMap(const Sequence<Item>& input, Body&& body, Location where = Location::current()) {
  return SequenceMap(std::tuple<Sequence<Item>>(input), body, where);
}

}  // namespace clew
