// Loading and saving keep the result of each of ONNX's test cases that ONNX Runtime gets right.
#include <fstream>

#include "ir/splice.h"
#include "ops/expand.h"
#include "ops/infer.h"
#include "ops/schema.h"
#include "passes/simplify.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/models.h"

namespace clew::test {
namespace {

namespace fs = std::filesystem;

std::vector<Datum> read_data(const fs::path& folder, std::string_view role, const std::vector<ir::Value*>& values) {
  std::vector<Datum> data;
  for (const ir::Value* value : values) {
    const fs::path path = folder / "test_data_set_0" / fmt::format("{}_{}.pb", role, data.size());
    data.push_back(fs::exists(path) ? formats::read_datum(path, value->type) : Datum());
  }
  return data;
}

/// A model that calls the given one, as a trace does.
ir::Model caller_of(const ir::Model& model) {
  ir::Model caller{.output_names = model.output_names};
  for (const ir::Value* input : model.graph->inputs) {
    caller.graph->add_input(input->type, input->name)->default_value = input->default_value;
  }
  caller.graph->outputs = ir::splice(model, *caller.graph, caller.graph->inputs, caller.functions);
  ops::infer(caller);
  return caller;
}

/// A model of one node, with that node's function body for a graph. Nothing if there is none.
std::optional<ir::Model> expansion_of(const ir::Model& model) {
  const ir::Graph& graph = *model.graph;
  if (graph.nodes.size() != 1 || !ops::find_schema(*graph.nodes[0])) return std::nullopt;
  const auto body = ops::expand(*graph.nodes[0]);
  if (!body) return std::nullopt;
  ir::Model expanded = ir::clone(model);
  const auto node = std::move(expanded.graph->nodes[0]);
  expanded.graph->nodes.clear();
  std::erase(node->inputs, nullptr);
  expanded.graph->outputs = ir::splice(*body, *expanded.graph, node->inputs);
  return expanded;
}

/// Whether ONNX Runtime gets the original right.
bool check_case(const fs::path& folder, const Folder& scratch) {
  const ir::Model model = formats::read_model(folder / "model.onnx");
  ir::verify(model);
  ir::Model simplified = ir::clone(model);
  passes::simplify(simplified);
  ir::verify(simplified);
  const fs::path saved = scratch / "saved.onnx";
  std::ofstream(saved, std::ios::binary) << formats::serialize_model(simplified);
  formats::check_model_file(saved);
  EXPECT_TRUE(formats::serialize_model(formats::parse_model_text(formats::model_text(simplified))) ==
              formats::serialize_model(formats::read_model(saved)));

  if (const auto expanded = expansion_of(model)) {
    ir::verify(*expanded);
    for (size_t i = 0; i < model.graph->outputs.size(); ++i) {
      EXPECT_EQ(expanded->graph->outputs.at(i)->type.dtype(), model.graph->outputs[i]->type.dtype());
    }
  }

  const auto inputs = read_data(folder, "input", model.graph->inputs);
  const auto expected = read_data(folder, "output", model.graph->outputs);
  try {
    if (!are_close(run_file_on_ort(folder / "model.onnx", model, inputs), expected)) return false;
  } catch (const Error&) {
    return false;
  }
  EXPECT_TRUE(are_close(run_file_on_ort(saved, model, inputs), expected));
  EXPECT_TRUE(are_close(run_on_ort(caller_of(model), inputs), expected));
  return true;
}

int check_suite(const char* name) {
  const Folder scratch;
  int compared = 0;
  for (const auto& entry : fs::directory_iterator(fs::path(CLEW_ONNX_TEST_DATA) / name)) {
    SCOPED_TRACE(entry.path().filename().string());
    EXPECT_NO_THROW(compared += check_case(entry.path(), scratch));
  }
  return compared;
}

// Each case is checked on its own. The counts show that ONNX Runtime did run them: 1.24 gets 1527, 16 and 83 right.
TEST(RoundTrip, NodeCases) { EXPECT_GE(check_suite("node"), 1500); }
TEST(RoundTrip, SimpleCases) { EXPECT_GE(check_suite("simple"), 15); }
TEST(RoundTrip, PyTorchCases) { EXPECT_GE(check_suite("pytorch-converted") + check_suite("pytorch-operator"), 80); }

}  // namespace
}  // namespace clew::test
