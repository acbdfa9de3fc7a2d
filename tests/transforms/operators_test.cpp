// The rule of each operator, on the models of ONNX's own node tests. Those have its attributes and optional inputs.
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "formats/onnx.h"
#include "ir/retype.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "ops/registry.h"
#include "transforms/checks.h"
#include "types/lattice.h"

namespace clew::test {
namespace {

namespace fs = std::filesystem;

/// Of these inputs, the results are not differentiable functions.
constexpr std::string_view kSettings = "indices scales roi ratio depth limit condition target_type";
/// Their results are random, or are no reals that depend on reals.
constexpr std::string_view kNotFunctions =
    "Bernoulli Multinomial RandomNormalLike RandomUniformLike DynamicQuantizeLinear "
    "QuantizeLinear QLinearConv QLinearMatMul MelWeightMatrix Cast CastLike BitCast";

struct Case {
  std::string name, op;
  /// With the inputs that vary; the others have become constants.
  Model model;
  Leaves x;
};

bool takes(const ops::Parameter& parameter, DType type) {
  return std::ranges::count(parameter.allowed, Type::tensor(type)) > 0;
}

Array converted(const Array& array, DType type) {
  std::vector<double> values(array.size());
  for (int64_t i = 0; i < array.size(); ++i) values[i] = array.real_at(i);
  return Array::from_reals(type, array.shape(), values);
}

/// Nothing unless it is one standard operator from floats to reals. Those floats become `type`, if the operator allows.
std::optional<Case> read_case(const fs::path& folder, DType type) {
  ir::Model model = formats::read_model(folder / "model.onnx");
  ir::Graph& graph = *model.graph;
  if (graph.nodes.size() != 1) return {};
  const ir::Node& node = *graph.nodes[0];
  if (!node.domain.empty() || node.version != 0 || !node.regions.empty() || ops::lists(kNotFunctions, node.op) ||
      (node.is("Dropout") && node.input(2)))
    return {};
  Leaves x;
  ir::ValueMap constants;
  size_t position = 0;
  for (ir::Value* input : std::exchange(graph.inputs, {})) {
    const Datum datum =
        formats::read_datum(folder / "test_data_set_0" / fmt::format("input_{}.pb", position++), input->type);
    const size_t place = std::ranges::find(node.inputs, input) - node.inputs.begin();
    if (!datum.is_tensor() || place == node.inputs.size()) return {};
    const ops::Parameter& parameter = *ops::parameter_at(ops::find_schema(node)->inputs, place);
    Array array = datum.array();
    if (is_real(array.dtype()) && array.dtype() != DType::float32 && array.dtype() != DType::float64) return {};
    const bool is_wide = is_real(array.dtype()) && takes(parameter, type);
    if (is_wide) array = converted(array, type);
    const bool is_setting = ops::lists(kSettings, parameter.name);
    if (is_wide && !is_setting) {
      input->type = array.type();
      graph.inputs.push_back(input);
      x.emplace_back(array);
    } else {
      constants[input] = graph.add_constant(array);
    }
  }
  ir::replace_uses(graph, constants);
  for (ir::Value* output : node.outputs) {
    if (output) output->type = {};
  }
  ops::infer(model);
  std::erase_if(graph.outputs, [&](const ir::Value* y) { return y->type.dtype() != type; });
  model.output_names.resize(graph.outputs.size());
  if (x.empty() || graph.outputs.empty()) return {};
  // A call with open sizes must fit too.
  for (ir::Value* input : graph.inputs) input->type = without_shapes(input->type);
  return Case{folder.filename(), node.op, Model(std::move(model)), x};
}

bool is_finite(const Leaves& values) {
  return std::ranges::all_of(values, [](const Value& x) {
    const Array& array = x.datum().array();
    for (int64_t i = 0; i < array.size(); ++i) {
      if (!std::isfinite(array.real_at(i))) return false;
    }
    return true;
  });
}

/// Away from the ties and kinks that the cases' round numbers lie on.
Leaves nearby(Leaves x, oracle::Dice& dice) {
  for (Value& each : x) each = jittered(each, dice, 0.02, 0.002);
  return x;
}

/// Calls `check` on two cases of each operator, or with CLEW_TEST_CASES set, on all whose names hold that text. Gives
/// the operators.
std::set<std::string> for_each_case(DType type,
                                    const std::function<void(const Case&, const Subject&, oracle::Dice&)>& check,
                                    const std::function<bool(const std::string& op)>& is_wanted = {}) {
  const char* wanted = std::getenv("CLEW_TEST_CASES");
  std::map<std::string, std::vector<Case>> by_operator;
  for (const fs::path& folder :
       std::set<fs::path>(fs::directory_iterator(fs::path(CLEW_ONNX_TEST_DATA) / "node"), {})) {
    const std::string name = folder.filename();
    if (name.find("_expanded") != std::string::npos || (wanted && name.find(wanted) == std::string::npos)) continue;
    if (auto found = read_case(folder, type); found && is_finite(found->x)) by_operator[found->op].push_back(*found);
  }
  std::set<std::string> covered;
  for (auto& [op, cases] : by_operator) {
    if (is_wanted && !is_wanted(op)) continue;
    oracle::Dice dice(op.size());
    std::vector<int64_t> order(cases.size());
    std::iota(order.begin(), order.end(), 0);
    dice.shuffle(order);
    size_t done = 0;
    for (const int64_t i : order) {
      if (done == 2 && !wanted) break;
      const Case& each = cases[i];
      SCOPED_TRACE(each.name);
      const Untyped function = [&](const Leaves& x) { return each.model.call(x).as<Leaves>(); };
      // ONNX's definitions of these need fixed sizes.
      const bool may_be_open = !ops::lists("CausalConvWithState LinearAttention", op);
      const Subject subject{function, nearby(each.x, dice), done % 2 == 1 && may_be_open};
      if (!is_finite(compile(trace(function, subject.x))(subject.x))) continue;
      ++done, covered.insert(op);
      EXPECT_EQ(error_of([&] { check(each, subject, dice); }), "(no error was thrown)");
    }
  }
  return covered;
}

TEST(OperatorRules, MatchCentralDifferences) {
  const std::set<std::string> covered =
      for_each_case(DType::float64, [](const Case&, const Subject& subject, oracle::Dice& dice) {
        expect_right_derivatives(subject, dice,
                                 std::getenv("CLEW_TEST_CASES") || (!subject.is_open && dice.chance(3)) ? 2 : 1);
      });
  if (std::getenv("CLEW_TEST_CASES")) return;
  std::string others;
  for (const ops::Schema* schema : ops::schemas_of("")) {
    const auto takes_doubles = [](const ops::Parameter& parameter) { return takes(parameter, DType::float64); };
    if (std::ranges::any_of(schema->inputs, takes_doubles) && std::ranges::any_of(schema->outputs, takes_doubles) &&
        !covered.contains(schema->name) && !ops::lists(kNotFunctions, schema->name))
      others += schema->name + ' ';
  }
  // The other tests of this folder have these.
  EXPECT_EQ(others, "EyeLike GlobalLpPool Loop MaxRoiPool Scan SimplifiedLayerNormalization Trilu ");
}

TEST(OperatorRules, MatchCentralDifferencesOfFloatsWhereThereAreNoDoubles) {
  const auto lacks_doubles = [](const std::string& op) {
    return !takes(ops::find_schema("", op)->inputs[0], DType::float64);
  };
  const auto check = [](const Case&, const Subject& subject, oracle::Dice& dice) {
    expect_right_derivatives(subject, dice);
  };
  EXPECT_THAT(for_each_case(DType::float32, check, lacks_doubles), testing::Contains("LinearAttention"));
}

TEST(OperatorRules, RunOnOrt) {
  for_each_case(DType::float32, [](const Case& each, const Subject& subject, oracle::Dice& dice) {
    // ONNX Runtime's own result fails these cases.
    if (each.name.starts_with("test_resize_downsample_scales") && each.name.ends_with("_align_corners")) return;
    // Some operators are newer than ONNX Runtime.
    const auto run = [&] { Executable(each.model, {.backend = Backend::ort}).call(subject.x); };
    if (error_of(run) == "(no error was thrown)") expect_derivatives_on_ort(subject, dice);
  });
}

TEST(OperatorRules, MapAsAHostLoopDoes) {
  for_each_case(DType::float64, [](const Case& each, const Subject& subject, oracle::Dice& dice) {
    // The shapes of their results depend on the data.
    if (each.op == "Unique" || each.op == "Range") return;
    std::vector<bool> is_batched(subject.x.size());
    for (size_t i = 0; i < is_batched.size(); ++i) is_batched[i] = dice.chance(2);
    is_batched[subject.is_open ? dice.between(0, std::ssize(is_batched) - 1) : 0] = true;
    std::vector<Leaves> items(3, subject.x);
    for (Leaves& item : items) {
      const Leaves own = nearby(each.x, dice);
      for (size_t i = 0; i < item.size(); ++i) item[i] = is_batched[i] ? own[i] : item[i];
    }
    expect_batch_as_loop(subject, items, is_batched);
  });
}

}  // namespace
}  // namespace clew::test
