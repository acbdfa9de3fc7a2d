// Models that keep state between calls, such as a recurrent cell's or a key/value cache.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "clew/control.h"
#include "clew/model.h"

namespace clew {

/// An output of a model that is an input of its next call.
struct Feedback {
  std::string output, input;
  /// The input of the first call. If there is none: the input's default, or else zeros of its declared shape.
  Value initial;
};

template <class Signature>
class TypedStream;

/// A compiled model with its state and its working memory, for one thread at a time. Its inputs and outputs are the
/// model's without those that feed back. A call that throws leaves the state as it was. A copy shares the code, and
/// goes its own way from the same state. Random numbers are not state: neither a copy nor `reset` repeats them. A
/// stream that was moved from may only be assigned to.
class CLEW_API Stream {
 public:
  Stream(const Model& model, const std::vector<Feedback>& feedback, const CompileOptions& options = {});
  Stream(const Stream& other);
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream other) noexcept;
  ~Stream();

  /// As the members of `Executable`.
  void run(std::span<const Datum> inputs, std::span<Datum> outputs);
  template <class... Args>
  Values operator()(const Args&... args) {
    return call(detail::leaves_of(std::tie(args...)));
  }
  Values call(const std::vector<Value>& inputs);
  Values call_named(const std::map<std::string, Value>& inputs);

  /// Goes back to the initial state, and keeps the memory.
  void reset();
  /// A copy of what the next call will be fed, named after the inputs and in the order of the feedback.
  Values state() const;
  /// Takes a value for each feedback.
  void set_state(const Values& state);
  template <OnlyValues Tree>
  void set_state(const Tree& state) {
    set_state(Values(detail::leaves_of(state)));
  }

  /// Checks the stream against a C++ signature, by which the result can then be called.
  template <class Signature>
  TypedStream<Signature> as(Location where = Location::current()) const {
    return TypedStream<Signature>(*this, where);
  }

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// How the model runs, and how each piece of state passes to the next call.
  std::string explain() const;

 protected:
  void run_values(std::span<const Value* const> inputs, std::span<Value* const> outputs);

 private:
  class Runner;
  std::unique_ptr<Runner> runner_;
};

/// A stream that is called like a C++ function.
template <class Result, class... Args>
class TypedStream<Result(Args...)> : public Stream {
 public:
  /// `blank` shows how the outputs are arranged.
  TypedStream(Stream stream, Result blank) : Stream(std::move(stream)), blank_(std::move(blank)) {}
  TypedStream(const Stream& stream, Location where)
      : TypedStream(stream, detail::tree_for<Result>(stream.outputs().size(), "outputs", where)) {
    using Arguments = std::tuple<std::remove_cvref_t<Args>...>;
    if constexpr (!detail::census<Arguments>().varies) {
      detail::check_ports(inputs(), detail::static_types(Arguments{}), "input", where);
    }
    detail::check_ports(outputs(), detail::static_types(blank_), "output", where);
  }

  Result operator()(const Args&... args) {
    Result result = blank_;
    into(result, args...);
    return result;
  }

  /// Writes over an earlier result, in its storage where the shapes allow. Arguments may be members of `result`.
  void into(Result& result, const Args&... args) {
    find_leaves(result, results_);
    if (results_.size() != outputs().size()) {
      result = (*this)(args...);
      return;
    }
    const auto arguments = std::tie(args...);
    find_leaves(arguments, arguments_);
    run_values(arguments_, results_);
  }

 private:
  template <class Tree, class Pointer>
  static void find_leaves(Tree& tree, std::vector<Pointer>& leaves) {
    leaves.clear();
    detail::walk(tree, detail::NoPath{}, [&](auto& leaf, detail::NoPath) { leaves.push_back(&leaf); });
  }

  Result blank_;
  /// Kept between calls for their capacity.
  std::vector<const Value*> arguments_;
  std::vector<Value*> results_;
};

namespace detail {

/// From the model's first `outputs` outputs to as many of its first inputs.
CLEW_API std::vector<Feedback> leading_feedback(const Model& model, size_t outputs, const std::vector<Value>& initial);

}  // namespace detail

/// Compiles a function that is written like the body of a Scan: it takes its state first and returns a `ScanReturn`.
/// Each call of the stream is one trip.
template <class State, class Result, class... Args>
TypedStream<Result(Args...)> stream(const TypedModel<ScanReturn<State, Result>(State, Args...)>& model,
                                    const std::type_identity_t<State>& initial, const CompileOptions& options = {}) {
  const auto& [state, outputs] = model.blank_result();
  return {
      Stream(model, detail::leading_feedback(model, detail::count_leaves(state), detail::leaves_of(initial)), options),
      outputs};
}

}  // namespace clew
