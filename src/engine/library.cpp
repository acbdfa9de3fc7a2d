#include "engine/library.h"

#include <algorithm>

#include "engine/backends.h"
#include "engine/labels.h"
#include "formats/c_header.h"
#include "formats/files.h"
#include "formats/js_module.h"
#include "native/library/library.h"
#include "types/fail.h"

namespace clew::engine {
namespace {

namespace fs = std::filesystem;

void check_can_replace(const fs::path& header) {
  // A model's own source is often in a header of the same name.
  if (fs::is_regular_file(header) && !formats::is_generated_c_header(formats::read_file(header).bytes))
    fail("'{}' is not the header of a compiled model, so it stays; remove it or choose another name", header.string());
}

formats::CHeader describe(const native::Library& library, const ir::Model& model, const Labels& labels) {
  formats::CHeader header{.cpus = library.cpus,
                          .interface = native::library_interface(),
                          .has_state = library.inputs.size() < model.graph->inputs.size(),
                          .memory = library.memory,
                          .stack = library.stack,
                          .unlimited = library.unlimited};
  for (size_t i = 0; i < library.inputs.size(); ++i)
    header.inputs.push_back({model.graph->inputs[i]->name, library.inputs[i].type, library.inputs[i].most});
  for (size_t i = 0; i < library.outputs.size(); ++i)
    header.outputs.push_back({model.output_names[i], library.outputs[i].type});
  header.strings = labels.strings().words;
  for (const auto& input : labels.strings().inputs) header.inputs[input.position].has_strings = true;
  for (const size_t output : labels.strings().outputs) header.outputs[output].has_strings = true;
  for (const passes::ZipMap& map : labels.maps()) {
    formats::CHeader::Port& port = header.outputs[map.output];
    std::vector<int64_t> shape;
    for (const Dim& dim : port.type.dims()) shape.push_back(dim.size);
    passes::check_scores(map, shape);
    port.classes = map.classes;
  }
  return header;
}

}  // namespace

LibraryFiles write_library(ir::Model model, const fs::path& path, const LibraryOptions& options,
                           const ir::Preparation& preparation) {
  const std::string name = path.filename();
  formats::check_c_prefix(name);
  const native::Platform& platform = native::platform_named(options.target);
  const bool is_module = platform.form == native::Platform::wasm_module;
  const fs::path folder = path.parent_path();
  LibraryFiles files{
      .header = folder / (name + (is_module ? ".mjs" : ".h")),
      .library = folder / fmt::format("{}{}{}", platform.prefix, name, options.shared ? ".so" : platform.suffix),
      .types = is_module ? folder / (name + ".d.mts") : ""};
  check_can_replace(files.header), check_can_replace(files.types);

  const std::vector<Datum> call = native::settle_inputs(*model.graph, preparation.samples);
  const Labels labels(model, preparation.initial.size());
  // Winograd's filters would take more flash than their speed is worth.
  const native::Host host = prepare_for_native(model, {.fallback = false,
                                                       .winograd = options.winograd && !platform.is_bare,
                                                       .precision = options.precision,
                                                       .device = options.device});
  const native::Library library = native::compile_library(
      model, host,
      {name, platform, options.shared, options.cpus, labels.numbered(call), preparation.most, preparation.initial});
  if (!library.limits.empty()) files.warning = "the library has no code for some valid inputs:" + library.limits;
  formats::CHeader header = describe(library, model, labels);
  header.name = name, header.target = platform.name, header.warning = files.warning;
  header.file = fs::path(files.library).filename(), header.has_allocator = !platform.is_bare;

  formats::FileBatch batch(folder);
  formats::write_file(files.library, library.bytes);
  formats::write_file(files.header,
                      is_module ? formats::js_module_of(header, library.imports) : formats::text_of(header));
  if (is_module) formats::write_file(files.types, formats::js_types_of(header));
  batch.commit();
  return files;
}

}  // namespace clew::engine
