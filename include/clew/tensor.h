// Tensor<T>: a typed view of a Value.
#pragma once

#include <span>
#include <vector>

#include "clew/arithmetic.h"
#include "clew/index.h"
#include "clew/literal.h"

namespace clew {

using Shape = std::vector<int64_t>;

/// An element that fills whole bytes, so that host memory can be an array of it.
template <class T>
concept Addressable = Element<T> && !std::is_empty_v<T>;

/// What every tensor can do, whatever its elements.
class CLEW_API AnyTensor : public Value {
 public:
  AnyTensor() = default;

  /// These three answer on the host. For a traced tensor they throw unless the answer is fixed; see `dim`.
  size_t rank(Location where = Location::current()) const;
  Shape shape(Location where = Location::current()) const;
  /// The number of elements.
  int64_t size(Location where = Location::current()) const;

  /// The size of one axis as a tensor of rank 0, which may vary from run to run. Negative axes count from the end.
  Tensor<int64_t> dim(int64_t axis, Location where = Location::current()) const;

  /// The data. Throws if the tensor is traced.
  const Array& array(Location where = Location::current()) const { return datum(where).array(); }

 protected:
  using Value::Value;
  explicit AnyTensor(Array array) : Value(std::move(array)) {}

  /// Throws unless `shape` has `count` elements.
  static Sizes holding(Sizes shape, size_t count, Location where);
  static Array filled(const Shape& shape, const Array& element);
  void claim_shape(const std::vector<Dim>& dims, Location where);
  int64_t position_of(std::span<const int64_t> index, Location where) const;
  void require_one_element(Location where) const;
  bool truth(Location where) const;
  void* writable_data(Location where);
};

/// A tensor of `T` with any rank. It is a value: copies are cheap, and writing to one never changes another.
template <Element T>
class Tensor : public AnyTensor, public detail::Arithmetic<T> {
 public:
  using Element = T;
  using Host = typename ElementTraits<T>::Host;

  /// No tensor yet.
  Tensor() = default;
  /// Rank 0: `Tensor<float> half = 0.5;`
  template <LiteralOf<T> L>
  Tensor(const L& scalar, Location where = Location::current())
      : AnyTensor(detail::make_array(dtype_of<T>, detail::Scalar(scalar), where)) {}
  /// Rank 1 or more: `Tensor<float> m = {{1, 2}, {3, 4}};`
  Tensor(std::initializer_list<detail::Literal<T>> list, Location where = Location::current())
      : AnyTensor(detail::make_array(dtype_of<T>, detail::Literal<T>(list), where)) {}
  /// Rank 1.
  template <std::same_as<T> U>
    requires Addressable<T> && (!std::is_same_v<T, bool>)
  Tensor(const std::vector<U>& values) : Tensor(copy_of({static_cast<int64_t>(values.size())}, values)) {}
  /// These throw unless the elements are of type `T`.
  template <std::same_as<Value> V>
  explicit Tensor(V value, Location where = Location::current()) : AnyTensor(std::move(value), static_type(), where) {}
  template <OneOf<Array, Datum> Data>
  explicit Tensor(Data data, Location where = Location::current()) : Tensor(Value(std::move(data)), where) {}

  /// Row-major values, copied.
  static Tensor copy_of(const Shape& shape, std::span<const T> values, Location where = Location::current())
    requires Addressable<T>
  {
    return Tensor(Array::copy_of(dtype_of<T>, holding(shape, values.size(), where), values.data()));
  }
  static Tensor copy_of(const Shape& shape, std::initializer_list<detail::Literal<T>> values,
                        Location where = Location::current()) {
    return Tensor(Tensor(values, where).array().reshaped(holding(shape, values.size(), where)));
  }
  /// Row-major values, read in place at every use. They must outlive the tensor and its copies.
  static Tensor borrow(const Shape& shape, std::span<const T> values, Location where = Location::current())
    requires Addressable<T>
  {
    return Tensor(Array::borrow(dtype_of<T>, holding(shape, values.size(), where), values.data()));
  }
  template <LiteralOf<T> L>
  static Tensor full(const Shape& shape, const L& value, Location where = Location::current()) {
    return Tensor(filled(shape, detail::make_array(dtype_of<T>, detail::Scalar(value), where)));
  }
  static Tensor zeros(const Shape& shape) { return full(shape, 0); }

  static Type static_type() {
    static const Type type = Type::tensor(dtype_of<T>);
    return type;
  }

  /// This tensor, with a claim about its shape for where inference loses track: a saved output needs a known rank.
  /// Throws if the shape is known to differ. A compiled model does not check the claim.
  [[nodiscard]] Tensor shaped(const std::vector<Dim>& dims, Location where = Location::current()) const {
    Tensor result = *this;
    result.claim_shape(dims, where);
    return result;
  }

  /// `x[-1]`, `x[positions]`, `x[mask]`, `x[{0, slice(1, none, 2), new_axis, ellipsis}]`.
  Tensor operator[](const Index& index) const { return (*this)[std::span(&index, 1)]; }
  Tensor operator[](std::initializer_list<Index> index) const { return (*this)[std::span(index)]; }
  template <size_t N>
  Tensor operator[](std::span<const Index, N> index) const {
    Tensor result;
    detail::read_indexed(*this, index, result);
    return result;
  }
  /// A copy in which `(*this)[index]` is `update`, which broadcasts.
  [[nodiscard]] Tensor with(std::initializer_list<Index> index, const Tensor& update) const {
    Tensor result;
    detail::write_indexed(*this, index, update, result);
    return result;
  }
  [[nodiscard]] Tensor with(const Index& index, const Tensor& update) const { return with({index}, update); }

  /// Assigning to `x[i]` would change only a temporary, so it does not compile: write `x = x.with(i, update)`.
  template <class Other = Tensor>
  Tensor& operator=(const Other& /*update*/) && {
    return detail::refuse_to_change<Other>(), *this;
  }
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  // The rest reads on the host, and throws for a traced tensor.

  /// Row-major, and valid while this tensor is neither changed nor destroyed.
  std::span<const T> values(Location where = Location::current()) const&
    requires Addressable<T>
  {
    return array(where).template as<T>();
  }
  /// A temporary gives a copy, so that `for (float v : f(x).values())` is safe.
  std::vector<T> values(Location where = Location::current()) const&&
    requires Addressable<T>
  {
    const std::span<const T> view = values(where);
    return {view.begin(), view.end()};
  }
  /// Takes a private copy first if the storage is shared. Finish writing before the tensor is next copied or used.
  std::span<T> mutable_values(Location where = Location::current()) &
    requires Addressable<T>
  {
    return {static_cast<T*>(writable_data(where)), static_cast<size_t>(size(where))};
  }
  /// Row-major. Small reals are widened to float, and small integers to a byte.
  std::vector<Host> to_vector(Location where = Location::current()) const {
    const Array& data = array(where);
    std::vector<Host> result;
    result.reserve(static_cast<size_t>(data.size()));
    for (int64_t i = 0; i < data.size(); ++i) result.push_back(read(data, i));
    return result;
  }
  Host at(std::initializer_list<int64_t> index, Location where = Location::current()) const {
    return read(array(where), position_of(index, where));
  }
  /// The element of a tensor that has just one.
  Host item(Location where = Location::current()) const {
    require_one_element(where);
    return read(array(where), 0);
  }
  /// For a host `if` or `while`. A trace cannot follow those: see `If` and `Loop`.
  explicit operator bool() const
    requires std::same_as<T, bool>
  {
    return truth({});
  }

 private:
  static Host read(const Array& data, int64_t position) {
    if constexpr (std::is_same_v<Host, T>) {
      return data.as<T>()[static_cast<size_t>(position)];
    } else {
      return static_cast<Host>(data.real_at(position));
    }
  }
};

}  // namespace clew
