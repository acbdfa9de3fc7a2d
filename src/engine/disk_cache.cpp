#include "engine/disk_cache.h"

#include <cstdlib>
#include <unordered_set>

#include "formats/files.h"
#include "formats/onnx.h"
#include "ir/blocks.h"
#include "ir/walk.h"
#include "native/cache/archive.h"
#include "ops/schema.h"
#include "os/locks.h"

namespace clew::engine {
namespace {

using native::Archive;
using native::Digest;

/// A smaller file is read about as fast as it is found.
constexpr uintmax_t kLeastFileBytes = 1 << 20;

/// Inference depends on the schemas that the program has added.
constinit os::BriefMutex schemas_mutex;
constinit Digest added_schemas{};

Digest schemas() {
  const std::scoped_lock lock(schemas_mutex);
  return added_schemas;
}

/// Nothing unless the bytes are a whole binary model, with no external data.
std::optional<ir::Model> parse_alone(const formats::FileBytes& file) {
  try {
    return formats::parse_model(file);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<ir::Model> load_through_cache(const std::filesystem::path& path) {
  const formats::FileBytes file = formats::read_file(path);
  const auto current_key = [&] {
    formats::PieceReader reader{file};
    return Archive::key_of(native::digest_of([&] { return reader.next(); }), schemas());
  };
  const Digest key = current_key();
  std::optional<ir::Model> model = Archive::find<ir::Model>(key);
  const bool is_new = !model;
  if (is_new) model = parse_alone(file);
  if (model) set_weights_aside(*model);
  // Someone may have written to the file meanwhile.
  if (is_new && model && current_key() == key) Archive::keep(key, *model);
  return model;
}

}  // namespace

void set_weights_aside(ir::Model& model) {
  std::unordered_set<ir::Value*> seen;
  std::vector<Array*> weights;
  size_t bytes = 0;
  for (ir::Graph* root : ir::roots(model)) {
    ir::for_each_use(*root, [&](ir::Value* value) {
      if (value->constant && seen.insert(value).second) bytes += weights.emplace_back(&value->constant)->bytes();
    });
  }
  if (bytes < kLeastFileBytes || !native::is_worth_keeping(bytes)) return;
  native::set_aside(weights);
  ir::free_kept_blocks();
}

ir::Model load(const std::filesystem::path& path) {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  if (!error && bytes >= kLeastFileBytes && native::is_worth_keeping(bytes) && native::has_cache()) {
    if (std::optional<ir::Model> model = load_through_cache(path)) return std::move(*model);
  }
  ir::Model model = formats::read_model(path);
  set_weights_aside(model);
  return model;
}

ir::Model load_bytes(std::string_view bytes) {
  ir::Model model = formats::parse_any_model(bytes);
  set_weights_aside(model);
  return model;
}

void register_schemas(std::string_view json) {
  ops::register_schemas(ops::parse_schemas(json));
  const Digest digest = native::digest_of(json);
  const std::scoped_lock lock(schemas_mutex);
  added_schemas = Archive::key_of(added_schemas, digest);
}

std::optional<Digest> key_of(const ir::Model& model, CompileOptions options) {
  // The types of custom operators may come from their libraries, which are not in the key.
  if (!options.ort.operator_libraries.empty() || std::getenv("CLEW_DUMP_DIR") || !native::has_cache())
    return std::nullopt;
  options.threads = 0;
  return Archive::key_of(model, options, schemas());
}

}  // namespace clew::engine
