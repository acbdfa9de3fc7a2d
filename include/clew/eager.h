// How this thread runs operators at once, outside a trace.
#pragma once

#include <memory>

#include "clew/export.h"
#include "clew/options.h"

namespace clew {

/// While it lives, this thread's eager operators, `execute` and calls of a `Model` use these options:
/// `UseBackend on_ort(Backend::ort);`
class CLEW_API UseBackend {
 public:
  [[nodiscard]] explicit UseBackend(Backend backend);
  [[nodiscard]] explicit UseBackend(CompileOptions options);
  UseBackend(const UseBackend&) = delete;
  UseBackend& operator=(const UseBackend&) = delete;
  ~UseBackend();

 private:
  std::shared_ptr<const CompileOptions> options_;
  const std::shared_ptr<const CompileOptions>* previous_;
};

/// Whether this thread is recording operators rather than running them.
CLEW_API bool is_tracing();

namespace frontend {
class Tracer;
}

namespace detail {

/// Makes a tracer, or none, this thread's for a while.
class CLEW_API UseTracer {
 public:
  explicit UseTracer(frontend::Tracer* tracer);
  UseTracer(const UseTracer&) = delete;
  UseTracer& operator=(const UseTracer&) = delete;
  ~UseTracer();

 private:
  frontend::Tracer* previous_;
};

}  // namespace detail

/// Runs `body` at once even inside a trace, to prepare a weight or a table that the model then holds as a constant.
template <class Body>
decltype(auto) eagerly(Body&& body) {
  const detail::UseTracer pause(nullptr);
  return body();
}

}  // namespace clew
