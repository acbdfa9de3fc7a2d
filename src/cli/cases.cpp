#include "cases.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "formats/files.h"
#include "formats/onnx.h"
#include "ir/signature.h"
#include "types/fail.h"

namespace clew::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> subfolders(const fs::path& folder) {
  std::vector<fs::path> found;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory()) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

/// `seen` keeps links from leading round in a circle.
void collect_cases(const fs::path& folder, std::set<fs::path>& seen, std::vector<fs::path>& cases) {
  if (!seen.insert(fs::canonical(folder)).second) return;
  if (fs::exists(fs::symlink_status(model_file(folder)))) cases.push_back(folder);
  for (const fs::path& child : subfolders(folder)) collect_cases(child, seen, cases);
}

Tolerance read_tolerance(const fs::path& path) {
  const Tolerance usual;
  if (!fs::exists(path)) return usual;
  try {
    const auto json = nlohmann::json::parse(formats::read_file(path).bytes);
    return {.relative = json.value("rtol", usual.relative), .absolute = json.value("atol", usual.absolute)};
  } catch (const nlohmann::json::exception& error) {
    fail("{} must be an object in which rtol and atol are numbers: {}", path.string(), error.what());
  }
}

/// KIND_0.pb, KIND_1.pb and so on.
std::vector<fs::path> numbered_files(const fs::path& folder, std::string_view kind) {
  std::vector<fs::path> files;
  const auto next = [&] { return folder / fmt::format("{}_{}.pb", kind, files.size()); };
  while (fs::exists(next())) files.push_back(next());
  return files;
}

DataSet read_data_set(const fs::path& folder, const ir::Graph& graph) {
  const auto inputs = numbered_files(folder, "input"), outputs = numbered_files(folder, "output");
  // Old models list their weights among their inputs, and their data sets leave those out.
  const bool feeds_all = inputs.size() == graph.inputs.size();
  const auto is_fed = [&](const ir::Value* input) { return feeds_all || !input->default_value; };
  const size_t fed = std::ranges::count_if(graph.inputs, is_fed);
  if (inputs.size() != fed || outputs.size() != graph.outputs.size()) {
    fail("{} has {} input and {} output files, but the model needs {} and {}", folder.filename().string(),
         inputs.size(), outputs.size(), fed, graph.outputs.size());
  }
  DataSet data_set{.name = folder.filename()};
  auto file = inputs.begin();
  for (const ir::Value* input : graph.inputs) {
    data_set.inputs.push_back(is_fed(input) ? formats::read_datum(*file++, input->type) : Datum());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    data_set.expected.push_back(formats::read_datum(outputs[i], graph.outputs[i]->type));
  }
  return data_set;
}

bool fits(const DataSet& data_set, const ir::Graph& graph) {
  return std::ranges::equal(data_set.inputs, graph.inputs, [](const Datum& datum, const ir::Value* input) {
    return !datum || ir::fits(datum, input->type);
  });
}

}  // namespace

std::vector<fs::path> find_cases(std::span<const fs::path> roots) {
  std::vector<fs::path> cases;
  std::set<fs::path> listed;
  for (const fs::path& root : roots) {
    if (!fs::is_directory(root)) fail("{} is not a folder", root.string());
    std::set<fs::path> seen;
    std::vector<fs::path> found;
    collect_cases(root, seen, found);
    if (found.empty()) fail("there is no model.onnx at or under {}", root.string());
    for (const fs::path& folder : found) {
      if (listed.insert(fs::canonical(folder)).second) cases.push_back(folder);
    }
  }
  return cases;
}

Expectations::Expectations(const fs::path& folder, const ir::Model& model, bool has_pins)
    : output_names_(model.output_names), tolerance_(read_tolerance(folder / "data.json")) {
  for (const fs::path& child : subfolders(folder)) {
    if (child.filename().string().starts_with("test_data_set_")) {
      data_sets_.push_back(read_data_set(child, *model.graph));
    }
  }
  if (data_sets_.empty()) fail("there is no test_data_set_* folder beside model.onnx");
  const auto misfits = [&](const DataSet& data_set) { return !fits(data_set, *model.graph); };
  if (!has_pins || std::ranges::all_of(data_sets_, misfits)) return;
  if (const size_t count = std::erase_if(data_sets_, misfits))
    remark_ = fmt::format("the pins rule out {} of {} data sets", count, count + data_sets_.size());
}

std::optional<std::string> Expectations::check(const DataSet& data_set, std::span<const Datum> outputs) const {
  for (size_t i = 0; i < data_set.expected.size(); ++i) {
    if (const auto found = difference(outputs[i], data_set.expected[i], tolerance_)) {
      return fmt::format("{}, output {:?}: {}", data_set.name, output_names_[i], *found);
    }
  }
  return {};
}

}  // namespace clew::cli
