// Short ways to make and read arrays in tests.
#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "clew/array.h"

namespace clew::test {

inline Array floats(const std::vector<int64_t>& shape, const std::vector<double>& values) {
  return Array::from_reals(DType::float32, shape, values);
}

inline Array integers(const std::vector<int64_t>& shape, const std::vector<int64_t>& values,
                      DType dtype = DType::int64) {
  return Array::from_integers(dtype, shape, values);
}

inline Array strings(const std::vector<std::string>& values) {
  return Array::copy_of(DType::string, std::vector{std::ssize(values)}, values.data());
}

inline std::string text(const Datum& datum) {
  std::ostringstream out;
  out << datum;
  return out.str();
}

}  // namespace clew::test
