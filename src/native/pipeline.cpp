#include "native/pipeline.h"

#include <fmt/format.h>

#include "native/precompute.h"
#include "native/runtime/parallel.h"
#include "native/schedule/fusion.h"
#include "native/schedule/multiply_adds.h"
#include "native/schedule/schedule.h"

namespace clew::native {

int64_t workers_for(const Host& host) { return host.threads > 0 ? host.threads : available_cores(); }

Scheduled::Scheduled(const ir::Graph& graph, std::span<const Datum> call, Builder::Speculation speculation,
                     const Host& host, const Target& target)
    : program{.target = target, .precision = host.precision, .allows_winograd = host.winograd},
      lowered(lower(graph, call, speculation, host, program)) {
  std::string unsupported;
  for_each_statement(program.body, [&](Statement& statement) {
    if (const auto* s = std::get_if<Assign>(&statement)) is_random |= s->symbol == program.draws;
    if (const auto* s = std::get_if<External>(&statement)) unsupported += "\n  " + describe_fallback(s->id);
  });
  if (!unsupported.empty() && !host.fall_back) throw NeedsFallback(unsupported);

  fuse_multiply_adds(program);
  inline_stages(program);
  precompute_constants(program, workers_for(host));
  schedule(program, host.profile);
}

std::string Scheduled::describe_fallback(int id) const {
  return fmt::format("{}: {}", lowered.fallbacks[id].node, lowered.fallbacks[id].reason);
}

}  // namespace clew::native
