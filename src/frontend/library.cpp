#include "clew/library.h"

#include "engine/library.h"
#include "frontend/feedback.h"
#include "os/shelter.h"

namespace clew {

LibraryFiles compile_library(const Model& model, const std::string& path, const LibraryOptions& options) {
  std::map<std::string, Value> samples = options.samples;
  std::vector<Feedback> state = frontend::spelt_out(options.state, model.outputs());
  // A sample of state is its first value.
  for (Feedback& each : state) {
    if (auto sample = samples.extract(each.input); sample && !each.initial.has_value()) each.initial = sample.mapped();
  }
  auto apart = frontend::set_state_apart(model, state);
  const ir::Preparation preparation{options.max, frontend::data_of(samples), apart.second.initial};
  return os::sheltered([&] { return engine::write_library(std::move(apart.first), path, options, preparation); });
}

}  // namespace clew
