#include "formats/files.h"
#include "passes/inline_functions.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/protos.h"

namespace clew::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* add_weight = "(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }";

std::string with_external_weight(const std::string& location, const std::string& offset = "0") {
  onnx::ModelProto proto = proto_of(add_weight);
  onnx::TensorProto& weight = *proto.mutable_graph()->mutable_initializer(0);
  weight.clear_float_data();
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}}) {
    auto& entry = *weight.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return proto.SerializeAsString();
}

std::string result_of(const ir::Model& model) { return text(run_on_ort(model, {floats({2}, {10, 20})})[0]); }

TEST(Load, BadFilesNameTheirCause) {
  const Folder folder;
  const auto load = [&](std::string_view bytes) { return formats::read_model(put(folder / "m.onnx", bytes)); };
  EXPECT_ERROR(formats::read_model(folder / "absent.onnx"), "absent.onnx': No such file or directory");
  EXPECT_ERROR(formats::read_model(folder.path()), "Is a directory");
  EXPECT_ERROR(load(""), "m.onnx': it is empty");
  EXPECT_ERROR(load("hello, world"), "it is not an ONNX model");
  EXPECT_ERROR(load("<!DOCTYPE html><script>() => 1</script>"), "it is not an ONNX model");
  EXPECT_ERROR(load("version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\n"), "is a Git LFS pointer");
  EXPECT_ERROR(load(model_source("(float x) => (float y) { y = }")), "its ONNX text is malformed");
  const std::string whole = proto_of(add_weight).SerializeAsString();
  EXPECT_ERROR(load(whole.substr(0, whole.size() / 3)), "it is truncated or damaged");
}

TEST(Load, BadGraphsNameTheirCause) {
  EXPECT_ERROR(model_of("(float x) => (float y) { y = Add(x, z) z = Neg(y) }"), "a cycle through the value 'y'");
  EXPECT_ERROR(model_of("(float x) => (float y) { y = Add(x, z) }"), "the value 'z' is used but never defined");
  EXPECT_ERROR(model_of("(float x) => (float y) { y = Neg(x) y = Abs(x) }"), "the value 'y' is defined twice");
  EXPECT_ERROR(model_of("(float x) => (float y) { y = Neg(x) }", 99), "opset 99 of ai.onnx, and Clew knows 1 to 27");
  EXPECT_ERROR(model_of(R"((float x) => (float y) { y = Gelu<approximate = "fast">(x) })"),
               R"(approximate must be one of none, tanh, but is "fast")");
  EXPECT_ERROR(model_of("(float x) => (float y) <float[3] w = {1}> { y = Add(x, w) }"),
               "'w' needs 3 values, but has 1");
  EXPECT_ERROR(model_of("() => (float y) <float[4294967296,4294967296] y = {1}> {}"), "is too large");
  EXPECT_ERROR(model_of("(float x, int64 n) => (float y) { y = Add(x, n) }"), "must have the same type");
}

TEST(Load, DamagedBytesNeverCrash) {
  const std::string whole = proto_of(R"((float[2,3] x, bool c) => (float[?,?] y) <int64[1] n = {2}> {
    s = Softmax<axis = 0>(x)
    y = If<then_branch = t () => (float[?,?] a) { a = Slice<starts = [0], ends = [1]>(s) },
           else_branch = e () => (float[?,?] b) { b = Concat<axis = 1>(s, x) }>(c) })",
                                     9)
                                .SerializeAsString();
  int refused = 0;
  for (size_t i = 0; i < whole.size(); ++i) {
    for (const int change : {1, 0x20, 0x80}) {
      std::string damaged = whole;
      damaged[i] = static_cast<char>(damaged[i] ^ change);
      refused += error_of([&] { ir::verify(formats::parse_model(damaged)); }).starts_with("cannot read the model");
    }
  }
  EXPECT_GT(refused, whole.size());
}

TEST(Load, NestingHasALimit) {
  const auto nested = [](int depth) {
    std::string body = "y0 = Neg(x)";
    for (int i = 1; i <= depth; ++i) {
      body = fmt::format(
          "y{0} = If<then_branch = t () => (float y{1}) {{ {2} }}, "
          "else_branch = e () => (float z{0}) {{ z{0} = Abs(x) }}>(c)",
          i, i - 1, body);
    }
    return fmt::format("(float x, bool c) => (float y{}) {{ {} }}", depth, body);
  };
  EXPECT_EQ(formats::parse_model(proto_of(nested(150)).SerializeAsString()).graph->outputs[0]->type.str(), "float[]");
  EXPECT_ERROR(model_of(nested(250)), "nest more than 200 deep");
}

TEST(Load, NodesMayComeInAnyOrder) {
  EXPECT_EQ(ops_of(model_of(R"((float x, bool c) => (float y) {
    y = If<then_branch = t () => (float a) { a = Abs(z) }, else_branch = e () => (float b) { b = Exp(x) }>(c)
    z = Neg(x) })")),
            "Neg If Exp Abs");
}

TEST(Load, TextAsEditorsSaveIt) {
  const Folder folder;
  const auto path =
      put(folder / "m.txt", "\xEF\xBB\xBF# a comment\r\n" + model_source("\r\n" + std::string(add_weight)));
  EXPECT_EQ(result_of(formats::read_model(path)), "[11, 22]");
}

TEST(Load, SparseInitializers) {
  onnx::ModelProto proto = proto_of(add_weight);
  proto.mutable_graph()->clear_initializer();
  auto& sparse = *proto.mutable_graph()->add_sparse_initializer();
  sparse.add_dims(2);
  ASSERT_TRUE(onnx::OnnxParser::Parse(*sparse.mutable_values(), "float[1] w = {5}").IsOK());
  ASSERT_TRUE(onnx::OnnxParser::Parse(*sparse.mutable_indices(), "int64[1,1] {1}").IsOK());
  EXPECT_EQ(result_of(formats::parse_model(proto.SerializeAsString())), "[10, 25]");
  sparse.mutable_indices()->set_int64_data(0, 2);
  EXPECT_ERROR(formats::parse_model(proto.SerializeAsString()), "the sparse tensor 'w' has the index 2 out of range");
}

TEST(Load, ExternalDataStaysInsideTheFolder) {
  const Folder folder;
  fs::create_directories(folder / "model/data");
  const std::string weight(formats::bytes_of(floats({2}, {3, 4})));
  put(folder / "outside.bin", weight);
  put(folder / "model/data/w.bin", "x" + weight);
  fs::create_symlink(folder / "outside.bin", folder / "model/link.bin");
  const auto load = [&](const std::string& location, const std::string& offset = "0") {
    return formats::read_model(put(folder / "model/m.onnx", with_external_weight(location, offset)));
  };
  EXPECT_EQ(result_of(load("data/w.bin", "1")), "[13, 24]");
  EXPECT_EQ(result_of(load("data\\w.bin", "1")), "[13, 24]");
  EXPECT_ERROR(load("data/w.bin", "2"), "'data/w.bin' is truncated: 'w' needs 8 bytes at 2");
  EXPECT_ERROR(load("data/w.bin", "-1"), "which is not a count");
  EXPECT_ERROR(load("gone.bin"), "gone.bin' is missing; it holds the tensor 'w'");
  for (const std::string location : {"../outside.bin", "data/../../outside.bin", "link.bin"}) {
    EXPECT_ERROR(load(location), "lies outside the model's folder");
  }
  EXPECT_ERROR(load(folder / "outside.bin"), "lies outside the model's folder");
  EXPECT_ERROR(formats::parse_model(with_external_weight("w.bin")), "must be loaded from its file");
}

TEST(Load, LinksOfADownloadCache) {
  const Folder folder;
  fs::create_directories(folder / "blobs");
  fs::create_directories(folder / "snapshot");
  fs::create_symlink(put(folder / "blobs/1", with_external_weight("w.bin")), folder / "snapshot/m.onnx");
  fs::create_symlink(put(folder / "blobs/2", formats::bytes_of(floats({2}, {3, 4}))), folder / "snapshot/w.bin");
  EXPECT_EQ(result_of(formats::read_model(folder / "snapshot/m.onnx")), "[13, 24]");
}

TEST(Load, ExternalDataBesideALinksTarget) {
  const Folder folder;
  for (const char* name : {"real/data", "middle", "near"}) fs::create_directories(folder / name);
  const std::string weight(formats::bytes_of(floats({2}, {3, 4})));
  put(folder / "real/data/w.bin", weight);
  fs::create_symlink(put(folder / "outside.bin", weight), folder / "real/link.bin");
  fs::create_symlink("../real/m.onnx", folder / "middle/m.onnx");
  fs::create_symlink("../middle/m.onnx", folder / "near/m.onnx");
  const auto load = [&](const std::string& location) {
    put(folder / "real/m.onnx", with_external_weight(location));
    return formats::read_model(folder / "near/m.onnx");
  };
  EXPECT_EQ(result_of(load("data/w.bin")), "[13, 24]");
  for (const char* location : {"../outside.bin", "link.bin"}) {
    EXPECT_ERROR(load(location), "lies outside the model's folder");
  }
}

TEST(Load, AModelOutsideACacheCannotReadItsStore) {
  const Folder folder;
  for (const char* name : {"hub/blobs/bb", "model"}) fs::create_directories(folder / name);
  put(folder / "hub/blobs/.huggingface-shared-blobs", "1\n");
  fs::create_symlink(put(folder / "hub/blobs/bb/b", formats::bytes_of(floats({2}, {3, 4}))), folder / "model/w.bin");
  EXPECT_ERROR(formats::read_model(put(folder / "model/m.onnx", with_external_weight("w.bin"))),
               "lies outside the model's folder");
}

TEST(Load, KeepsDocsAndMetadataForASave) {
  onnx::ModelProto proto = proto_of(R"((float[2] x) => (float[2] y) <float[2] w = {1, 2}, float[2] a> {
      a = Add(x, w)
      y = Scan<num_scan_inputs = 1, body = b (float e) => (float f) { f = local.Twice(e) }>(a) }
    <domain: "local", opset_import: ["": 21]> Twice (v) => (r) { r = Add(v, v) })");
  proto.mutable_functions(0)->add_value_info()->set_name("v");
  const auto for_each_part = [](onnx::ModelProto& model, const auto& visit) {
    onnx::GraphProto& graph = *model.mutable_graph();
    onnx::GraphProto& body = *graph.mutable_node(1)->mutable_attribute(1)->mutable_g();
    onnx::FunctionProto& function = *model.mutable_functions(0);
    int number = 0;
    const auto visit_all = [&](auto*... parts) { (visit(*parts, std::to_string(number++)), ...); };
    visit_all(&graph, graph.mutable_input(0), graph.mutable_output(0), graph.mutable_initializer(0),
              graph.mutable_value_info(0), graph.mutable_node(0), &body, body.mutable_input(0), body.mutable_output(0),
              body.mutable_node(0), &function, function.mutable_node(0), function.mutable_value_info(0));
  };
  for_each_part(proto, [](auto& part, const std::string& label) {
    part.set_doc_string("doc " + label);
    part.add_metadata_props()->set_key(label);
    part.mutable_metadata_props(0)->set_value("value");
  });
  const Folder folder;
  formats::write_model(ir::clone(formats::parse_model(proto.SerializeAsString())), folder / "m.onnx");
  formats::check_model_file(folder / "m.onnx");
  onnx::ModelProto saved;
  ASSERT_TRUE(saved.ParseFromString(std::string(formats::read_file(folder / "m.onnx").bytes)));
  EXPECT_EQ(saved.ir_version(), 10);
  for_each_part(saved, [](const auto& part, const std::string& label) {
    EXPECT_EQ(part.doc_string(), "doc " + label);
    ASSERT_EQ(part.metadata_props_size(), 1) << label;
    EXPECT_EQ(part.metadata_props(0).key() + part.metadata_props(0).value(), label + "value");
  });
}

TEST(Load, KeepsTheDeclaredSizesOfScanOutputsForASave) {
  const ir::Model model = model_of(R"((int64[n,1] ends, float[k] x, bool[k] m) => (y, z)
    <int64[1] zero = {0}, int64 two = {2}> {
    y = Scan(ends) <num_scan_inputs = 1, body = b (int64[1] e) => (float[7] p) { p = Slice(x, zero, e) }>
    z = Loop(two, "") <body = l (int64 i, bool c) => (bool d, float[9] q) { d = Identity(c)  q = Compress(x, m) }> })");
  const std::string saved = formats::model_text(model);
  EXPECT_THAT(saved, testing::HasSubstr("float[7] p"));
  EXPECT_THAT(saved, testing::HasSubstr("float[9] q"));
}

TEST(Load, FunctionsAreKeptOncePerUse) {
  ir::Model model = model_of(R"((float[2] x) => (float[2] y) <float top = {100}> {
      a = local.Scale<by = 2.0>(x)  b = local.Scale<by = 2.0>(a)  y = local.Scale(b, top) }
    <domain: "local", opset_import: ["": 13]>
    Scale <by: float = 1.5> (v, most) => (r) {
      k = Constant<value_float: float = @by>()  p = Mul(v, k)  r = Clip(p, "", most) })",
                             13);
  EXPECT_EQ(ops_of(model), "Scale Scale Scale_1");
  EXPECT_EQ(result_of(model), "[60, 100]");
  const Folder folder;
  formats::write_model(model, folder / "m.onnx");
  formats::check_model_file(folder / "m.onnx");
  EXPECT_EQ(text(run_file_on_ort(folder / "m.onnx", model, {floats({2}, {10, 20})})[0]), "[60, 100]");
  EXPECT_EQ(formats::parse_model_text(formats::model_text(model)).functions.size(), 2);
  passes::inline_functions(model);
  EXPECT_EQ(ops_of(model), "Mul Clip Mul Clip Mul Clip");
  EXPECT_EQ(model.graph->nodes[0]->outputs[0]->type.str(), "float[2]");
}

TEST(Load, RunawayFunctionsAreRefused) {
  const auto function = [](int i, int callee) {
    return fmt::format(R"( <domain: "local"> F{0} (v) => (r) {{ a = local.F{1}(v) r = local.F{1}(a) }})", i, callee);
  };
  std::string source = "(float x) => (float y) { y = local.F0(x) }";
  EXPECT_ERROR(model_of(source + function(0, 0)), "the function 'F0' calls itself");
  for (int i = 0; i < 40; ++i) source += function(i, i + 1);
  EXPECT_ERROR(model_of(source), "its functions expand to more than 20000000 nodes");
}

TEST(Load, DataOfEveryKind) {
  const Folder folder;
  const Type tensor = Type::tensor(DType::float32);
  const Datum map = Datum::map(strings({"a", "b"}), floats({2}, {1, 2}));
  for (const Datum& datum : {Datum(strings({"x"})), Datum::sequence(tensor, {floats({}, {1})}), Datum::optional(tensor),
                             Datum::optional(tensor, floats({1}, {2})), map, Datum::sequence(map.type(), {map})}) {
    formats::write_datum(datum, folder / "d.pb");
    EXPECT_EQ(text(formats::read_datum(folder / "d.pb", datum.type())), text(datum));
  }
  EXPECT_ERROR(formats::read_datum(put(folder / "d.pb", "\x08")), "it is truncated, or not an ONNX tensor");
}

}  // namespace
}  // namespace clew::test
