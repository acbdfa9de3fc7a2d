// Writes stages, checks and symbols into a program. Operators are lowered in terms of this and nothing else.
#pragma once

#include <unordered_map>

#include "native/kernel/arithmetic.h"
#include "native/lower/guesses.h"

namespace clew::native {

struct Container;

/// A value during lowering: a stage, and what only lowering knows of it. Calling it gives the expression for one
/// element.
class Lazy {
 public:
  Lazy() = default;
  Lazy(Stage& stage) : stage_(&stage) {}

  explicit operator bool() const { return stage_ != nullptr; }
  bool operator==(const Lazy& other) const { return stage_ == other.stage_; }
  Stage& stage() const { return *stage_; }
  DType type() const { return stage_->type; }
  const Exprs& shape() const { return stage_->shape; }
  Expr dim(size_t axis) const { return stage_->shape[axis]; }
  size_t rank() const { return stage_->shape.size(); }
  Expr size() const { return product_of(shape()); }
  Expr operator()(Indices indices) const;
  Expr operator()(std::initializer_list<Expr> indices) const { return (*this)(Indices(indices)); }
  /// Whether this is no tensor that generated code can read, as with a string or a sequence.
  bool is_opaque() const { return type() == DType::undefined; }
  /// The elements, if this is a weight.
  const Array& literal() const { return stage_->literal; }

  /// What is known of the type of an opaque value.
  const Type* host_type = nullptr;
  /// Set for a sequence or optional that is made of other stages.
  const Container* container = nullptr;
  /// For float16 or bfloat16: the floats that this was rounded from, which operators read instead.
  Stage* unrounded = nullptr;
  /// Whether statements or the arms of a branch set the elements, in a buffer that holds nothing else.
  bool is_table = false;

 private:
  Stage* stage_ = nullptr;
};
using Lazies = std::vector<Lazy>;

/// Why a node has no native code. What was emitted for it stays: checks that hold anyway, and stages that nothing
/// reads.
struct Refusal {
  std::string reason;
  /// Whether the inputs of a call may remove the reason.
  bool lacks_a_value = false;
};
/// For a value that `Builder::known` does not give.
Refusal unknown(std::string_view what);

/// The values of a node or a graph, or else why there are none.
struct Results : Lazies {
  Results(Lazy one) : Lazies{one} {}
  Results(Lazies several) : Lazies(std::move(several)) {}
  Results(Refusal why) : refusal(std::move(why)) {}

  std::optional<Refusal> refusal;
};

/// Whether generated code can hold elements of this type.
bool is_native(DType type);

/// Why only the host can read a value of this type, as the rest of a sentence.
std::string why_opaque(Type type);

class Builder {
 public:
  using Formula = std::function<Expr(Indices)>;
  /// Part of a tensor; the formula's indices count from `offset`.
  struct Part {
    Exprs offset, shape;
    Formula formula;
  };

  Builder(Program& program, Guessing guessing);
  Program& program() const { return program_; }

  // Tensors
  Lazy map(const Exprs& shape, const Formula& formula);
  Lazy join(DType type, const Exprs& shape, const std::vector<Part>& parts);
  Lazy constant(const Array& array);
  Lazy from_elements(DType type, const Exprs& shape, Exprs elements);
  Lazy scalar(Expr value) { return from_elements(value->type, {}, {value}); }
  /// Elements that a buffer holds already, with `outermost` as the slowest axis.
  Lazy stored_in(Buffer& buffer, const Exprs& shape, size_t outermost = 0);
  /// Memory for a tensor, with nothing in it yet.
  Lazy reserve(DType type, const Exprs& shape);
  /// A value that the host holds, from the start if there is an `initial` one.
  Lazy opaque(Type type, Array initial = {});
  Lazy make_container(Container container);
  /// Makes a tensor lie in `buffer`, by having it computed there if that is still possible. Gives the stored stage.
  Lazy deliver(Lazy value, Buffer& buffer, size_t outermost = 0);
  /// As `deliver`, for a buffer that will be written over while the tensor itself is still wanted.
  Lazy copy_to(Lazy value, Buffer& buffer, size_t outermost = 0);
  /// Writes a tensor as one row of a buffer, and keeps the rows before it.
  void store_row(Lazy value, Buffer& buffer, Expr row);

  // Scalars
  /// A symbol for the value, unless it is plain enough to repeat.
  Expr bind(Expr value);
  /// The elements of a small tensor, such as a shape. None if their number is not `known`.
  std::optional<Exprs> elements(Lazy tensor);
  /// The element of a tensor that must have just one.
  Expr only_element(Lazy tensor, std::string_view what);
  /// Checks values that are to be the sizes of a tensor.
  Exprs as_shape(Exprs values);
  /// Binds a size that is known to be in range, unless it is a short formula of other sizes.
  Expr as_size(Expr value);
  /// Binds a size only if its formula is long.
  Expr shortened(Expr size);
  /// Where parts of these lengths start when laid end to end, and then where the last one ends.
  Exprs offsets_of(Indices lengths);

  // Facts
  /// Makes the call fail unless the condition holds. Each "{}" in the message stands for a detail.
  void require(Expr condition, std::string_view message, const Exprs& details = {});
  /// Makes the call fail with exactly this text.
  void fail_if_reached(std::string text);
  /// Whether an earlier check has settled the condition.
  bool holds(Expr condition) const;

  // Guesses. Each is named by its node and `what`. They are about sizes and axes; a condition on data is a branch.
  /// Whether the code may rely on the condition. It never may if that takes a kernel to check, or if the call at hand
  /// shows it to be false.
  bool assume(Expr condition, std::string_view what);
  /// As `assume`, but only if the call at hand shows it to be true.
  bool assume_if_seen(Expr condition, std::string_view what) {
    return givens_.sample_of(condition) && assume(condition, what);
  }
  /// As `assume`, for lengths that may be sums or minima over an input, such as those of the rows of a mask.
  bool assume_of_lengths(Expr condition, std::string_view what) {
    return assume(guessing_.folds_inputs ? givens_.traced_to_inputs(condition) : condition, what);
  }
  /// The value in the call at hand, on which the code then relies; none if the call does not show it.
  std::optional<int64_t> known(Expr value, std::string_view what);
  /// As `known`, for a size that only makes the code faster. Otherwise gives the expression itself.
  Expr specialise(Expr size, std::string_view what);
  /// Whether something was assumed that no call showed.
  bool has_guessed_blindly() const { return has_guessed_blindly_; }
  Givens& givens() { return givens_; }

  // Structure
  void emit(Statement statement);
  /// A block that runs conditionally. Statements go into it during `within`, and its facts end there.
  struct Scope {
    Block block;
    int id = -1;
  };
  void within(Scope& scope, const std::function<void()>& build);
  int scope() const { return scope_; }
  /// What new stages and messages are attributed to. Gives the one before.
  int set_origin(int origin) { return std::exchange(origin_, origin); }

 private:
  Stage& add_stage(DType type, const Exprs& shape);
  Lazy define(DType type, const Exprs& shape, std::vector<Piece> pieces);
  Exprs try_elements(const Stage& stage);
  Expr name(Expr size);
  Expr assign_fresh(Expr symbol, Expr value);
  void check(Expr condition, Failure failure, Exprs details);

  Program& program_;
  Guessing guessing_;
  Givens givens_;
  Block* block_;
  bool has_guessed_blindly_ = false;
  int scope_ = 0, scopes_ = 0, origin_ = -1;
  /// What each `Lazy` points to, so that it stays cheap to copy.
  std::deque<Type> host_types_;
  std::vector<std::shared_ptr<const Container>> containers_;
  std::unordered_set<Expr> facts_;
  /// The symbols that stand for sizes, so that equal sizes stay equal.
  std::unordered_map<Expr, Expr> names_;
  /// The keys of both, as they were learnt.
  Exprs fact_order_;
};

/// Folds a formula over a box of indices.
Expr fold(Op combiner, DType type, const Exprs& extents, const Builder::Formula& formula);

/// "[{}, {}]" for a rank of 2: the place of a shape in a message.
std::string shape_slots(size_t rank);

/// The lists, one after the other.
Exprs concat(Indices a, Indices b, Indices c = {});
/// `list` with one entry changed.
Exprs with(Indices list, size_t position, Expr value);

}  // namespace clew::native
