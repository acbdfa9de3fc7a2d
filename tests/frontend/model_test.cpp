// Loaded models as functions, edits to them, and tensors in files.
#include <dlpack/dlpack.h>

#include <filesystem>

#include "formats/onnx.h"
#include "frontend/ways.h"

namespace clew::test {
namespace {

using testing::ElementsAre;

/// At an old opset, where Unsqueeze's axes are an attribute.
Model affine() {
  return Model::parse(R"(
    <ir_version: 6, opset_import: ["" : 11]>
    affine (float[n] x) => (float[n] y, float[1, n] row) <float[1] w = {2}> {
      scaled = Mul(x, w)
      y = Add(scaled, w)
      row = Unsqueeze<axes = [0]>(y)
    })");
}

TEST(Model, IsAFunctionAlsoTwiceAndInALoop) {
  const Model model = affine();
  const auto repeat = [&](Floats x) {
    const auto once = [&](Floats y) { return Floats(model(y)["y"]); };
    return For(2, once(once(x)), once);
  };
  expect_gives({30, 46}, repeat, Floats{0, 1});
}

TEST(Model, TakesACppSignature) {
  struct Result {
    Floats y, row;
  };
  const auto [y, row] = compile(affine().as<Result(Floats)>())({1, 2});
  expect_equal(y, {4, 6});
  EXPECT_THAT(row.shape(), ElementsAre(1, 2));
}

TEST(Model, EditsLeaveCopiesAndCompiledCodeAlone) {
  Model model = affine();
  const Model copy = model;
  const Executable compiled = compile(model);
  const Floats x = {1};
  expect_equal(Floats(model(x)[0]), {4});
  model.set_weight("w", Floats(model.weight("w")) + 1).rename("y", "result").pin("n", 1).set_metadata("k", "v");
  expect_equal(Floats(model(x)["result"]), {6});
  expect_equal(Floats(copy(x)["y"]), {4});
  expect_equal(Floats(compiled(x)["y"]), {4});
  EXPECT_EQ(model.inputs()[0].type.str(), "float[1]");
  EXPECT_EQ(saved_and_loaded(model).metadata().at("k"), "v");
}

TEST(Model, IsCutAtNamedValues) {
  expect_equal<Floats>(affine().cut({"scaled"}, {"y"})(Floats{1}), {3});
  const Model traced = trace([](Floats x) { return named("hidden", x + 1) * 2; }, Floats{0});
  expect_equal<Floats>(traced.cut({}, {"hidden"})(Floats{1}), {2});
}

/// Nothing if ONNX Runtime cannot run the case as it is, or gives another result each time.
std::optional<std::pair<std::vector<Value>, Values>> run_case(const Model& model, const std::filesystem::path& folder) {
  try {
    std::vector<Value> inputs;
    for (const Port& port : model.inputs()) {
      if (port.has_default) continue;
      const std::string name = "input_" + std::to_string(inputs.size()) + ".pb";
      inputs.emplace_back(formats::read_datum(folder / "test_data_set_0" / name, port.type));
    }
    return std::pair(inputs, model.call(inputs));
  } catch (const Error&) {
    return std::nullopt;
  }
}

TEST(Model, ConformanceCasesKeepTheirResultsInsideATrace) {
  const UseBackend on_ort(Backend::ort);
  int compared = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(CLEW_ONNX_TEST_DATA)) {
    if (entry.path().filename() != "model.onnx") continue;
    SCOPED_TRACE(entry.path());
    const Model model = load(entry.path());
    const bool is_random = count_nodes(model, "Bernoulli") + count_nodes(model, "RandomUniformLike") > 0;
    const auto plain = is_random ? std::nullopt : run_case(model, entry.path().parent_path());
    if (!plain) continue;
    const auto call = [&](const std::vector<Value>& inputs) { return model.call(inputs).as<std::vector<Value>>(); };
    EXPECT_NO_THROW(expect_values(execute(call, plain->first), plain->second.as<std::vector<Value>>()));
    ++compared;
  }
  EXPECT_GT(compared, 1300);
}

struct Layer {
  Floats weight;
  std::optional<Floats> bias;
};
struct Network {
  int heads = 2;
  std::vector<Layer> layers;
  Ints steps;
};

TEST(Files, WeightsAreSavedAndLoadedByMemberPath) {
  const Folder folder;
  const Network network{.layers = {{{1, 2}, Floats{3}}, {{4, 5}, {}}}, .steps = 7};
  save_weights(folder / "w", network);
  EXPECT_THAT(load_safetensors(folder / "w").names(),
              ElementsAre("layers.0.bias", "layers.0.weight", "layers.1.weight", "steps"));
  const auto loaded = load_weights<Network>(folder / "w");
  expect_equal(loaded, network);
  EXPECT_EQ(loaded.layers[1].weight.name(), "layers.1.weight");
  expect_equal(load_weights<Layer>(folder / "w", {}, {.prefix = "layers.1"}), network.layers[1]);
  expect_equal(load_weights<Floats>(folder / "w", {}, {.prefix = "steps", .convert = true}), 7);
}

TEST(Files, EveryMissingOrMisshapenWeightIsListed) {
  const Folder folder;
  save_safetensors(folder / "w", Values({Floats{1, 2}, Floats(1)}, {"layers.0.weight", "steps"}));
  const Network expected{.layers = {{Input<float>{"", {3}}, {}}, {}}};
  EXPECT_ERROR(load_weights(folder / "w", expected),
               "does not match the weights:\n  'layers.0.weight' is float[2], not float[3]\n"
               "  'layers.1.weight' is missing\n  'steps' is float[], not int64[*]");
}

TEST(Files, Npy) {
  const Folder folder;
  save_npy(folder / "a.npy", Ints{{1, 2}, {3, 4}});
  expect_equal(load_npy<int64_t>(folder / "a.npy"), {{1, 2}, {3, 4}});
  EXPECT_ERROR(load_npy<float>(folder / "a.npy"), "expected float[*], but the value is int64[2,2]");
}

TEST(DLPack, SharesDenseMemoryBothWays) {
  Floats original = {{1, 2}, {3, 4}};
  const void* address = original.array().data();
  const Floats back(from_dlpack(to_dlpack(original)));
  original.mutable_values()[0] = 9;
  EXPECT_EQ(back.array().data(), address);
  expect_equal(back, {{1, 2}, {3, 4}});
}

TEST(DLPack, CopiesStridedMemoryAndAlwaysCallsTheDeleter) {
  int32_t data[] = {0, 1, 2, 3, 4, 5, 6};
  int64_t shape[] = {3, 2}, strides[] = {-1, 3};
  int deleted = 0;
  DLManagedTensor managed{{data, {kDLCPU, 0}, 2, {kDLInt, 32, 1}, shape, strides, 3 * sizeof(int32_t)},
                          &deleted,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  expect_equal(Tensor<int32_t>(from_dlpack(&managed)), {{3, 6}, {2, 5}, {1, 4}});
  managed.dl_tensor.device.device_type = kDLCUDA;
  EXPECT_ERROR(from_dlpack(&managed), "copy it to the host first");
  EXPECT_EQ(deleted, 2);
}

TEST(Shaped, SizesAreBuiltIntoNativeCode) {
  const auto head = [](const Tensor<float>& x) { return op::ReduceSum(x[slice(0, 400)].shaped({400})); };
  const auto code = compile(trace(head, Input<float>{"x", {"n"}}));
  EXPECT_THAT(code.explain(), testing::HasSubstr("reducing [400]"));
  EXPECT_EQ(code(Tensor<float>::full({500}, 1)).item(), 400);
}

TEST(Model, FormulasForFunctionsOfDoublesLoadAsThoseFunctions) {
  const auto f = [](const Tensor<double>& x) {
    return For(2, op::Cos(x), [](const Tensor<double>& s) { return op::Atan(op::Cos(s)); });
  };
  const Model loaded = saved_and_loaded(trace(f, Tensor<double>{1, 2}));
  EXPECT_EQ(count_nodes(loaded, "Cos"), 2);
  EXPECT_EQ(count_nodes(loaded, "Sin"), 0);
  expect_equal(Tensor<double>(loaded(Tensor<double>{1, 2})), f(Tensor<double>{1, 2}));
}

}  // namespace
}  // namespace clew::test
