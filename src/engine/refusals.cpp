#include "engine/refusals.h"

#include "engine/backends.h"
#include "engine/disk_cache.h"
#include "engine/labels.h"
#include "native/cache/archive.h"
#include "native/lower/lower.h"

namespace clew::engine {

std::vector<Refused> refused_nodes(ir::Model model, CompileOptions options) {
  using native::Archive;
  options.fallback = false;
  std::optional<native::Digest> key = key_of(model, options);
  if (key) key = Archive::key_of(*key, std::string("refused nodes"));
  if (auto kept = key ? Archive::find<std::vector<Refused>>(*key) : std::nullopt) return std::move(*kept);

  const Labels labels(model);
  const native::Host host = prepare_for_native(model, options);
  const native::ExprPool pool;
  native::Program program{.precision = options.precision};
  std::vector<Refused> all;
  for (const native::Fallback& fallback : native::lower(*model.graph, {}, {}, host, program).fallbacks) {
    if (!fallback.outer_node) continue;
    Refused& refused = all.emplace_back(Refused{.reason = fallback.reason});
    for (const ir::Value* result : fallback.outer_node->outputs) {
      if (result) refused.results.push_back(result->name);
    }
  }
  if (key) Archive::keep(*key, all);
  return all;
}

}  // namespace clew::engine
