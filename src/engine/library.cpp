#include "engine/library.h"

#include <algorithm>

#include "engine/backends.h"
#include "engine/labels.h"
#include "formats/c_header.h"
#include "formats/files.h"
#include "ir/signature.h"
#include "native/library/library.h"
#include "types/fail.h"

namespace clew::engine {
namespace {

namespace fs = std::filesystem;

/// Makes constants of the inputs that have a default and no sample. Gives a sample, or none, for each of the rest.
std::vector<Datum> settle_inputs(ir::Graph& graph, const std::map<std::string, Datum>& samples) {
  for (const auto& [name, sample] : samples) {
    const auto input = std::ranges::find(graph.inputs, name, &ir::Value::name);
    if (input == graph.inputs.end()) fail("there is a sample of '{}', but the model has no such input", name);
    ir::check_input(name, (*input)->type, sample);
    (*input)->default_value = {};
  }
  std::erase_if(graph.inputs, [](ir::Value* input) { return bool(input->constant = std::move(input->default_value)); });
  std::vector<Datum> ordered;
  for (const ir::Value* input : graph.inputs)
    ordered.push_back(samples.contains(input->name) ? samples.at(input->name) : Datum());
  return ordered;
}

void check_can_replace(const fs::path& header) {
  // A model's own source is often in a header of the same name.
  if (fs::is_regular_file(header) && !formats::is_generated_c_header(formats::read_file(header).bytes))
    fail("'{}' is not the header of a compiled model, so it stays; remove it or choose another name", header.string());
}

}  // namespace

LibraryFiles write_library(ir::Model model, const fs::path& path, const LibraryOptions& options,
                           const std::map<std::string, Datum>& samples) {
  const std::string name = path.filename();
  formats::check_c_prefix(name);
  const fs::path folder = path.parent_path();
  LibraryFiles files{folder / (name + ".h"), folder / ("lib" + name + (options.shared ? ".so" : ".a"))};
  check_can_replace(files.header);

  const std::vector<Datum> call = settle_inputs(*model.graph, samples);
  const Labels labels(model);
  const native::LibraryRequest request{name, options.shared, options.target, options.cpus, labels.numbered(call)};
  const native::Host host =
      prepare_for_native(model, {.fallback = false, .winograd = options.winograd, .precision = options.precision});
  const native::Library library = native::compile_library(model, host, request);
  if (!library.limits.empty()) files.warning = "the library has no code for some valid inputs:" + library.limits;

  formats::CHeader header{name, library.triple, library.cpus, files.warning, native::library_interface()};
  for (const ir::Value* input : model.graph->inputs) header.inputs.push_back({input->name, input->type});
  for (size_t i = 0; i < model.output_names.size(); ++i)
    header.outputs.push_back({model.output_names[i], library.output_types[i]});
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

  formats::FileBatch batch(folder);
  formats::write_file(files.library, library.bytes);
  formats::write_file(files.header, formats::text_of(header));
  batch.commit();
  return files;
}

}  // namespace clew::engine
