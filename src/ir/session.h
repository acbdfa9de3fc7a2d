// What a back end makes of a model whose last outputs, the state, are the last inputs of the next call.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "clew/array.h"

namespace clew::ir {

/// One thread at a time may use it.
class Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  /// As `Runnable::run`, but the session may keep a piece of state to itself. It then leaves that output empty, and an
  /// empty input stands for what it keeps. That does not change if such a call throws.
  virtual void run(std::span<const Datum> inputs, std::span<Datum> outputs) = 0;
  /// A copy of a piece of state that the session keeps.
  virtual Datum kept(size_t state) const = 0;
  /// A session with the same code, which keeps nothing yet.
  virtual std::unique_ptr<Session> another() const = 0;
  virtual std::string explain() const = 0;
};

}  // namespace clew::ir
