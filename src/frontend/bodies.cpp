#include "frontend/bodies.h"

#include <algorithm>

#include "frontend/location.h"
#include "frontend/shorthand.h"
#include "ir/builder.h"
#include "ops/effects.h"
#include "types/lattice.h"

namespace clew::frontend {
namespace {

bool agree(const Value& a, const Value& b, Location where) {
  if (!a.is_traced() && !b.is_traced()) {
    // The usual case of an eager trip, without making types.
    const Datum &x = a.datum(where), &y = b.datum(where);
    if (x.is_tensor() && y.is_tensor()) return x.array().dtype() == y.array().dtype();
  }
  return agree_but_for_shapes(a.type(), b.type());
}

}  // namespace

void require_single(const Value& value, const char* what, Location where) {
  const auto may_be_one = [](const Dim& dim) { return !dim.is_fixed() || dim.size == 1; };
  if (value.is_traced() ? std::ranges::all_of(value.type().dims(), may_be_one) : value.datum(where).array().size() == 1)
    return;
  fail_at(where, "{} must have one element, but is {}: reduce it first, or choose by element with where", what,
          value.type().str());
}

void require_same_state(const char* op, std::span<const Value> before, std::span<const Value> after, Location where) {
  if (before.size() != after.size()) {
    fail_at(where, "{}: the body was given {} values of state and returned {}; a list that grows must be a Sequence",
            op, before.size(), after.size());
  }
  for (size_t i = 0; i < before.size(); ++i) {
    if (agree(before[i], after[i], where)) continue;
    fail_at(where, "{}: value {} of the state starts as {}, but the body returns {}", op, i, before[i].type().str(),
            after[i].type().str());
  }
}

std::unique_ptr<ir::Graph> record_body(Tracer& tracer, const char* description, std::span<const Type> inputs,
                                       const detail::Body& body, const Finish& finish, Location where) {
  Tracer::Body scope(tracer, Tracer::Body::Kind::region, fmt::format("{} at {}", description, location(where)));
  std::vector<Value> values;
  for (const Type& type : inputs) values.push_back(tracer.add_input(type));
  const std::vector<Value> outputs = finish(values, body(values.data()));
  tracer.graph().outputs = tracer.use(outputs, where);
  return scope.take();
}

std::vector<Value> record_control(Tracer& tracer, const char* op, std::vector<ir::Value*> inputs, size_t outputs,
                                  std::vector<ir::Region> regions, std::vector<Attribute> attributes, Location where) {
  ir::Node node{.op = op,
                .inputs = std::move(inputs),
                .outputs = ir::Builder(tracer.graph()).undefined(outputs),
                .attributes = std::move(attributes),
                .regions = std::move(regions)};
  if (outputs > 0) return tracer.wrap(tracer.add_node(std::move(node), where).outputs);
  if (ops::has_effect(node)) {
    ops::add_idle_result(tracer.graph(), node);
    tracer.add_node(std::move(node), where);
  }
  return {};
}

void Slices::add(const std::vector<Value>& slices) {
  if (!std::exchange(has_trip_, true)) {
    for (const Value& slice : slices) columns_.push_back({slice.type(), {}});
  }
  if (slices.size() != size())
    fail_at(where_, "{}: one trip gave {} outputs and another {}", op_, size(), slices.size());
  for (size_t i = 0; i < size(); ++i) columns_[i].items.push_back(slices[i].datum(where_));
}

void Slices::settle(std::span<const Type> inputs, const detail::Body& body) {
  if (has_trip_) return;
  Tracer tracer;
  std::vector<Value> values;
  for (const Type& type : inputs) values.push_back(tracer.add_input(type));
  for (const Value& slice : body(values.data()).slices) columns_.push_back({slice.type(), {}});
}

Value Slices::stack(size_t output, bool is_backward) const {
  const auto& [type, items] = columns_[output];
  if (!type.is_tensor()) fail_at(where_, "{}: a scan output must be a tensor, but is {}", op_, type.str());
  Shape shape{std::ssize(items)};
  for (const Dim& dim : type.dims()) shape.push_back(std::max<int64_t>(dim.size, 0));
  Array stacked = Array::allocate(type.dtype(), shape);
  int64_t position = 0;
  for (size_t trip = 0; trip < items.size(); ++trip) {
    const Datum& item = items[is_backward ? items.size() - 1 - trip : trip];
    if (!item.is_tensor() || item.array().dtype() != type.dtype() ||
        !std::ranges::equal(item.array().shape(), Sizes(shape).subspan(1))) {
      fail_at(where_, "{}: scan output {} must keep its shape, but is {} in one trip and {} in another", op_, output,
              type.str(), item.type().str());
    }
    position = copy_elements(item.array(), stacked, position);
  }
  return Value(std::move(stacked));
}

Value Slices::sequence(size_t output) const {
  return Value(Datum::sequence(without_shapes(columns_[output].type), columns_[output].items));
}

std::vector<Type> types_of(std::span<const Value> values) {
  std::vector<Type> types;
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

}  // namespace clew::frontend
