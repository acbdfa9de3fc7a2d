// The two ways in which Clew fails.
#pragma once

#include <stdexcept>

namespace clew {

/// A mistake in a model, a file or a call. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A fault in Clew itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace clew
