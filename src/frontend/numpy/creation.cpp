// NumPy's functions that make tensors.
#include "frontend/numpy/expression.h"

namespace clew::detail::numpy {
namespace {

using frontend::Expression;
using frontend::Expressions;

Expression count_from(const Bound& bound, const char* what, Location where) {
  Expression count(bound, where);
  if (count.rank() != 0) count.fail("{} must be one integer, but is {}", what, count.type().str());
  if (count.number().value_or(0) < 0) count.fail("{} cannot be negative, but is {}", what, *count.number());
  return count;
}

}  // namespace

Value full_like(const Term& model, const Given& value) {
  const Expression filling = value;
  if (!model.tensor) return filling.broadcast({});
  const Expression x(*model.tensor, model.where);
  if (filling.rank() > 0) return filling.broadcast(x.lengths()).known_as(x.dims());
  const Expression filled = filling("Expand", {x("Shape")});
  return x.type().has_rank() ? filled.known_as(x.dims()) : filled;
}

Value eye(DType dtype, const Bound& rows, const Bound& columns, int64_t k, Location where) {
  const Expression height = count_from(rows, "eye: a size", where);
  return identity(dtype, height, columns.is_given ? count_from(columns, "eye: a size", where) : height, k);
}

Value arange(DType dtype, const Given& start, const Given& stop, const Given& step) {
  const auto wide = [](const Expression& x) { return is_real(x.dtype()) ? x.widened() : x.cast(DType::int64); };
  const Expression stride = step;
  if (!stride.is_traced() && stride.size() == 1 && stride.array().real_at(0) == 0)
    stride.fail("arange: the step cannot be 0");
  return wide(start)("Range", {wide(stop), wide(stride)}).cast(dtype);
}

Value linspace(DType dtype, const Given& start, const Given& stop, const Bound& number, bool endpoint) {
  const Expression first = Expression(start).widened(), last = Expression(stop).widened(), span = last - first;
  const Expression count = count_from(number, "linspace: the number of samples", first.where);
  const Expression steps = larger(endpoint ? count - 1 : count, 1);
  Expression place = positions(count);
  for (int64_t axis = 0; axis < span.rank(); ++axis) place = place.unsqueezed({1});
  const Expression between = place.cast(span.dtype()) * (span / steps.cast(span.dtype())) + first;
  const Expression samples = endpoint ? select(equal(place, steps), last, between) : between;
  return (is_real(dtype) ? samples : samples("Floor")).cast(dtype);
}

std::vector<Value> meshgrid(const std::vector<Given>& vectors, std::string_view indexing, Location where) {
  if (indexing != "xy" && indexing != "ij")
    frontend::fail_at(where, R"(meshgrid: the indexing is "xy" or "ij", not "{}")", indexing);
  const auto axis_of = [&](size_t i) { return indexing == "xy" && vectors.size() > 1 && i < 2 ? 1 - i : i; };
  Expressions lines, lengths(vectors.size());
  for (size_t i = 0; i < vectors.size(); ++i)
    lengths[axis_of(i)] = lines.emplace_back(Expression(vectors[i]).flattened()).length(0);
  std::vector<Value> grids;
  for (size_t i = 0; i < lines.size(); ++i) {
    Expressions own(lines.size(), lines[i].index(1));
    own[axis_of(i)] = lengths[axis_of(i)];
    grids.push_back(lines[i].reshaped(own).broadcast(lengths));
  }
  return grids;
}

}  // namespace clew::detail::numpy
