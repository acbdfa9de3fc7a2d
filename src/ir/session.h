// What a back end makes of a model whose last outputs, the state, are the last inputs of the next call.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "clew/array.h"
#include "clew/error.h"
#include "clew/host_span.h"

namespace clew::ir {

/// The largest value of each open size of the inputs, by its name.
using SizeLimits = std::map<std::string, int64_t>;

/// What has to be known to do all of a model's compiling and allocating at once.
struct Preparation {
  SizeLimits most;
  /// Inputs by name, for code that depends on their ranks or values.
  std::map<std::string, Datum> samples;
  /// The first value of each piece of state.
  std::vector<Datum> initial;
};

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

  /// A session for the same model that never compiles or allocates, and has the members below.
  virtual std::unique_ptr<Session> prepare(const Preparation& preparation) const = 0;
  /// Takes all the state at once, and tells whether it did. Otherwise the next call must give it.
  virtual bool keep(std::span<const Datum> /*state*/) { return false; }
  /// Takes the inputs and then the outputs, without the state. Gives the number of elements of the first output.
  virtual size_t process(std::span<const detail::HostSpan> /*spans*/) { refuse_unprepared(); }
  /// In the last call.
  virtual Sizes output_shape(size_t /*output*/) const { refuse_unprepared(); }

  [[noreturn]] static void refuse_unprepared() { throw Error("`process` and `output_shape` need `prepare` first"); }
};

}  // namespace clew::ir
