#include "native/variant_source.h"

#include <malloc.h>

#include <algorithm>

#include "native/cache/archive.h"
#include "native/codegen/compiler.h"
#include "native/pipeline.h"
#include "native/prepared.h"
#include "native/runtime/guard.h"

namespace clew::native {
namespace {

/// What code is likely to rely on: a tensor's type and shape, and the values of a short list such as `axes`.
struct Outline {
  Type type;
  Array values;
};

Outline outline_of(const Datum& input) {
  constexpr int64_t longest_list = 8;
  const Array& array = input.array();
  const bool is_list = array && array.rank() <= 1 && array.size() <= longest_list && is_integer(array.dtype());
  return {input ? input.type() : Type(), is_list ? array : Array()};
}

}  // namespace

std::optional<Variants::Shared> VariantSource::find(const Request& request, const Variants& others) const {
  const std::optional<Digest> key = key_of(request);
  auto kept = key ? Archive::find<std::optional<CompiledModel>>(*key) : std::nullopt;
  if (!kept) return std::nullopt;
  return load(std::move(*kept), others);
}

Variants::Shared VariantSource::compile(const Request& request, const Variants& others) {
  rewrite_once();
  std::optional<CompiledModel> compiled;
  std::optional<Report> profile;
  if (Scheduled scheduled(graph(), request.call, request.guessing, host_, host_machine());
      !scheduled.lowered.needs_call) {
    compiled = compile_model(scheduled, graph());
    if (host_.profile) profile.emplace(scheduled.loops, [&](int id) { return scheduled.describe_fallback(id); });
  }
  if (const std::optional<Digest> key = key_of(request)) Archive::keep(*key, compiled);
  // Compiling a whole model leaves tens of megabytes free in the heap.
  if (host_.key) malloc_trim(0);
  return load(std::move(compiled), others, std::move(profile));
}

std::unique_ptr<ir::Session> VariantSource::prepare(const ir::Preparation& preparation) {
  rewrite_once();
  return open_prepared(model_, host_, preparation);
}

void VariantSource::rewrite_once() {
  if (host_.prepare) host_.prepare(model_);
  host_.prepare = nullptr;
}

std::optional<Digest> VariantSource::key_of(const Request& request) const {
  if (!host_.key || host_.profile) return std::nullopt;
  std::vector<Outline> outlines(request.call.size());
  std::ranges::transform(request.call, outlines.begin(), outline_of);
  return Archive::key_of(*host_.key, host_.states, host_machine(), uses_guard_pages(), request.guessing, outlines);
}

Variants::Shared VariantSource::load(std::optional<CompiledModel> compiled, const Variants& others,
                                     std::optional<Report> profile) const {
  if (!compiled) return nullptr;
  // Code that times its kernels writes to one of its constants.
  if (!profile) {
    for (const Variants::Shared& other : others.all()) share_constants(*compiled, other->model());
  }
  return std::make_shared<const Variant>(std::move(*compiled), host_, std::move(profile));
}

}  // namespace clew::native
