// The ways in which Clew fails.
#pragma once

#include <stdexcept>
#include <string>

#include "clew/export.h"

namespace clew {

/// A mistake in a model, a file or a call. The message names the cause.
class CLEW_API Error : public std::runtime_error {
 public:
  /// Control characters, which names from a model may hold, become escapes such as `\x1b`.
  explicit Error(const std::string& message);
};

/// A call lacks an input, or has one whose name, type or shape the model does not take.
class CLEW_API InvalidInput : public Error {
 public:
  using Error::Error;
};

/// A fault in Clew itself.
class CLEW_API InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace clew
