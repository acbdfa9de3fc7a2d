#include "native/lower/builder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/scope/scope_exit.hpp>

#include "native/kernel/bounds.h"
#include "native/kernel/narrow.h"
#include "native/kernel/rewrite.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Tensors up to this size are followed element by element where that costs nothing. It fits the pads of rank 8.
constexpr int64_t kMaxElements = 16;
/// Integer tensors up to this size are kept in scalars even if they depend on data; folds up to it are written out.
constexpr int64_t kTiny = 4;
/// A longer size gets a name, or a chain of nodes would make each size as long as all those before it.
constexpr int kMaxSizeNodes = 32;

bool is_constant(Expr e) { return e->op == Op::constant; }

/// What a formula of one size is once that is large, if it is then always the same few, as in `x[-1:]`. Else empty.
Expr usual_value(Expr size) {
  if (!size->is_size || !size->axes.empty() || (size->op != Op::min && size->op != Op::max)) return {};
  const Exprs symbols = collect(size, Op::symbol);
  if (symbols.size() != 1) return {};
  const auto at = [&](int64_t large) {
    return Rewriter([&](Expr e, Rewriter& /*self*/) { return e == symbols[0] ? Expr(large) : Expr(); })(size);
  };
  const Expr few = at(1 << 20);
  return few.integer() > 0 && few.integer() <= kTiny && few == at((1 << 21) + 12345) ? few : Expr();
}

std::vector<Piece> one_piece_each(const Exprs& shape, const Exprs& elements) {
  std::vector<Piece> pieces;
  pieces.reserve(elements.size());
  for (const Expr element : elements)
    pieces.push_back({unravel(pieces.size(), shape), Exprs(shape.size(), 0), element});
  return pieces;
}

}  // namespace

Expr Lazy::operator()(Indices indices) const {
  ensure(indices.size() == rank(), "a read has one index for each axis");
  Exprs at(indices.begin(), indices.end());
  for (size_t i = 0; i < at.size(); ++i) {
    if (dim(i).is(1)) at[i] = 0;
  }
  return read(*stage_, at);
}

bool is_native(DType type) {
  using enum DType;
  return type == boolean || (is_integer(type) && bits_of(type) >= 8) || type == float16 || type == bfloat16 ||
         type == float32 || type == float64 || is_narrow(type);
}

Refusal unknown(std::string_view what) {
  return {fmt::format("{} cannot be known until the model has run", what), true};
}

Builder::Builder(Program& program, Guessing guessing)
    : program_(program), guessing_(guessing), givens_(program), block_(&program.body) {}

Stage& Builder::add_stage(DType type, const Exprs& shape) {
  double least = 1;
  for (const Expr size : shape) least *= static_cast<double>(std::max<int64_t>(size->bounds.low, 0));
  if (least > kMaxSize) fail("a tensor of {:.3g} elements is too large for any memory", least);
  Stage& stage = program_.add_stage({.type = type, .shape = shape, .scope = scope_});
  if (origin_ >= 0) stage.origins = {origin_};
  // Only code that never runs reads an empty tensor.
  if (std::ranges::any_of(shape, [](Expr size) { return size.is(0); })) stage.elements = {native::constant(type, 0)};
  return stage;
}

Lazy Builder::map(const Exprs& shape, const Formula& formula) {
  Piece piece{.offset = Exprs(shape.size(), 0), .axes = new_axes(shape)};
  piece.value = formula(piece.axes);
  const DType type = piece.value->type;
  return define(type, shape, {std::move(piece)});
}

Lazy Builder::join(DType type, const Exprs& shape, const std::vector<Part>& parts) {
  std::vector<Piece> pieces;
  for (const Part& part : parts) {
    if (product_of(part.shape).is(0)) continue;
    const Exprs axes = new_axes(part.shape);
    pieces.push_back({part.offset, axes, part.formula(axes)});
  }
  return define(type, shape, std::move(pieces));
}

Lazy Builder::define(DType type, const Exprs& shape, std::vector<Piece> pieces) {
  Stage& stage = add_stage(type, shape);
  if (stage.elements.empty()) {
    stage.pieces = std::move(pieces);
    stage.is_constant = stage.is_same_in_every_call();
    if (Exprs elements = try_elements(stage); !elements.empty()) return from_elements(type, shape, std::move(elements));
    if (stage.pieces.size() == 1 && is_constant(stage.pieces[0].value)) stage.elements = {stage.pieces[0].value};
  }
  emit(Compute{&stage});
  return stage;
}

Exprs Builder::try_elements(const Stage& stage) {
  const int64_t size = product_of(stage.shape).integer().value_or(kMaxElements + 1);
  if (size > kMaxElements) return {};
  const bool is_index = !is_real(stage.type);
  Exprs elements(size);
  for (const Piece& piece : stage.pieces) {
    const Exprs extents = extents_of(piece.axes);
    const auto count = product_of(extents).integer();
    const auto first = dot(piece.offset, dense_strides(stage.shape)).integer();
    if (piece.value->has_reduce || !count || !first) return {};
    for (int64_t i = 0; i < *count; ++i) {
      const Exprs at = unravel(i, extents);
      const Expr value = substitution(piece.axes, at)(piece.value);
      if (is_index ? value->has_reads && size > kTiny : !value->is_size) return {};
      elements[*first + dot(at, dense_strides(stage.shape))->value] = value;
    }
  }
  return elements;
}

Lazy Builder::from_elements(DType type, const Exprs& shape, Exprs elements) {
  if (std::ranges::all_of(elements, is_constant)) {
    std::vector<int64_t> sizes;
    for (const Expr size : shape) sizes.push_back(size->value);
    Array array = Array::allocate(type, sizes);
    auto* data = static_cast<std::byte*>(array.mutable_data());
    for (size_t i = 0; i < elements.size(); ++i) to_bits(elements[i], data + i * (bits_of(type) / 8));
    return constant(array);
  }
  Stage& stage = add_stage(type, shape);
  for (Expr& element : elements) element = bind(element);
  stage.pieces = one_piece_each(shape, elements);
  stage.elements = std::move(elements);
  emit(Compute{&stage});
  return stage;
}

Lazy Builder::constant(const Array& array) {
  Stage& stage = add_stage(array.dtype(), Exprs(array.shape().begin(), array.shape().end()));
  stage.is_constant = true;
  stage.literal = array;
  program_.storage[&stage] = {&program_.add_constant(array), dense_strides(stage.shape)};
  return stage;
}

Lazy Builder::stored_in(Buffer& buffer, const Exprs& shape, size_t outermost) {
  Stage& stage = add_stage(buffer.type, shape);
  program_.storage[&stage] = {&buffer, strides_with_outermost(shape, outermost)};
  const auto size = product_of(shape).integer();
  if (!is_real(buffer.type) && size && *size > 0 && *size <= kTiny) stage.elements = elements(stage).value_or(Exprs());
  return stage;
}

Lazy Builder::reserve(DType type, const Exprs& shape) {
  Stage& stage = add_stage(type, shape);
  emit(Compute{&stage});
  return deliver(stage, program_.add_buffer(type));
}

std::string why_opaque(Type type) {
  if (!type) return "comes from an operator whose types are not known";
  if (type.is_tensor() && is_native(type.dtype())) return "has a rank that is known only once the model has run";
  return "is a " + type.str();
}

Lazy Builder::opaque(Type type, Array initial) {
  Lazy x = program_.add_stage({});
  x.host_type = &host_types_.emplace_back(type);
  const place::Held held{program_.handles++, type, std::move(initial)};
  program_.storage[&x.stage()] = {&program_.add_buffer(DType::undefined, held)};
  return x;
}

Lazy Builder::deliver(Lazy value, Buffer& buffer, size_t outermost) {
  Stage& stage = value.stage();
  if (program_.buffer_of(stage) || stage.scope != scope_ || stage.is_constant) return copy_to(value, buffer, outermost);
  program_.storage[&stage] = {&buffer, strides_with_outermost(stage.shape, outermost)};
  return stage;
}

Lazy Builder::copy_to(Lazy value, Buffer& buffer, size_t outermost) {
  Stage& stage = add_stage(value.type(), value.shape());
  if (value.size().is(std::ssize(value.stage().elements))) {
    stage.pieces = one_piece_each(value.shape(), value.stage().elements);
  } else if (!value.size().is(0)) {
    const Exprs axes = new_axes(value.shape());
    stage.pieces.push_back({Exprs(value.rank(), 0), axes, value(axes)});
  }
  emit(Compute{&stage});
  return deliver(stage, buffer, outermost);
}

void Builder::store_row(Lazy value, Buffer& buffer, Expr row) {
  Stage& stage = add_stage(value.type(), concat(Exprs{row + 1}, value.shape()));
  const Exprs axes = new_axes(value.shape());
  if (!value.size().is(0))
    stage.pieces = {{with(Exprs(value.rank() + 1, 0), 0, row), concat(Exprs{0}, axes), value(axes)}};
  emit(Compute{&stage});
  deliver(stage, buffer);
  program_.storage[&stage].keeps_contents = true;
}

Expr Builder::assign_fresh(Expr symbol, Expr value) {
  givens_.define(symbol, value);
  emit(Assign{symbol, value});
  return symbol;
}

Expr Builder::bind(Expr value) {
  if (value->is_size || value->op == Op::symbol) return value;
  return assign_fresh(new_symbol(value->type, value->bounds), value);
}

Expr Builder::name(Expr size) {
  if (const auto known = names_.find(size); known != names_.end()) return known->second;
  const auto guess = static_cast<int64_t>(estimate(size));
  const Expr symbol = assign_fresh(new_size(std::max<int64_t>(size->bounds.low, 0), guess, size->bounds.high), size);
  if (size->is_size) {
    names_.emplace(size, symbol);
    fact_order_.push_back(size);
  }
  return symbol;
}

Expr Builder::as_size(Expr value) {
  if (const Expr few = usual_value(value); few && assume(equal(value, few), "an axis is long enough for its slice"))
    return few;
  return value->is_size && value->bounds.low >= 0 ? shortened(value) : name(value);
}

Expr Builder::shortened(Expr size) { return is_longer_than(size, kMaxSizeNodes) ? name(size) : size; }

Exprs Builder::offsets_of(Indices lengths) {
  Exprs offsets{0};
  for (const Expr length : lengths) {
    // With a name for each offset, the kernels of many parts are alike and are compiled once.
    const Expr end = offsets.back() + length;
    offsets.push_back(terms_of(end).size() > 1 && lengths.size() > kTiny ? name(end) : shortened(end));
  }
  return offsets;
}

Exprs Builder::as_shape(Exprs values) {
  Expr is_valid = boolean(true), size = real_constant(DType::float64, 1);
  for (const Expr value : values) {
    is_valid = is_valid & (value >= 0);
    size = size * cast(DType::float64, max(value, 1));
  }
  // Sizes that only come from other tensors' sizes are checked if and when memory is reserved.
  if (!size->is_size || is_constant(size)) is_valid = is_valid & (size <= kMaxSize);
  require(is_valid, "the shape " + shape_slots(values.size()) + " has a negative size or is too large", values);
  for (Expr& value : values) value = as_size(value);
  return values;
}

std::optional<Exprs> Builder::elements(Lazy tensor) {
  const auto size = known(tensor.size(), "the length of an input");
  if (!size) return {};
  if (*size > 4096) fail("an input that lists axes or sizes has {} elements", *size);
  Exprs result;
  for (int64_t i = 0; i < *size; ++i) result.push_back(bind(tensor(unravel(i, tensor.shape()))));
  return result;
}

Expr Builder::only_element(Lazy tensor, std::string_view what) {
  require(equal(tensor.size(), 1),
          fmt::format("{} must have one element, but has the shape {}", what, shape_slots(tensor.rank())),
          tensor.shape());
  return bind(tensor(Exprs(tensor.rank(), 0)));
}

void Builder::check(Expr condition, Failure failure, Exprs details) {
  facts_.insert(condition);
  fact_order_.push_back(condition);
  Check statement{condition, static_cast<int>(program_.failures.size()), std::move(details)};
  const bool is_guess = program_.failures.emplace_back(std::move(failure)).is_miss;
  is_guess ? givens_.add_guess(std::move(statement)) : emit(std::move(statement));
}

void Builder::require(Expr condition, std::string_view message, const Exprs& details) {
  if (holds(condition)) return;
  if (condition.is(0)) {
    std::vector<std::optional<int64_t>> values;
    for (const Expr detail : details) {
      const Expr value = givens_.sample_of(detail);
      values.push_back(value ? value.integer() : std::nullopt);
    }
    throw Error(fill_in(message, values));
  }
  check(condition, {program_.origins.at(origin_).description, std::string(message)}, details);
}

void Builder::fail_if_reached(std::string text) {
  program_.failures.push_back({.message = std::move(text)});
  emit(Check{boolean(false), static_cast<int>(program_.failures.size()) - 1, {}});
}

bool Builder::holds(Expr condition) const {
  return condition.is(1) || facts_.contains(condition) ||
         (condition->op == Op::equal && facts_.contains(equal(condition->args[1], condition->args[0])));
}

bool Builder::assume(Expr condition, std::string_view what) {
  if (holds(condition)) return true;
  const Expr sample = givens_.sample_of(condition);
  if (sample ? sample.is(0) : !guessing_.beyond_the_call || !givens_.contains(condition)) return false;
  has_guessed_blindly_ |= !sample;
  check(condition, {origin_ < 0 ? "inputs" : program_.origins[origin_].description, std::string(what), true}, {});
  return true;
}

std::optional<int64_t> Builder::known(Expr value, std::string_view what) {
  if (is_constant(value)) return value.integer();
  const Expr sample = givens_.sample_of(value);
  if (!sample) return {};
  assume(equal(value, sample), fmt::format("no change in {}", what));
  return sample.integer();
}

Expr Builder::specialise(Expr size, std::string_view what) {
  const auto value = guessing_.builds_in_sizes ? known(size, what) : std::nullopt;
  return value ? Expr(*value) : size;
}

void Builder::emit(Statement statement) { block_->push_back(std::move(statement)); }

void Builder::within(Scope& scope, const std::function<void()>& build) {
  if (scope.id < 0) scope.id = ++scopes_;
  const boost::scope::scope_exit restore([this, block = std::exchange(block_, &scope.block),
                                          id = std::exchange(scope_, scope.id), facts = fact_order_.size()] {
    block_ = block;
    scope_ = id;
    for (; fact_order_.size() > facts; fact_order_.pop_back()) {
      facts_.erase(fact_order_.back());
      names_.erase(fact_order_.back());
    }
  });
  build();
}

Expr fold(Op combiner, DType type, const Exprs& extents, const Builder::Formula& formula) {
  const int64_t count = product_of(extents).integer().value_or(kTiny + 1);
  if (count > kTiny) {
    const Exprs axes = new_axes(extents);
    return reduce(combiner, formula(axes), axes);
  }
  if (count == 0) return identity_of(combiner, type);
  Expr result = formula(unravel(0, extents));
  for (int64_t i = 1; i < count; ++i) result = apply(combiner, result, formula(unravel(i, extents)));
  return result;
}

std::string shape_slots(size_t rank) {
  return fmt::format("[{}]", fmt::join(std::vector<std::string_view>(rank, "{}"), ", "));
}

Exprs concat(Indices a, Indices b, Indices c) {
  Exprs all(a.begin(), a.end());
  all.insert(all.end(), b.begin(), b.end());
  all.insert(all.end(), c.begin(), c.end());
  return all;
}

Exprs with(Indices list, size_t position, Expr value) {
  Exprs changed(list.begin(), list.end());
  changed.at(position) = value;
  return changed;
}

}  // namespace clew::native
