// NumPy's functions that move elements.
#include <fmt/ranges.h>

#include <algorithm>

#include "clew/ops/special.h"
#include "frontend/numpy/expression.h"

namespace clew::detail::numpy {
namespace {

using frontend::Expression;
using frontend::Expressions;
using frontend::integer;
using frontend::list_of;
using X = const Expression&;

Expressions all_of(const std::vector<Given>& parts, const char* function, Location where) {
  if (parts.empty()) frontend::fail_at(where, "{} needs at least one tensor", function);
  return {parts.begin(), parts.end()};
}

void require_not_negative(const Expressions& entries, const char* what) {
  for (X entry : entries) {
    if (entry.number().value_or(0) < 0) entry.fail("{} cannot be negative, but is {}", what, *entry.number());
  }
}

/// For each place in the result, the position that it repeats. A mark stands where each run ends.
Expression repeated_positions(X counts) {
  const Expression ends = counts("CumSum", {integer(0)}), total = counts.reduced("ReduceSum", none, false);
  const Expression marks = counts.like(0).broadcast({total + 1})(
      "ScatterElements", {ends, counts.like(1).broadcast(counts.lengths())}, {{"reduction", "add"}});
  return marks("CumSum", {integer(0)}).sliced(0, 0, -1);
}

Expression rolled(X x, X shift, int64_t axis) {
  const Expression length = x.length(axis), cut = length - modulo(shift, larger(length, 1));
  return frontend::joined({x.sliced(axis, cut), x.sliced(axis, 0, cut)}, axis).reshaped(x.lengths()).known_as(x.dims());
}

/// All the widths before, then all those after.
Value widths_for(X x, X widths) {
  const std::vector<Dim> dims = widths.dims();
  const int64_t rank = x.rank(), rows = dims.size() == 2 ? dims[0].size : 1, pair = dims.empty() ? 1 : dims.back().size;
  if (dims.size() > 2 || (rows > 1 && rows != rank) || pair > 2 || rows == 0 || pair == 0)
    x.fail("pad: widths of {} do not fit {}", widths.type().str(), x.type().str());
  if (widths.is_traced()) return widths.broadcast({x.index(rank), x.index(2)}).transposed().flattened();
  Expressions list;
  for (int64_t side = 0; side < 2; ++side) {
    for (int64_t axis = 0; axis < rank; ++axis)
      list.push_back(x.index(widths.array().integer_at(axis % rows * pair + side % pair)));
  }
  require_not_negative(list, "pad: a width");
  return list_of(list, x.where);
}

}  // namespace

Value stack(const std::vector<Given>& given, int64_t axis, Location where) {
  Expressions parts = all_of(given, "stack", where);
  const Type first = parts[0].type();
  for (Expression& part : parts) {
    if (!frontend::may_be_equal(first, part.type()))
      part.fail("stack: the tensors must have one shape, but one is {} and another {}", first.str(), part.type().str());
    part = part.unsqueezed({axis});
  }
  return frontend::joined(parts, axis);
}

Value concatenate(const std::vector<Given>& given, np::Axis axis, Location where) {
  Expressions parts = all_of(given, "concatenate", where);
  for (Expression& part : parts) part = axis.given ? part : part.flattened();
  return frontend::joined(parts, parts[0].axis(axis.given.value_or(0)));
}

std::vector<Value> split(const Given& given, const np::Sections& sections, int64_t axis) {
  const Expression x = given;
  axis = x.axis(axis);
  if (sections.positions) {
    std::vector<Value> parts;
    int64_t start = 0;
    for (const int64_t stop : *sections.positions) parts.push_back(x.sliced(axis, std::exchange(start, stop), stop));
    parts.push_back(x.sliced(axis, start));
    return parts;
  }
  const Expression length = x.length(axis);
  if (sections.count < 1 || length.number().value_or(0) % sections.count != 0)
    x.fail("split: axis {} of {} does not make {} equal parts", axis, x.type().str(), sections.count);
  if (length.number()) return detail::split(x, nullptr, axis, sections.count, x.where);
  // Split would make the last part shorter, but checks sizes that it is given.
  const Value sizes = list_of(Expressions(sections.count, length / sections.count), x.where);
  return detail::split(x, &sizes, axis, sections.count, x.where);
}

Value reshape(const Given& given, const np::Integers& shape) {
  const Expression x = given;
  return x.reshaped(frontend::entries_of(shape, x.where));
}

Value transpose(const Given& given, const np::Axes& axes) {
  const Expression x = given;
  if (!axes.listed) return x("Transpose");
  if (std::ssize(*axes.listed) != x.rank())
    x.fail("transpose: [{}] is no order of the axes of {}", fmt::join(*axes.listed, ","), x.type().str());
  return x.permuted(x.axes(axes));
}

Value swapaxes(const Given& given, int64_t first, int64_t second) {
  const Expression x = given;
  std::vector<int64_t> order = x.axes(none);
  std::swap(order[x.axis(first)], order[x.axis(second)]);
  return x.permuted(order);
}

Value moveaxis(const Given& given, const np::Axes& source, const np::Axes& destination) {
  const Expression x = given;
  std::vector<int64_t> others = x.axes(none), order(others.size(), -1);
  const std::vector<int64_t> from = x.axes(source), to = x.axes(destination);
  if (from.size() != to.size()) x.fail("moveaxis: there are {} sources but {} destinations", from.size(), to.size());
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i], std::erase(others, from[i]);
  auto next = others.begin();
  for (int64_t& axis : order) axis = axis < 0 ? *next++ : axis;
  return x.permuted(order);
}

Value expand_dims(const Given& given, const np::Axes& axes) {
  const Expression x = given;
  if (!axes.listed) x.fail("expand_dims needs an axis");
  return x.unsqueezed(*axes.listed);
}

Value squeeze(const Given& given, const np::Axes& axes) {
  const Expression x = given;
  std::vector<int64_t> places = x.axes(axes);
  if (!axes.listed) std::erase_if(places, [dims = x.dims()](int64_t axis) { return dims[axis].size != 1; });
  return x.squeezed(places);
}

Value broadcast_to(const Given& given, const np::Integers& shape) {
  const Expression x = given;
  const Expressions lengths = frontend::entries_of(shape, x.where);
  require_not_negative(lengths, "a size");
  return x.broadcast(lengths);
}

Value tile(const Given& given, const np::Integers& times) {
  Expression x = given;
  Expressions counts = frontend::entries_of(times, x.where);
  require_not_negative(counts, "tile: a count");
  while (x.rank() < std::ssize(counts)) x = x.unsqueezed({0});
  counts.insert(counts.begin(), x.rank() - counts.size(), x.index(1));
  return counts.empty() ? x : x("Tile", {list_of(counts, x.where)});
}

Value repeat(const Given& given, const Tensor<int64_t>& times, np::Axis axis) {
  const Expression x = axis.given ? Expression(given) : Expression(given).flattened(), counts(times, x.where);
  Expressions lengths = x.lengths();
  const int64_t along = x.axis(axis.given.value_or(0));
  if (!counts.is_traced()) require_not_negative(frontend::entries_of(times, x.where), "repeat: a count");
  if (counts.rank() > 0)
    return x("Gather", {repeated_positions(counts.broadcast({lengths[along]}))}, {{"axis", along}});
  Expressions ones(lengths.size() + 1, x.index(1));
  ones[along + 1] = counts;
  lengths[along] = lengths[along] * counts;
  return x.unsqueezed({along + 1})("Expand", {list_of(ones, x.where)}).reshaped(lengths);
}

Value flip(const Given& given, const np::Axes& axes) {
  const Expression x = given;
  return x.flipped(x.axes(axes));
}

Value roll(const Given& given, const np::Integers& shifts, const np::Axes& axes) {
  const Expression x = given;
  const Expressions amounts = frontend::entries_of(shifts, x.where);
  const std::vector<int64_t> along = axes.listed.value_or(std::vector<int64_t>{0});
  if (amounts.size() != along.size() && amounts.size() != 1 && along.size() != 1)
    x.fail("roll: there are {} shifts for {} axes", amounts.size(), along.size());
  Expression result = axes.listed ? x : x.flattened();
  for (size_t i = 0; i < (along.size() == 1 ? amounts.size() : along.size()); ++i)
    result = rolled(result, amounts[i % amounts.size()], result.axis(along[i % along.size()]));
  return axes.listed ? result : result.reshaped(x.lengths()).known_as(x.dims());
}

Value pad(const Given& given, const Tensor<int64_t>& widths, std::string_view mode, const Value& value) {
  const Expression x = given;
  if (x.rank() == 0) return Value(x);
  return x("Pad", {widths_for(x, {widths, x.where}), mode == "constant" ? value : Value()},
           {{"mode", std::string(mode)}});
}

Value take(const Given& given, const Value& positions, np::Axis axis) {
  const Expression x = axis.given ? Expression(given) : Expression(given).flattened();
  return x("Gather", {positions}, {{"axis", x.axis(axis.given.value_or(0))}});
}

Value take_along_axis(const Given& given, const Value& positions, np::Axis axis) {
  const Expression x = axis.given ? Expression(given) : Expression(given).flattened(), picks(positions, x.where);
  if (picks.rank() != x.rank())
    x.fail("take_along_axis: the indices {} must have the rank of {}", picks.type().str(), x.type().str());
  const int64_t along = x.axis(axis.given.value_or(0));
  // The other axes broadcast, which those of GatherElements do not.
  const auto spread = [&](X a, X b) {
    Expressions lengths = b.lengths();
    lengths[along] = x.index(1);
    return a("Expand", {list_of(lengths, x.where)});
  };
  return spread(x, picks)("GatherElements", {spread(picks, x)}, {{"axis", along}});
}

}  // namespace clew::detail::numpy
