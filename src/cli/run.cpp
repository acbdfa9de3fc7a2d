#include <fmt/ostream.h>
#include <sys/resource.h>

#include <algorithm>

#include "commands.h"
#include "engine/engine.h"
#include "formats/files.h"
#include "formats/npy.h"
#include "formats/onnx.h"
#include "inputs.h"
#include "ir/names.h"
#include "ir/printer.h"
#include "pins.h"
#include "print.h"
#include "progress.h"
#include "types/fail.h"

namespace clew::cli {
namespace {

/// An output's name is any text, and must not lead out of the folder.
std::string file_stem(std::string name) {
  constexpr size_t longest = 200;
  std::ranges::replace_if(name, [](unsigned char c) { return c == '/' || c < ' ' || c == '\x7f'; }, '_');
  return name.empty() ? "output" : name.substr(0, longest);
}

void write_outputs(std::span<const Datum> outputs, std::span<const std::string> names,
                   const std::filesystem::path& folder) {
  // Each file stays open until all are written.
  rlimit open_files{};
  getrlimit(RLIMIT_NOFILE, &open_files);
  open_files.rlim_cur = open_files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &open_files);

  formats::FileBatch files(folder);
  ir::Names stems;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string stem = stems.claim(file_stem(names[i]));
    const bool is_npy = outputs[i].is_tensor() && formats::npy_can_hold(outputs[i].array().dtype());
    const std::filesystem::path path = folder / (stem + (is_npy ? ".npy" : ".pb"));
    if (is_directory(path)) fail("cannot write {}: it is a folder", path.string());
    is_npy ? formats::write_npy(outputs[i].array(), path) : formats::write_datum(outputs[i], path, names[i]);
  }
  files.commit();
  for (const auto& path : files.paths()) print_line("{}", path.string());
}

}  // namespace

void run(const RunArguments& arguments, const CompileOptions& options) {
  std::optional<Progress> progress(arguments.model.string());
  progress->begin("compiling");
  const Model pinned = load_pinned(arguments.model, parse_pins(arguments.pins));
  const ir::Model& model = pinned.ir();
  const std::vector<Datum> inputs = read_inputs(arguments.inputs, *model.graph);
  std::vector<Datum> outputs(model.output_names.size());
  const auto code = engine::compile(model, options);
  progress->begin("running");
  code->run(inputs, outputs);
  progress.reset();
  if (!arguments.out.empty()) return write_outputs(outputs, model.output_names, arguments.out);
  for (size_t i = 0; i < outputs.size(); ++i) {
    print_line("{}: {}\n{}", ir::plain(model.output_names[i]), outputs[i].type().str(), fmt::streamed(outputs[i]));
  }
}

}  // namespace clew::cli
