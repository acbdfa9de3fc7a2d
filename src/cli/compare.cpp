#include "compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <complex>
#include <map>
#include <vector>

#include "ir/printer.h"

namespace clew::cli {
namespace {

using ir::element_text;
using Difference = std::optional<std::string>;

bool is_complex(DType type) { return type == DType::complex64 || type == DType::complex128; }

std::complex<double> complex_at(const Array& array, int64_t at) {
  if (array.dtype() == DType::complex64) return array.as<std::complex<float>>()[at];
  return array.as<std::complex<double>>()[at];
}

bool is_close(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance.absolute + tolerance.relative * std::abs(expected);
}

/// Exact for all 64-bit values, which a double is not.
template <class Integer>
double distance(Integer a, Integer b) {
  return static_cast<double>(static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b)));
}

bool elements_agree(const Array& actual, int64_t i, const Array& expected, int64_t j, Tolerance tolerance) {
  const DType type = expected.dtype();
  if (type == DType::string) return actual.as<std::string>()[i] == expected.as<std::string>()[j];
  if (type == DType::boolean) return actual.integer_at(i) == expected.integer_at(j);
  if (is_complex(type)) {
    const auto a = complex_at(actual, i), e = complex_at(expected, j);
    return is_close(a.real(), e.real(), tolerance) && is_close(a.imag(), e.imag(), tolerance);
  }
  if (is_real(type)) return is_close(actual.real_at(i), expected.real_at(j), tolerance);
  if (type == DType::uint64)
    return distance(actual.as<uint64_t>()[i], expected.as<uint64_t>()[j]) <= tolerance.absolute;
  return distance(actual.integer_at(i), expected.integer_at(j)) <= tolerance.absolute;
}

std::vector<int64_t> index_of(int64_t position, Sizes shape) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return index;
}

/// 0 unless the elements are reals or bytes. Wider integers are indices or counts, and have no scale.
double largest_magnitude(const Array& array) {
  const bool has_scale = is_real(array.dtype()) || (is_integer(array.dtype()) && bits_of(array.dtype()) == 8);
  double largest = 0;
  for (int64_t at = 0; has_scale && at < array.size(); ++at) {
    if (const double value = array.real_at(at); std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

Difference tensor_difference(const Array& actual, const Array& expected, Tolerance tolerance) {
  if (tolerance.share > 0) tolerance.absolute += tolerance.share * largest_magnitude(expected);
  int64_t wrong = 0, first = 0;
  for (int64_t at = 0; at < expected.size(); ++at) {
    if (!elements_agree(actual, at, expected, at, tolerance) && wrong++ == 0) first = at;
  }
  if (wrong == 0) return {};
  return fmt::format("{} of {} elements differ; at {} got {}, expected {}", wrong, expected.size(),
                     index_of(first, expected.shape()), element_text(actual, first), element_text(expected, first));
}

Difference map_difference(const Datum& actual, const Datum& expected, Tolerance tolerance) {
  const Array &keys = actual.items()[0].array(), &values = actual.items()[1].array();
  const Array &expected_keys = expected.items()[0].array(), &expected_values = expected.items()[1].array();
  if (keys.size() != expected_keys.size()) {
    return fmt::format("got {} keys, expected {}", keys.size(), expected_keys.size());
  }
  std::map<std::string, int64_t> positions;
  for (int64_t i = 0; i < keys.size(); ++i) positions[element_text(keys, i)] = i;
  for (int64_t j = 0; j < expected_keys.size(); ++j) {
    const std::string key = element_text(expected_keys, j);
    const auto found = positions.find(key);
    if (found == positions.end()) return fmt::format("key {} is missing", key);
    if (!elements_agree(values, found->second, expected_values, j, tolerance)) {
      return fmt::format("at key {} got {}, expected {}", key, element_text(values, found->second),
                         element_text(expected_values, j));
    }
  }
  return {};
}

/// The sizes inside a sequence or optional are left to the comparison of its items.
bool same_but_for_sizes(Type a, Type b) {
  if (!a || !b) return true;
  if (a.dtype() != DType::undefined || b.dtype() != DType::undefined) return a.dtype() == b.dtype();
  if (a.kind() != b.kind() || (a.kind() == Type::Kind::map && a.key() != b.key())) return false;
  return same_but_for_sizes(a.element(), b.element());
}

}  // namespace

Difference difference(const Datum& actual, const Datum& expected, Tolerance tolerance) {
  const Type type = actual.type(), expected_type = expected.type();
  if (expected.is_tensor() ? type != expected_type : !same_but_for_sizes(type, expected_type)) {
    return fmt::format("got {}, expected {}", type.str(), expected_type.str());
  }
  if (expected.is_tensor()) return tensor_difference(actual.array(), expected.array(), tolerance);
  if (type.kind() == Type::Kind::map) return map_difference(actual, expected, tolerance);
  const auto items = actual.items(), expected_items = expected.items();
  if (items.size() != expected_items.size()) {
    return fmt::format("got {} items, expected {}", items.size(), expected_items.size());
  }
  for (size_t i = 0; i < items.size(); ++i) {
    if (auto found = difference(items[i], expected_items[i], tolerance)) return fmt::format("item {}: {}", i, *found);
  }
  return {};
}

}  // namespace clew::cli
