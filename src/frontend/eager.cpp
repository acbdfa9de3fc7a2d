// Each thread's tracer and eager back end.
#include "clew/eager.h"

#include <utility>

#include "frontend/tracer.h"

namespace clew {
namespace {

thread_local frontend::Tracer* active_tracer = nullptr;
thread_local const std::shared_ptr<const CompileOptions>* chosen_options = nullptr;

}  // namespace

frontend::Tracer* frontend::current_tracer() { return active_tracer; }

const std::shared_ptr<const CompileOptions>& frontend::eager_options() {
  static const auto defaults = std::make_shared<const CompileOptions>();
  return chosen_options ? *chosen_options : defaults;
}

bool is_tracing() { return active_tracer != nullptr; }

UseBackend::UseBackend(Backend backend) : UseBackend(CompileOptions{.backend = backend}) {}

UseBackend::UseBackend(CompileOptions options)
    : options_(std::make_shared<const CompileOptions>(std::move(options))),
      previous_(std::exchange(chosen_options, &options_)) {}

UseBackend::~UseBackend() { chosen_options = previous_; }

detail::UseTracer::UseTracer(frontend::Tracer* tracer) : previous_(std::exchange(active_tracer, tracer)) {}

detail::UseTracer::~UseTracer() { active_tracer = previous_; }

}  // namespace clew
