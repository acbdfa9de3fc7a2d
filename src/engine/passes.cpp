#include "engine/passes.h"

#include "engine/backends.h"
#include "engine/labels.h"
#include "native/codegen/compiler.h"
#include "native/pipeline.h"
#include "os/shelter.h"
#include "types/fail.h"
#include "types/printable.h"

namespace clew::engine {

std::string explain_passes(const ir::Model& model, const CompileOptions& options, std::span<const Datum> call) {
  return os::sheltered([&] {
    ir::Model prepared = ir::clone(model);
    const std::vector<Datum> numbers = Labels(prepared).numbered(call);
    native::Host host = prepare_for_native(prepared, options);
    std::string all, last;
    host.observe = [&](std::string_view pass, const auto& text) {
      const std::string before = std::exchange(last, text());
      all += last == before ? fmt::format("== {}: no change\n\n", pass) : fmt::format("== {}\n{}\n", pass, last);
    };
    const native::Scheduled scheduled(*prepared.graph, numbers, {.beyond_the_call = call.empty()}, host,
                                      native::host_machine());
    if (scheduled.lowered.needs_call)
      fail("the code depends on the inputs' ranks or values, so give inputs as NAME=FILE");
    return printable(all);
  });
}

}  // namespace clew::engine
