// Compiled models, and how they are called.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

#include "clew/host_span.h"
#include "clew/model.h"

namespace clew {

/// A snapshot of a model, ready to run. It may be called from many threads at once, and copies share the code. Only
/// `process` is for one thread at a time, and a copy has memory of its own for that.
class CLEW_API Executable {
 public:
  Executable(const Model& model, const CompileOptions& options);
  Executable(const Executable& other);
  Executable(Executable&& other) noexcept;
  Executable& operator=(Executable other) noexcept;
  ~Executable();

  /// One entry for each input and output. An empty input takes its default. An output that already holds an array of
  /// the right type and shape, and shares it with nobody, may be written in place.
  void run(std::span<const Datum> inputs, std::span<Datum> outputs) const;

  /// Give every input, or just those without a default.
  template <class... Args>
  Values operator()(const Args&... args) const {
    return call(detail::leaves_of(std::tie(args...)));
  }
  Values call(const std::vector<Value>& inputs) const;
  Values call_named(const std::map<std::string, Value>& inputs) const;

  /// Does all compiling and allocating, for calls in which each open size of the inputs is at most its value here.
  /// `samples` is for a model whose code depends on the rank or the values of an input.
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

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// How the model runs, for people: kernels, what fused, and what fell back and why.
  std::string explain() const;
  /// The nodes that the native back end hands to ONNX Runtime.
  int fallback_nodes() const;

 protected:
  /// As `run`, for values. The outputs' old storage is offered for reuse.
  void run_values(std::span<const Value* const> inputs, std::span<Value* const> outputs) const;

 private:
  size_t process_spans(std::span<const detail::HostSpan> spans);

  struct State;
  struct Prepared;
  std::shared_ptr<const State> state_;
  std::unique_ptr<Prepared> prepared_;
};

namespace detail {

/// The addresses of a tree's leaves, on the stack if their number is fixed.
template <class Pointer, class Tree>
auto leaf_addresses(Tree& tree) {
  constexpr Census leaves = census<std::remove_const_t<Tree>>();
  std::conditional_t<leaves.varies, std::vector<Pointer>, std::array<Pointer, leaves.fixed_leaves>> addresses{};
  if constexpr (leaves.varies) addresses.resize(count_leaves(tree));
  Pointer* next = addresses.data();
  walk(tree, NoPath{}, [&](auto& leaf, NoPath) { *next++ = &leaf; });
  return addresses;
}

}  // namespace detail

template <class Signature>
class Compiled;

/// An executable that is called like the C++ function it was traced from.
template <class Result, class... Args>
class Compiled<Result(Args...)> : public Executable {
 public:
  Compiled(const TypedModel<Result(Args...)>& model, const CompileOptions& options)
      : Executable(model, options), blank_(model.blank_result()) {}

  Result operator()(const Args&... args) const {
    Result result = blank();
    into(result, args...);
    return result;
  }

  /// Writes over an earlier result, in its storage where the shapes allow. Arguments may be members of `result`.
  void into(Result& result, const Args&... args) const {
    const auto arguments = std::tie(args...);
    if constexpr (detail::census<Result>().varies) {
      if (detail::count_leaves(result) != outputs().size()) {
        result = (*this)(args...);
        return;
      }
    }
    run_values(detail::leaf_addresses<const Value*>(arguments), detail::leaf_addresses<Value*>(result));
  }

 private:
  Result blank() const {
    if constexpr (detail::census<Result>().varies) {
      return blank_;
    } else {
      return Result{};
    }
  }
  Result blank_;
};

inline Executable compile(const Model& model, const CompileOptions& options = {}) { return {model, options}; }

template <class Signature>
Compiled<Signature> compile(const TypedModel<Signature>& model, const CompileOptions& options = {}) {
  return {model, options};
}

}  // namespace clew
