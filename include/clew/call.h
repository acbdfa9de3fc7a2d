// Calling an operator: what the generated functions in `op::` are made of, and a call by name.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clew/attribute.h"
#include "clew/containers.h"

namespace clew {

namespace detail {

/// An operator's input, which refers to the caller's value or owns one made from host data.
class CLEW_API Argument {
 public:
  Argument() = default;
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;
  ~Argument();

  /// Null if the input is left out.
  const Value* get() const { return value_; }

 protected:
  explicit Argument(const Value& value) : value_(&value) {}
  Argument(DType dtype, const Scalar& scalar, Location where);
  /// Each entry is a scalar, or a tensor of rank 0 or 1.
  Argument(DType dtype, std::span<const Term> entries);
  explicit Argument(Array array);

 private:
  std::optional<Value> owned_;
  const Value* value_ = nullptr;
};

template <class T>
struct ListEntry : Term {
  template <LiteralOf<T> L>
  ListEntry(const L& literal, Location where = Location::current()) : Term(literal, where) {}
  ListEntry(const Tensor<T>& tensor, Location where = Location::current()) : Term(tensor, where) {}
};

/// An input of element `T`, or of any of `Others`. Host data becomes a tensor of `T`.
template <bool IsOptional, class T, class... Others>
class Operand : public Argument {
 public:
  Operand()
    requires IsOptional
  = default;
  Operand(None /*none*/)
    requires IsOptional
  {}
  template <class U>
    requires OneOf<typename ElementTraits<U>::Compute, T, Others...>
  Operand(const Tensor<U>& tensor) : Argument(tensor) {}
  template <LiteralOf<T> L>
  Operand(const L& scalar, Location where = Location::current()) : Argument(dtype_of<T>, Scalar(scalar), where) {}
  Operand(std::initializer_list<ListEntry<T>> list)
      : Argument(dtype_of<T>, std::vector<Term>(list.begin(), list.end())) {}
  template <std::same_as<T> U>
  Operand(const std::vector<U>& list) : Argument(Tensor<T>(list).array()) {}
};

/// Blocks positional initialisation of attributes, so that `{0}` can only be an input.
class ByNameOnly {
 public:
  ByNameOnly() = default;
};

struct Operator {
  std::string_view domain, name;
  /// 0 for the newest.
  int version = 0;
  /// Outputs past these are optional.
  size_t required_outputs = 1;
};

/// Where an output goes, and the type that the caller has declared for it, if any.
struct Output {
  Value* value;
  Type type;

  Output(Value& value, Type type = {}) : value(&value), type(type) {}
  template <TypedValue V>
  Output(V& value) : value(&value), type(V::static_type()) {}
};

/// A braced list or a vector, as an argument.
template <class T>
struct List : std::span<const T> {
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
  List(const std::vector<T>& items) : std::span<const T>(items) {}
};

/// Runs the operator, or records it if this thread is tracing. A null input is left out.
CLEW_API void apply(const Operator& op, List<const Value*> inputs, std::vector<Attribute> attributes,
                    List<Output> outputs, Location where);

/// For an optional input whose type is deduced, and which is therefore a plain value.
inline const Value* if_given(const Value& value) { return value.has_value() ? &value : nullptr; }

/// The inputs of an operator whose last is variadic.
template <class Range>
std::vector<const Value*> with_list(std::initializer_list<const Value*> leading, const Range& list) {
  std::vector<const Value*> inputs(leading);
  for (const Value& value : list) inputs.push_back(&value);
  return inputs;
}

/// The attributes, with one more that names an element type unless that is `implied`.
CLEW_API std::vector<Attribute> with_element(std::vector<Attribute> attributes, const char* name, DType element,
                                             DType implied);

/// `Chosen`, unless the caller left it to its default.
template <class Chosen, class Otherwise>
using ChosenOr = std::conditional_t<std::is_void_v<Chosen>, Otherwise, Chosen>;

template <class Chosen>
constexpr DType dtype_or(DType otherwise) {
  if constexpr (std::is_void_v<Chosen>) {
    return otherwise;
  } else {
    return dtype_of<Chosen>;
  }
}

template <class V>
struct Unwrap {
  using Type = V;
};
template <class V>
struct Unwrap<Optional<V>> {
  using Type = V;
};

}  // namespace detail

/// An operator's input: a tensor, a literal, or a braced list or vector such as `{2, -1}` or `{x.dim(0), -1}`.
template <class T, class... Others>
using In = std::type_identity_t<detail::Operand<false, T, Others...>>;
/// The same, or `none` or `{}` to leave the input out.
template <class T, class... Others>
using OptionalIn = std::type_identity_t<detail::Operand<true, T, Others...>>;

/// `Parameter` itself. g++ 12 lets `{.name = 1}` convert to an input too, but prefers attributes to an input whose type
/// depends on a template parameter.
template <class Parameter, class T>
using Dependent = std::conditional_t<true, Parameter, T>;

/// An attribute that the schema requires: leaving it out does not compile.
template <class T>
struct Required {
  T value;
  Required() = delete;
  template <std::convertible_to<T> U>
  Required(U&& value) : value(std::forward<U>(value)) {}
  template <class List = T>
  Required(std::initializer_list<typename List::value_type> items) : value(items) {}
};

/// An attribute that holds a tensor, which must be concrete.
struct TensorAttribute {
  Array array;
  TensorAttribute() = default;
  TensorAttribute(const AnyTensor& tensor, Location where = Location::current())
      : array(tensor.array(where).snapshot()) {}
};

struct CallOptions {
  std::vector<Attribute> attributes;
  /// Empty for `ai.onnx`.
  std::string domain;
  /// The opset whose meaning of the operator is wanted; 0 for the newest.
  int version = 0;
  /// One for each output. A type may be left unknown, as `{}`, if the operator is a standard one.
  std::vector<Type> outputs = {Type()};
};

/// Calls any operator by name, with every check at run time. An input without a value is left out.
CLEW_API Values call_operator(const std::string& name, const std::vector<Value>& inputs,
                              const CallOptions& options = {}, Location where = Location::current());

}  // namespace clew
