// Recording a C++ function as a model.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tuple>

#include "clew/eager.h"
#include "clew/model.h"
#include "clew/tensor.h"

namespace clew {

namespace detail {

template <class T>
struct ValueFor {
  using Type = T;
};
template <Element T>
struct ValueFor<T> {
  using Type = Tensor<T>;
};

/// A value that only describes an input. `dims` apply to the tensors inside a sequence or optional.
CLEW_API Value placeholder(std::string name, Type type, const std::vector<Dim>* dims, const Value* fallback = nullptr);

struct NamedLeaves {
  std::vector<Value> values;
  std::vector<std::string> paths;
};
using TracedBody = std::function<NamedLeaves(const Value* inputs)>;

CLEW_API Model record(const NamedLeaves& examples, const TracedBody& body);
CLEW_API std::vector<Value> record_and_run(const std::vector<Value>& arguments, const TracedBody& body);

/// Calls `function` with `arguments`, whose leaves are first replaced by the trace's inputs.
template <bool WithPaths, class Function, class Arguments, class Result>
auto traced_body(Function& function, Arguments& arguments, Result& result) {
  static_assert(OnlyValues<Result>, "a traced function must return tensors, or structs, tuples or vectors of them");
  return [&](const Value* inputs) {
    set_leaves(arguments, inputs);
    result = std::apply(function, arguments);
    NamedLeaves outputs{leaves_of(result), {}};
    if constexpr (WithPaths) outputs.paths = paths_of(result);
    return outputs;
  };
}

}  // namespace detail

/// Describes an input of a model. `T` is an element type, or a `Sequence`, `Optional` or `Map`. It converts to the
/// value that it describes, so it can be a member of a struct: `State{Input<float>{"h", {"n", 8}}, ...}`.
template <class T>
struct Input : detail::ValueFor<T>::Type {
  using Described = typename detail::ValueFor<T>::Type;

  /// Of any rank.
  explicit Input(std::string name)
      : Described(detail::placeholder(std::move(name), Described::static_type(), nullptr)) {}
  /// Each size is a number, a name, or `{}` for unknown. With an empty name, the input is named after its member.
  Input(std::string name, const std::vector<Dim>& dims)
      : Described(detail::placeholder(std::move(name), Described::static_type(), &dims)) {}
  /// An input that a call may leave out.
  Input(std::string name, const std::vector<Dim>& dims, const Described& fallback)
      : Described(detail::placeholder(std::move(name), Described::static_type(), &dims, &fallback)) {}
};

namespace detail {

template <class Example>
struct ArgumentFor {
  using Type = Example;
};
template <class T>
struct ArgumentFor<Input<T>> {
  using Type = typename Input<T>::Described;
};
template <class... T>
struct ArgumentFor<std::tuple<T...>> {
  using Type = std::tuple<typename ArgumentFor<T>::Type...>;
};

}  // namespace detail

/// Calls `function` once and records its operators. Each example is an `Input`, a tensor whose shape the input will
/// have, or a struct, tuple or vector of those. Other tensors that the function reads become the model's weights.
template <class Function, class... Examples>
auto trace(Function&& function, const Examples&... examples) {
  static_assert((OnlyValues<Examples> && ...),
                "a model's inputs are tensors: capture an int or a float in a lambda, or make it an Input");
  std::tuple<typename detail::ArgumentFor<Examples>::Type...> arguments(examples...);
  using Result = std::remove_cvref_t<decltype(std::apply(function, arguments))>;
  Result result{};
  const detail::NamedLeaves inputs{detail::leaves_of(arguments), detail::paths_of(arguments)};
  Model model = detail::record(inputs, detail::traced_body<true>(function, arguments, result));
  return TypedModel<Result(typename detail::ArgumentFor<Examples>::Type...)>(std::move(model), std::move(result));
}

/// Traces `function`, compiles it for this thread's back end unless an equal model was compiled before, and runs it.
/// Inside a trace it is a plain call.
template <class Function, class... Args>
auto execute(Function&& function, const Args&... args) {
  std::tuple<std::decay_t<const Args>...> arguments(args...);
  std::remove_cvref_t<decltype(std::apply(function, arguments))> result{};
  const auto outputs =
      detail::record_and_run(detail::leaves_of(arguments), detail::traced_body<false>(function, arguments, result));
  detail::set_leaves(result, outputs.data());
  return result;
}

}  // namespace clew
