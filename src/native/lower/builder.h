// Writes stages, checks and symbols into a program. Operators are lowered in terms of this and nothing else.
#pragma once

#include <stdexcept>
#include <unordered_map>

#include "native/kernel/arithmetic.h"
#include "native/kernel/program.h"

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
  Type host_type;
  /// Set for a sequence or optional that is made of other stages.
  const Container* container = nullptr;
  /// For float16 or bfloat16: the floats that this was rounded from, which operators read instead.
  Stage* unrounded = nullptr;
  /// Whether statements set the elements one by one, in a buffer that holds nothing else.
  bool is_table = false;

 private:
  Stage* stage_ = nullptr;
};
using Lazies = std::vector<Lazy>;

/// Thrown for a node that the native back end cannot run, with the reason.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Thrown when lowering depends on the inputs of a call, and there has been no call yet.
struct NeedsCall : std::exception {};

/// Thrown instead of an `Error` that may only follow from a guess which no call has borne out.
struct WrongGuess : std::exception {};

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
  /// How much may be taken for granted, and be checked when the code runs.
  enum class Speculation : uint8_t { before_any_call, from_a_call, only_what_the_call_shows, only_what_is_needed };

  Builder(Program& program, Speculation speculation, bool guesses);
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
  /// The elements of a small tensor, such as a shape.
  Exprs elements(Lazy tensor);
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
  /// Whether the code may rely on the condition. If it turns out false, the model is compiled again without it.
  bool assume(Expr condition);
  /// As `assume`, but only if the call at hand shows it to be true.
  bool assume_if_seen(Expr condition) { return sample_of(condition) && assume(condition); }
  /// How many assumptions so far were not shown by a call.
  int guesses() const { return guesses_; }
  /// Whether an earlier check has settled the condition.
  bool holds(Expr condition) const;
  /// The value in the call at hand, on which the code then relies; or the expression itself, if there is none.
  Expr specialise(Expr value);
  /// As `specialise`, for a value without which the node cannot be lowered.
  int64_t known(Expr value, std::string_view what);
  /// Tells the builder what an input holds in the call at hand.
  void set_sample(Lazy input, const Array& array);

  // Structure
  void emit(Statement statement);
  /// A block that runs conditionally. Statements go into it during `within`, and its facts end there.
  struct Scope {
    Block block;
    int id = -1;
  };
  void within(Scope& scope, const std::function<void()>& build);
  /// Runs `build`, and takes back what it emitted if it throws.
  void atomically(const std::function<void()>& build);
  int scope() const { return scope_; }
  /// What new stages and messages are attributed to. Gives the one before.
  int set_origin(int origin) { return std::exchange(origin_, origin); }

 private:
  Stage& add_stage(DType type, const Exprs& shape);
  Lazy define(DType type, const Exprs& shape, std::vector<Piece> pieces);
  Exprs try_elements(const Stage& stage);
  Expr name(Expr size);
  Expr assign_fresh(Expr symbol, Expr value);
  Expr sample_of(Expr value) const;
  Expr build_in(Expr value);
  void check(Expr condition, Failure failure, Exprs details);
  void forget_facts_after(size_t count);

  Program& program_;
  Speculation speculation_;
  bool may_guess_;
  Block* block_;
  int guesses_ = 0, scope_ = 0, scopes_ = 0, origin_ = -1;
  std::vector<std::shared_ptr<const Container>> containers_;
  std::unordered_set<Expr> facts_;
  /// The symbols that stand for sizes, so that equal sizes stay equal.
  std::unordered_map<Expr, Expr> names_;
  /// The keys of both, as they were learnt.
  Exprs fact_order_;
  std::unordered_map<Expr, Expr> symbol_samples_;
  std::unordered_map<const Stage*, Array> input_samples_;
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
