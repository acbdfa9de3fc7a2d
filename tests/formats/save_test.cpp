#include <sys/resource.h>

#include <csignal>

#include "clew/clew.h"
#include "formats/files.h"
#include "ops/libonnx/protos.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/models.h"
#include "support/protos.h"

namespace clew::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// Adds up a weight of 2^16 equal numbers, which it reads twice.
ir::Model weighty(double value) {
  ir::Model model{.output_names = {"y"}};
  ir::Graph& graph = *model.graph;
  const Array weight = floats({1 << 16}, std::vector(1 << 16, value));
  ir::Value* top = graph.add_node("Max", {graph.add_constant(weight, "w"), graph.add_constant(weight)})->outputs[0];
  graph.outputs = graph.add_node("ReduceMean", {top})->outputs;
  graph.outputs[0]->type = Type::parse("float[1]");
  return model;
}

std::string result_of(const fs::path& path) { return text(run_file_on_ort(path, formats::read_model(path), {})[0]); }
std::string contents(const fs::path& path) { return std::string(formats::read_file(path).bytes); }
auto file_count(const Folder& folder) { return std::distance(fs::directory_iterator(folder.path()), {}); }
int opset_of(std::string_view graph, int requested = 0) {
  return formats::choose_opsets(model_of(graph, 27), requested)[""];
}

constexpr formats::WriteOptions external{.external_data_above = 0};

TEST(Save, StampsTheOldestOpsetThatMeansTheSame) {
  EXPECT_EQ(opset_of("(float x) => (double y) { y = Cast<to = 11, saturate = 1>(x) }"), 18);
  EXPECT_EQ(opset_of("(float x) => (float y) { q = Cast<to = 22>(x) y = Cast<to = 1>(q) }"), 21);
  EXPECT_EQ(opset_of("(string x) => (bool y) { y = Equal(x, x) }"), 19);
  EXPECT_EQ(opset_of("(float x) => (float y) { y = Gelu(x) }"), 20);
  EXPECT_EQ(opset_of(R"((float[2] x, int64[2] p) => (float[?] y) { y = Pad<mode = "wrap">(x, p) })"), 19);
  EXPECT_EQ(
      opset_of(
          "(float[1,1,4] x) => (float[1,1,2] y) { y = MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>(x) }"),
      18);
  EXPECT_EQ(
      opset_of(
          "(float[1,1,2] x) => (float[1,1,1] y) { y = MaxPool<kernel_shape = [1], strides = [2], ceil_mode = 1>(x) }"),
      22);
  EXPECT_EQ(
      opset_of(R"((string x) => (bool y) { y = local.Same(x) } <domain: "local"> Same (v) => (r) { r = Equal(v, v) })"),
      19);
  EXPECT_THAT(formats::model_text(model_of("(float x) => (float y) { y = Gelu(x) }")),
              HasSubstr(R"(<ir_version: 9, opset_import: ["": 20]>)"));
}

TEST(Save, HonoursOrRefusesARequestedOpset) {
  const char* gelu = "(float x) => (float y) { y = Gelu(x) }";
  EXPECT_EQ(opset_of(gelu, 23), 23);
  EXPECT_ERROR(opset_of(gelu, 19), "cannot save at opset 19: Gelu needs opset 20 or later");
  EXPECT_ERROR(opset_of(gelu, 11), "Clew writes opsets 18 to 27");
  EXPECT_ERROR(opset_of("(float x) => (float y) { y = Gleu(x) }"), "Gleu is not an operator of ai.onnx");
}

TEST(Save, KeepsNamesTypesMetadataAndBits) {
  ir::Model model = model_of(R"((float[n,2] "in 1") => (float[n,2] "in 1", float[n,2] y, float[3] w)
    <float[3] w = {0.1, -inf, 16777216}> { a = Neg("in 1") y = Abs(a) })");
  model.doc = "a \"quoted\" line\nand another";
  model.metadata["key"] = "value";
  for (const ir::Model& copy :
       {formats::parse_model(formats::serialize_model(model)), formats::parse_model_text(formats::model_text(model))}) {
    EXPECT_EQ(copy.output_names, model.output_names);
    EXPECT_EQ(copy.graph->inputs[0]->name, "in 1");
    EXPECT_EQ(copy.doc, model.doc);
    EXPECT_EQ(copy.metadata, model.metadata);
    EXPECT_EQ(run_on_ort(copy, {floats({0, 2}, {})})[2].array(), model.graph->outputs[2]->constant);
  }
  EXPECT_THAT(formats::model_text(model), HasSubstr("float[n,2] a\n"));
  model.output_names[2] = "y";
  EXPECT_ERROR(formats::serialize_model(model), "two of the model's inputs and outputs are named 'y'");
}

void set_entry(onnx::StringStringEntryProto& entry, const char* key, const char* value) {
  entry.set_key(key);
  entry.set_value(value);
}

/// Simplifying would fold `t` and remove `same`, and no node reads `scale` or `rate`.
onnx::ModelProto with_foldable_values() {
  return proto_of(R"((float[n,2] x) => (float[n,2] y) <float[2] w = {1, 2}, float scale = {0.5}, float rate = {0.25}> {
    t = Neg(w) same = Identity(x) a = Add(same, t) y = LeakyRelu<alpha = 0.5>(a) })");
}

Model loaded(const onnx::ModelProto& proto) { return Model(formats::parse_model(proto.SerializeAsString())); }

onnx::ModelProto saved(const Model& model, const SaveOptions& options = {}) {
  const Folder folder;
  model.save(folder / "m.onnx", options);
  formats::check_model_file(folder / "m.onnx");
  onnx::ModelProto proto;
  EXPECT_TRUE(proto.ParseFromString(contents(folder / "m.onnx")));
  return proto;
}

std::string value_of_initializer(const onnx::ModelProto& proto, const std::string& name) {
  for (const auto& tensor : proto.graph().initializer()) {
    if (tensor.name() == name) return text(ops::from_proto(tensor));
  }
  return "none";
}

TEST(Save, KeepsDenotationsAndTheDocsOfAttributes) {
  onnx::ModelProto proto = with_foldable_values();
  onnx::GraphProto& graph = *proto.mutable_graph();
  graph.mutable_node(3)->mutable_attribute(0)->set_doc_string("the slope");
  for (onnx::TypeProto* type : {graph.mutable_input(0)->mutable_type(), graph.mutable_output(0)->mutable_type()}) {
    type->set_denotation("TENSOR");
    type->mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_denotation("DATA_BATCH");
  }
  const onnx::ModelProto copy = saved(loaded(proto));
  EXPECT_EQ(copy.graph().input(0).SerializeAsString(), graph.input(0).SerializeAsString());
  EXPECT_EQ(copy.graph().output(0).SerializeAsString(), graph.output(0).SerializeAsString());
  ASSERT_EQ(copy.graph().node_size(), 2);
  EXPECT_EQ(copy.graph().node(1).attribute(0).doc_string(), "the slope");
  const auto pinned = saved(loaded(proto).pin("n", 3)).graph().input(0).type().tensor_type().shape().dim(0);
  EXPECT_EQ(pinned.denotation() + std::to_string(pinned.dim_value()), "DATA_BATCH3");
}

TEST(Save, KeepsQuantizationAnnotationsAndWhatTheyName) {
  onnx::ModelProto proto = with_foldable_values();
  onnx::TensorAnnotation& annotation = *proto.mutable_graph()->add_quantization_annotation();
  annotation.set_tensor_name("same");
  set_entry(*annotation.add_quant_parameter_tensor_names(), "SCALE_TENSOR", "scale");
  const onnx::ModelProto copy = saved(loaded(saved(loaded(proto))));
  ASSERT_EQ(copy.graph().quantization_annotation_size(), 1);
  EXPECT_EQ(copy.graph().quantization_annotation(0).SerializeAsString(), annotation.SerializeAsString());
  EXPECT_EQ(copy.graph().node(1).output(0), "same");
  EXPECT_EQ(value_of_initializer(copy, "scale"), value_of_initializer(proto, "scale"));

  const Model part = loaded(proto).cut({"a"}, {"y"});
  EXPECT_ERROR(saved(part), "quantization annotation names the value 'same', which is gone");
  const Model call = trace([&](const Tensor<float>& a) { return Tensor<float>(part(a)); }, Input<float>{"a", {"n", 2}});
  EXPECT_EQ(saved(call).graph().node_size(), 1);
}

TEST(Save, KeepsDeviceConfigurationsThroughRenaming) {
  onnx::ModelProto proto = with_foldable_values();
  proto.set_ir_version(11);
  proto.add_configuration()->set_name("pair");
  proto.mutable_configuration(0)->set_num_devices(2);
  auto& devices = *proto.mutable_graph()->mutable_node(1)->add_device_configurations();
  devices.set_configuration_id("pair");
  devices.add_sharding_spec()->set_tensor_name("x");
  devices.mutable_sharding_spec(0)->add_device(1);
  const onnx::ModelProto copy = saved(loaded(proto).rename("x", "image"));
  devices.mutable_sharding_spec(0)->set_tensor_name("image");
  EXPECT_EQ(copy.ir_version(), 11);
  ASSERT_EQ(copy.configuration_size(), 1);
  EXPECT_EQ(copy.configuration(0).SerializeAsString(), proto.configuration(0).SerializeAsString());
  ASSERT_EQ(copy.graph().node(1).device_configurations_size(), 1);
  EXPECT_EQ(copy.graph().node(1).device_configurations(0).SerializeAsString(), devices.SerializeAsString());
}

TEST(Save, KeepsTrainingInformationOrSaysWhyNot) {
  onnx::ModelProto proto = with_foldable_values();
  onnx::TrainingInfoProto& training = *proto.add_training_info();
  *training.mutable_algorithm() =
      proto_of("() => (float[2] next) { mean = ReduceMean(a) step = Mul(mean, rate) next = Sub(w, step) }").graph();
  set_entry(*training.add_update_binding(), "w", "next");
  for (const int opset : {18, 21}) {
    proto.mutable_opset_import(0)->set_version(opset);
    const onnx::ModelProto copy = saved(loaded(proto));
    ASSERT_EQ(copy.training_info_size(), 1);
    EXPECT_EQ(copy.training_info(0).SerializeAsString(), training.SerializeAsString());
    EXPECT_EQ(copy.opset_import(0).version(), opset);
    for (const char* name : {"w", "rate"})
      EXPECT_EQ(value_of_initializer(copy, name), value_of_initializer(proto, name));
  }
  EXPECT_ERROR(saved(loaded(proto).rename("w", "v")), "training information names the value 'w'");
  proto.mutable_opset_import(0)->set_version(13);
  EXPECT_ERROR(saved(loaded(proto)), "training information has a ReduceMean of opset 13");
  training.mutable_algorithm()->mutable_node(0)->set_op_type("Relu");
  EXPECT_EQ(saved(loaded(proto)).training_info_size(), 1);
}

TEST(Save, ControlFlowTakesItsPortableForm) {
  const ir::Model model = model_of(R"((float[1] x) => (float[1] y, float[1] z) <float[1] top = {5}> {
    y, z = Loop<body = b (int64 i, bool c, float[1] a, float[1] e) => (bool[1] go, float[1] next, float[1] x) {
      next = Add(a, a) go = Less(next, top) }>("", "", x, top) })");
  const Folder folder;
  formats::write_model(model, folder / "m.onnx");
  formats::check_model_file(folder / "m.onnx");
  const ir::Model saved = formats::read_model(folder / "m.onnx");
  EXPECT_EQ(ops_of(saved), "Loop Add Less Reshape Identity");
  EXPECT_TRUE(saved.graph->nodes[0]->input(0) && saved.graph->nodes[0]->input(1));
  EXPECT_EQ(text(run_file_on_ort(folder / "m.onnx", model, {floats({1}, {1})})[0]), "[8]");
}

TEST(Save, IsRepeatableAndStoresAWeightOnce) {
  const Folder folder;
  formats::write_model(weighty(3), folder / "m.onnx");
  EXPECT_TRUE(contents(folder / "m.onnx") == formats::serialize_model(weighty(3)));
  EXPECT_LT(fs::file_size(folder / "m.onnx"), (1 << 18) + 1000);
  EXPECT_EQ(result_of(folder / "m.onnx"), "[3]");
}

TEST(Save, KeepsTheDataOfEveryCopyOfTheOldModel) {
  const Folder folder;
  const fs::path path = folder / "m.onnx";
  formats::write_model(weighty(3), path, external);
  formats::check_model_file(path);
  const ir::Model loaded = formats::read_model(path);
  formats::write_model(weighty(4), path, external);
  EXPECT_EQ(result_of(path), "[4]");
  fs::copy_file(path, folder / "copied.onnx");
  for (int i = 0; i < 2; ++i) formats::write_model(loaded, path, external);
  EXPECT_EQ(result_of(path), "[3]");

  fs::copy_file(path, folder / "best.onnx");
  formats::write_model(weighty(6), path);
  EXPECT_EQ(result_of(folder / "copied.onnx"), "[4]");
  EXPECT_EQ(result_of(folder / "best.onnx"), "[3]");
  EXPECT_EQ(file_count(folder), 5);
}

/// Saves with too little room. Unless its signal is ignored, that kills the process midway.
void save_without_room(const fs::path& path, const formats::WriteOptions& options, bool survive) {
  const rlimit no_core{0, 0};
  const rlimit room{100'000, 100'000};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_FSIZE, &room);
  if (survive) std::signal(SIGXFSZ, SIG_IGN);
  std::fputs(error_of([&] { formats::write_model(weighty(4), path, options); }).c_str(), stderr);
  std::_Exit(0);
}

TEST(SaveDeathTest, AFullDiskOrAKillKeepsTheOldModel) {
  for (const formats::WriteOptions& options : {formats::WriteOptions(), external}) {
    const Folder folder;
    formats::write_model(weighty(3), folder / "m.onnx", options);
    const auto files = file_count(folder);
    EXPECT_EXIT(save_without_room(folder / "m.onnx", options, true), testing::ExitedWithCode(0),
                "cannot write .*: File too large");
    EXPECT_EQ(file_count(folder), files);
    EXPECT_EXIT(save_without_room(folder / "m.onnx", options, false), testing::KilledBySignal(SIGXFSZ), "");
    EXPECT_EQ(file_count(folder), files);
    EXPECT_EQ(result_of(folder / "m.onnx"), "[3]");
  }
}

TEST(Save, IntoAMissingFolder) {
  const Folder folder;
  EXPECT_ERROR(formats::write_model(weighty(1), folder / "no/m.onnx"), "no/m.onnx': No such file or directory");
}

}  // namespace
}  // namespace clew::test
