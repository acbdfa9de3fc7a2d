// Interned scalar expressions: the sizes, indices and element values of the kernel IR.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "clew/dtype.h"

namespace clew::native {

struct Buffer;
struct ExprNode;
struct Stage;

enum class Op : uint8_t {
  // Leaves. A symbol is set by a statement, an axis is a loop's counter, and the lane makes an expression a vector.
  constant,
  symbol,
  axis,
  lane,
  // An element of a stage by its indices; once scheduled, of a buffer by its position and an optional mask. With a
  // wider type than the stage's, it is the word that starts there, and the position counts words.
  read,
  load,
  // Index arithmetic, in a normal form: a weighted sum of products. It is exact, and its values fit in int64.
  sum,
  product,
  quotient,
  // Arithmetic on data. Integers wrap, and NaN passes through min and max.
  add,
  sub,
  mul,
  div,
  rem,
  min,
  max,
  neg,
  abs,
  fma,
  // A number plus the products of the fields of two words.
  dot,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  shift_left,
  shift_right,
  equal,
  less,
  less_equal,
  select,
  // One of several values, by an index. The scheduler unrolls the axis that picks, so that only that value is left.
  pick,
  cast,
  bit_cast,
  sqrt,
  floor,
  ceil,
  round,
  // A function of the C maths library, by its name for doubles.
  call,
  // Folds its first argument over the axes that follow it, or over the lanes.
  reduce,
  reduce_lanes,
};

/// The fields of the two words of `Op::dot`. The words are int32 unless stated.
enum class Dot : uint8_t {
  /// Four unsigned bytes, by four signed ones.
  mixed_bytes,
  /// The same where no signed byte is beyond ±64, so that two products add up within 16 bits.
  small_bytes,
  signed_bytes,
  /// Two int16, by two more, or by the two signed bytes of an int16.
  shorts,
  /// Two bfloat16 by two more, whose products are added to a float.
  bfloats,
};

/// A handle whose `==` is structural equality.
class Expr {
 public:
  Expr() = default;
  explicit Expr(const ExprNode* node) : node_(node) {}
  /// An int64 constant.
  template <std::integral Integer>
  Expr(Integer value) : Expr(index(static_cast<int64_t>(value))) {}

  const ExprNode* operator->() const { return node_; }
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Expr&) const = default;

  /// The value of an integer or bool constant.
  std::optional<int64_t> integer() const;
  /// The value of a float or double constant.
  std::optional<double> real() const;
  bool is(int64_t value) const { return integer() == value; }
  bool uses(Expr axis) const;

 private:
  static Expr index(int64_t value);
  const ExprNode* node_ = nullptr;
};

}  // namespace clew::native

template <>
struct std::hash<clew::native::Expr> {
  size_t operator()(clew::native::Expr e) const noexcept { return std::hash<const void*>{}(e.operator->()); }
};

namespace clew::native {

using Exprs = std::vector<Expr>;
using Indices = std::span<const Expr>;

/// The ends of int64 stand for infinity.
struct Interval {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  bool is_finite() const { return low != Interval().low && high != Interval().high; }
};

/// No tensor has more elements or bytes than this.
constexpr int64_t kMaxSize = int64_t{1} << 48;

struct ExprNode {
  using List = boost::container::small_vector<Expr, 3>;

  Op op{};
  DType type{};
  /// A constant's bits, a sum's constant term, a reduction's operator, a dot's kind, or a variable's serial number.
  int64_t value = 0;
  /// The stage, buffer or function name.
  const void* target = nullptr;
  List args;
  /// A sum's factor for each argument.
  boost::container::small_vector<int64_t, 3> weights;

  // The rest is derived, or describes a variable, and takes no part in equality.
  uint32_t id = 0;
  int lanes = 1;
  /// Whether no element of any tensor has a say in the value.
  bool is_size = true;
  bool has_reads = false;
  bool has_reduce = false;
  /// How deep the quotients in it nest.
  int divisions = 0;
  /// Of an int64.
  Interval bounds;
  /// The axes that occur free, by id.
  List axes;
  /// An axis or the lane runs from 0 up to this.
  Expr extent;
  /// What the scheduler takes a symbol to be.
  int64_t guess = 0;

  Stage& stage() const { return *const_cast<Stage*>(static_cast<const Stage*>(target)); }
  Buffer& buffer() const { return *const_cast<Buffer*>(static_cast<const Buffer*>(target)); }
  const char* function() const { return static_cast<const char*>(target); }
  Op combiner() const { return static_cast<Op>(value); }
  Dot dot() const { return static_cast<Dot>(value); }
  Indices operands() const { return {args.data(), args.size()}; }
  Indices reduced_axes() const { return operands().subspan(1); }
};

/// Owns the expressions that its thread makes while it lives.
class ExprPool {
 public:
  ExprPool();
  ExprPool(const ExprPool&) = delete;
  ExprPool& operator=(const ExprPool&) = delete;
  ~ExprPool();

  /// The one node equal to this, with no simplification.
  static Expr intern(ExprNode node);
  /// A variable unlike any other.
  static Expr fresh(ExprNode node);
  /// An int64 constant.
  static Expr integer(int64_t value);

 private:
  struct Nodes;
  std::unique_ptr<Nodes> nodes_;
  ExprPool* outer_;
};

/// An integer wraps to the type. For float16 and bfloat16, `from_bits` is the only way to make a constant.
Expr constant(DType type, int64_t value);
Expr real_constant(DType type, double value);
Expr from_bits(DType type, const void* element);
void to_bits(Expr constant, void* element);
inline Expr boolean(bool value) { return constant(DType::boolean, value ? 1 : 0); }

/// A symbol that holds data, or a size that is at least `at_least`.
Expr new_symbol(DType type, Interval bounds = {});
Expr new_size(int64_t at_least = 0, int64_t guess = 128, int64_t at_most = kMaxSize);
/// The constant 0 if the extent is 1.
Expr new_axis(Expr extent);
Exprs new_axes(Indices extents);
Exprs extents_of(Indices axes);
Expr lane(int lanes);

}  // namespace clew::native
