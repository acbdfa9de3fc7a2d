// Models that keep state between calls, such as a recurrent cell's or a key/value cache.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "clew/feedback.h"
#include "clew/host_span.h"

namespace clew {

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

  /// Does all compiling and allocating, for calls in which each open size of the inputs is at most its value here.
  /// `samples` is for a model whose code depends on the rank or the values of an input. The state stays as it is, and
  /// copies are prepared too.
  void prepare(const std::map<std::string, int64_t>& largest = {}, const std::map<std::string, Value>& samples = {});
  /// Takes a span for each input and then for each output; a vector, an array or a single number will do too. An output
  /// may be the same memory as an input, and may have room to spare. Gives the number of elements of the first output.
  /// Unless it throws, it never compiles, allocates, locks or makes a system call.
  template <class... Spans>
  size_t process(Spans&&... spans) {
    return process_spans(std::array<detail::HostSpan, sizeof...(Spans)>{std::forward<Spans>(spans)...});
  }
  /// In the last call of `process`.
  Sizes output_shape(size_t output = 0) const;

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
  size_t process_spans(std::span<const detail::HostSpan> spans);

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

/// Compiles a function that is written like the body of a Scan: it takes its state first and returns a `ScanReturn`.
/// Each call of the stream is one trip.
template <class State, class Result, class... Args>
TypedStream<Result(Args...)> stream(const TypedModel<ScanReturn<State, Result>(State, Args...)>& model,
                                    const std::type_identity_t<State>& initial, const CompileOptions& options = {}) {
  return {Stream(model, detail::feedback_of(model, initial), options), model.blank_result().outputs};
}

}  // namespace clew
