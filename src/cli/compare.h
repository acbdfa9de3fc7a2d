// Judges a model's output against the expected one.
#pragma once

#include <optional>
#include <string>

#include "clew/array.h"

namespace clew::cli {

/// A real may be off by `absolute + relative * |expected|`, and an integer by `absolute` alone.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
  /// So much of the largest finite magnitude in a tensor of reals or bytes is added to `absolute`.
  double share = 0;
};

/// How two values differ, or nothing if they agree. Types and shapes must be equal. NaN agrees with NaN, and maps
/// agree whatever the order of their keys.
std::optional<std::string> difference(const Datum& actual, const Datum& expected, Tolerance tolerance);

}  // namespace clew::cli
