#include "clew/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "clew/containers.h"
#include "frontend/location.h"
#include "frontend/shorthand.h"
#include "frontend/tracer.h"
#include "types/lattice.h"

namespace clew {

using frontend::fail_at;

size_t AnyTensor::rank(Location where) const {
  if (!is_traced()) return array(where).rank();
  if (!type().has_rank())
    fail_at(where, "the rank of {} is not known while tracing: give its Input a shape", type().str());
  if (frontend::Tracer* tracer = frontend::current_tracer()) ++tracer->rank_queries;
  return type().dims().size();
}

Shape AnyTensor::shape(Location where) const {
  if (!is_traced()) return {array(where).shape().begin(), array(where).shape().end()};
  if (!type().has_rank() || !std::ranges::all_of(type().dims(), &Dim::is_fixed)) {
    fail_at(where, "the shape of {} is not fixed while tracing: use dim(axis) or op::Shape, which give tensors",
            type().str());
  }
  Shape sizes(rank(where));
  std::ranges::transform(type().dims(), sizes.begin(), &Dim::size);
  return sizes;
}

int64_t AnyTensor::size(Location where) const {
  if (!is_traced()) return array(where).size();
  const Shape sizes = shape(where);
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

Tensor<int64_t> AnyTensor::dim(int64_t axis, Location where) const {
  if (!is_traced()) return array(where).shape()[frontend::checked_axis(axis, type(), where)];
  if (type().has_rank()) frontend::checked_axis(axis, type(), where);
  const frontend::Shorthand op{where};
  return Tensor<int64_t>(op("Gather", {op("Shape", {*this}), frontend::integer(axis)}));
}

Sizes AnyTensor::holding(Sizes shape, size_t count, Location where) {
  const size_t needed = frontend::located(where, [&] { return Array::bytes_for(DType::uint8, shape); });
  if (needed != count)
    fail_at(where, "the shape [{}] takes {} values, but {} were given", fmt::join(shape, ","), needed, count);
  return shape;
}

Array AnyTensor::filled(const Shape& shape, const Array& element) {
  Array array = Array::allocate(element.dtype(), shape);
  int64_t position = 0;
  const int64_t run_length = 1024;
  if (array.size() > run_length) {
    const Array run = filled({run_length}, element);
    while (position + run_length <= array.size()) position = frontend::copy_elements(run, array, position);
  }
  while (position < array.size()) position = frontend::copy_elements(element, array, position);
  return array;
}

void AnyTensor::claim_shape(const std::vector<Dim>& dims, Location where) {
  if (!is_traced()) datum(where);
  const Type claimed = Type::tensor(type().element(), dims);
  if (!frontend::may_be_equal(type(), claimed))
    fail_at(where, "expected {}, but this is {}", claimed.str(), type().str());
  if (!is_traced()) return;
  if (!is_tracing()) frontend::fail_out_of_scope(*frontend::Access::symbol(*this), where);
  frontend::Tracer& tracer = *frontend::current_tracer();
  ir::Value* value = tracer.use(*this, where);
  // A claim in one branch says nothing about the others, and must not change what an input accepts.
  if (!value->producer || value->owner != &tracer.graph()) {
    value = tracer.use(frontend::Shorthand{where}("Identity", {*this}), where);
  }
  value->type = refined(claimed, value->type);
  Value::operator=(tracer.wrap(value));
}

int64_t AnyTensor::position_of(std::span<const int64_t> index, Location where) const {
  const Sizes sizes = array(where).shape();
  const auto is_inside = [](int64_t at, int64_t size) { return at >= -size && at < size; };
  if (!std::ranges::equal(index, sizes, is_inside)) {
    fail_at(where, "[{}] is not an element of {}", fmt::join(index, ","), type().str());
  }
  int64_t position = 0;
  for (size_t i = 0; i < sizes.size(); ++i) position = position * sizes[i] + index[i] + (index[i] < 0 ? sizes[i] : 0);
  return position;
}

void AnyTensor::require_one_element(Location where) const {
  if (array(where).size() != 1) fail_at(where, "expected a tensor of one element, but this is {}", type().str());
}

bool AnyTensor::truth(Location where) const {
  if (is_traced() && is_tracing()) {
    const ir::Value* value = frontend::current_tracer()->use(*this, where);
    const std::string made_at = value->producer ? " from " + value->producer->describe() : "";
    fail(
        "a host if or while cannot test a traced tensor ({}{}): write If(condition, then, otherwise), Loop or "
        "where(condition, a, b) instead",
        type().str(), made_at);
  }
  require_one_element(where);
  return array(where).integer_at(0) != 0;
}

void* AnyTensor::writable_data(Location where) {
  Datum& own = frontend::Access::datum(*this);
  if (!own) own = datum(where);
  return own.array().mutable_data();
}

Value detail::make_sequence(Type item, const std::vector<Value>& items, Location where) {
  if (std::ranges::any_of(items, &Value::is_traced)) return frontend::Shorthand{where}("SequenceConstruct", items);
  std::vector<Datum> data;
  data.reserve(items.size());
  for (const Value& value : items) data.push_back(value.datum(where));
  return Value(Datum::sequence(item, std::move(data)));
}

Value detail::make_optional(Type item, const Value& value, Location where) {
  if (value.is_traced()) return frontend::Shorthand{where}("Optional", {value});
  return Value(Datum::optional(item, value.has_value() ? value.datum(where) : Datum()));
}

}  // namespace clew
