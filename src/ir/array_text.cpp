// Arrays and other data as text for people.
#include <fmt/format.h>

#include <ostream>

#include "ir/printer.h"

namespace clew {
namespace {

constexpr int64_t most_printed_whole = 200;
constexpr int64_t kept_at_each_end = 3;

template <class Real>
std::string complex_text(const Array& array, int64_t position) {
  const Real* parts = static_cast<const Real*>(array.data()) + 2 * position;
  return fmt::format("{}{:+}i", parts[0], parts[1]);
}

/// `block` counts the sub-arrays of this depth in row-major order.
void print_axis(std::ostream& out, const Array& array, size_t axis, int64_t block) {
  if (axis == array.rank()) {
    out << ir::element_text(array, block);
    return;
  }
  const int64_t length = array.shape()[axis];
  const bool shorten = length > 2 * kept_at_each_end && array.size() > most_printed_whole;
  const std::string separator = axis + 1 == array.rank() ? ", " : ",\n" + std::string(axis + 1, ' ');
  out << '[';
  for (int64_t i = 0; i < length; ++i) {
    if (i > 0) out << separator;
    if (shorten && i == kept_at_each_end) {
      out << "..." << separator;
      i = length - kept_at_each_end;
    }
    print_axis(out, array, axis + 1, block * length + i);
  }
  out << ']';
}

}  // namespace

std::string ir::element_text(const Array& array, int64_t position) {
  switch (array.dtype()) {
    case DType::string: return fmt::format("{:?}", array.as<std::string>()[position]);
    case DType::boolean: return array.integer_at(position) ? "true" : "false";
    case DType::complex64: return complex_text<float>(array, position);
    case DType::complex128: return complex_text<double>(array, position);
    case DType::float64: return fmt::to_string(array.real_at(position));
    case DType::uint64: return fmt::to_string(static_cast<uint64_t>(array.integer_at(position)));
    default:
      if (is_real(array.dtype())) return fmt::to_string(static_cast<float>(array.real_at(position)));
      return fmt::to_string(array.integer_at(position));
  }
}

std::ostream& operator<<(std::ostream& out, const Array& array) {
  if (!array) return out << "none";
  if (array.size() == 0) return out << "[]";
  print_axis(out, array, 0, 0);
  return out;
}

std::ostream& operator<<(std::ostream& out, const Datum& datum) {
  if (!datum || datum.is_tensor()) return out << datum.array();
  const auto items = datum.items();
  if (datum.type().kind() == Type::Kind::optional) return out << (items.empty() ? Datum() : items[0]);
  if (datum.type().kind() == Type::Kind::map) {
    out << '{';
    for (int64_t i = 0; i < items[0].array().size(); ++i) {
      out << (i > 0 ? ", " : "") << ir::element_text(items[0].array(), i) << ": "
          << ir::element_text(items[1].array(), i);
    }
    return out << '}';
  }
  out << '(';
  for (size_t i = 0; i < items.size(); ++i) out << (i > 0 ? ", " : "") << items[i];
  return out << ')';
}

}  // namespace clew
