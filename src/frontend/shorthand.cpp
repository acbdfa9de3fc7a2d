#include "frontend/shorthand.h"

#include <algorithm>
#include <cstring>

#include "frontend/location.h"
#include "types/lattice.h"

namespace clew::frontend {

Value Shorthand::operator()(std::string_view op, detail::List<Value> inputs, std::vector<Attribute> attributes) const {
  std::vector<const Value*> addresses;
  addresses.reserve(inputs.size());
  for (const Value& input : inputs) addresses.push_back(detail::if_given(input));
  Value result;
  detail::apply({.name = op}, addresses, std::move(attributes), {result}, where);
  return result;
}

Value Shorthand::cast(const Value& tensor, DType to) const {
  return tensor.type().dtype() == to ? tensor : (*this)("Cast", {tensor}, {{"to", static_cast<int64_t>(to)}});
}

Value Shorthand::join(const std::vector<Value>& parts) const {
  int64_t count = 0;
  for (const Value& part : parts) {
    if (known_rank(part) > 1) fail_at(where, "an entry of a list has rank 0 or 1, but this is {}", part.type().str());
    if (!part.is_traced()) count += part.datum(where).array().size();
  }
  if (std::ranges::none_of(parts, &Value::is_traced)) {
    Array joined = Array::allocate(parts.front().datum().array().dtype(), Sizes(&count, 1));
    int64_t position = 0;
    for (const Value& part : parts) position = copy_elements(part.datum().array(), joined, position);
    return Value(std::move(joined));
  }
  std::vector<Value> rows;
  for (const Value& part : parts) {
    if (!part.is_traced()) {
      rows.push_back(join({part}));
    } else if (known_rank(part) == 0) {
      rows.push_back((*this)("Unsqueeze", {part, integers({0})}));
    } else {
      rows.push_back(known_rank(part) ? part : (*this)("Reshape", {part, integers({-1})}));
    }
  }
  return rows.size() == 1 ? rows.front() : (*this)("Concat", rows, {{"axis", int64_t{0}}});
}

Value integer(int64_t value) { return Value(Array::copy_of(DType::int64, {}, &value)); }

Value integers(detail::List<int64_t> values) {
  const int64_t count = std::ssize(values);
  return Value(Array::copy_of(DType::int64, Sizes(&count, 1), values.data()));
}

std::optional<size_t> known_rank(const Value& tensor) {
  if (!tensor.is_traced()) return tensor.datum().array().rank();
  if (!tensor.type().has_rank()) return std::nullopt;
  return tensor.type().dims().size();
}

bool may_be_equal(Type a, Type b) {
  const auto sizes_agree = [](const Dim& x, const Dim& y) { return !x.is_fixed() || !y.is_fixed() || x == y; };
  return agree_but_for_shapes(a, b) &&
         (!a.has_rank() || !b.has_rank() || std::ranges::equal(a.dims(), b.dims(), sizes_agree));
}

size_t checked_axis(int64_t axis, Type type, Location where) {
  const int64_t rank = std::ssize(type.dims());
  if (axis < -rank || axis >= rank) fail_at(where, "{} has no axis {}", type.str(), axis);
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

int64_t copy_elements(const Array& source, Array& target, int64_t position) {
  const int64_t width = bits_of(source.dtype());
  auto* bytes = static_cast<uint8_t*>(target.mutable_data());
  if (source.dtype() == DType::string) {
    std::ranges::copy(source.as<std::string>(), static_cast<std::string*>(target.mutable_data()) + position);
  } else if (width >= 8) {
    std::copy_n(static_cast<const uint8_t*>(source.data()), source.bytes(), bytes + position * width / 8);
  } else {
    const unsigned mask = (1U << width) - 1;
    for (int64_t from = 0, to = position * width; from < source.size() * width; from += width, to += width) {
      const unsigned code = (static_cast<const uint8_t*>(source.data())[from / 8] >> (from % 8)) & mask;
      bytes[to / 8] = static_cast<uint8_t>((bytes[to / 8] & ~(mask << (to % 8))) | (code << (to % 8)));
    }
  }
  return position + source.size();
}

}  // namespace clew::frontend
