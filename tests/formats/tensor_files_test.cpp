#include "formats/files.h"
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "support/arrays.h"
#include "support/errors.h"
#include "support/folder.h"

namespace clew::test {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& descr, const std::string& shape, const std::string& data, bool fortran = false,
                char version = 1) {
  const std::string header =
      "{'descr': " + descr + ", 'fortran_order': " + (fortran ? "True" : "False") + ", 'shape': " + shape + ", }\n";
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string read(const std::string& bytes) { return text(formats::parse_npy(bytes)); }

TEST(Npy, ReadsWhatNumPyWrites) {
  for (const char version : {1, 2, 3}) EXPECT_EQ(read(npy("'<i2'", "(2,)", "\1\0\0\1"s, false, version)), "[1, 256]");
  EXPECT_EQ(read(npy("'>i2'", "(2L,)", "\1\0\0\1"s)), "[256, 1]");
  EXPECT_EQ(read(npy("'>c8'", "()", "\x3f\x80\0\0\xc0\0\0\0"s)), "1-2i");
  EXPECT_EQ(formats::parse_npy(npy("'|u1'", "(2, 1, 3)", "\1\4\2\5\3\6", true)),
            integers({2, 1, 3}, {1, 2, 3, 4, 5, 6}, DType::uint8));
  EXPECT_EQ(formats::parse_npy(npy("'<f8'", "(0, 3)", "", true)).type().str(), "double[0,3]");
  EXPECT_EQ(read(npy("'|S2'", "(2,)", "a\0bc"s)), R"(["a", "bc"])");
  EXPECT_EQ(formats::parse_npy(npy("'>U2'", "(1,)", "\0\0\0\xe9\0\0\0\0"s)), strings({"é"}));
}

TEST(Npy, BadFilesNameTheirCause) {
  EXPECT_ERROR(read("PK\3\4"), "not a .npy file but a zip archive");
  EXPECT_ERROR(read(npy("'<f4'", "(2,)", "1234567")), "it is truncated: 7 bytes are too few for float[2]");
  EXPECT_ERROR(read(npy("'<f4'", "(2,)", "").substr(0, 20)), "truncated inside its header");
  EXPECT_ERROR(read(npy("'|O'", "()", "")), "pickled Python objects");
  EXPECT_ERROR(read(npy("[('a', '<f4')]", "()", "")), "it holds records");
  EXPECT_ERROR(read(npy("'<M8[s]'", "()", "")), R"(element type "M8[s]" has no ONNX equivalent)");
  EXPECT_ERROR(read(npy("'<f4'", "(-1,)", "")), "no valid size");
  EXPECT_ERROR(read(npy("'<f4'", "(9999999999, 9999999999)", "")), "is too large");
}

TEST(Npy, WritesWhatItReads) {
  const Folder folder;
  for (const Array& array :
       {floats({}, {1.5}), floats({2, 0}, {}), integers({3}, {1, 0, 1}, DType::boolean), strings({"", "né"})}) {
    formats::write_npy(array, folder / "a.npy");
    EXPECT_EQ(formats::read_npy(folder / "a.npy"), array);
  }
  EXPECT_ERROR(formats::write_npy(integers({}, {1}, DType::bfloat16), folder / "a.npy"), "NumPy has no bfloat16 type");
}

TEST(Safetensors, WritesWhatItMaps) {
  const Folder folder;
  const formats::Safetensors written{{{"a", integers({3}, {1, 2, 3}, DType::int8)},
                                      {"b.\"weight\"", integers({1, 2}, {4, 5}, DType::bfloat16)},
                                      {"c", integers({}, {6})},
                                      {"empty", floats({0}, {})}},
                                     {{"format", "pt"}}};
  formats::write_safetensors(written, folder / "w");
  const formats::Safetensors mapped = formats::read_safetensors(folder / "w");
  formats::write_safetensors({}, folder / "w");
  EXPECT_EQ(mapped.tensors, written.tensors);
  EXPECT_EQ(mapped.metadata, written.metadata);
  EXPECT_ERROR(formats::write_safetensors({{{"s", strings({"x"})}}}, folder / "w"), "no string type for 's'");
}

TEST(Safetensors, NarrowReals) {
  const Folder folder;
  const std::string header = R"({"a": {"dtype": "F8_E4M3FNUZ", "shape": [1], "data_offsets": [0, 1]},
    "b": {"dtype": "F8_E5M2FNUZ", "shape": [1], "data_offsets": [1, 2]},
    "c": {"dtype": "F4", "shape": [1, 2], "data_offsets": [2, 3]}})";
  formats::write_file(folder / "w", static_cast<char>(header.size()) + std::string(7, '\0') + header + "HH\xa7");
  const formats::Safetensors file = formats::read_safetensors(folder / "w");
  EXPECT_EQ(text(file.tensors.at("a")) + text(file.tensors.at("b")) + text(file.tensors.at("c")), "[2][4][[6, -1]]");
  formats::write_safetensors(file, folder / "w");
  EXPECT_EQ(formats::read_safetensors(folder / "w").tensors, file.tensors);
  const Array odd = Array::allocate(DType::float4e2m1, std::array{int64_t{3}});
  EXPECT_ERROR(formats::write_safetensors({{{"odd", odd}}}, folder / "w"), "an even number of 4-bit elements in 'odd'");
}

TEST(Safetensors, BadFilesNameTheirCause) {
  const Folder folder;
  const auto load = [&](const std::string& entry, const std::string& data) {
    const std::string header = R"({"w": )" + entry + "}";
    formats::write_file(folder / "w", static_cast<char>(header.size()) + std::string(7, '\0') + header + data);
    return formats::read_safetensors(folder / "w");
  };
  const std::string entry = R"({"dtype": "I16", "shape": [1], "data_offsets": [0, 2]})";
  EXPECT_EQ(text(load(entry, "\1\1").tensors.at("w")), "[257]");
  EXPECT_ERROR(load(entry, "\1"), "it is truncated: the tensor 'w' ends past the end of the file");
  EXPECT_ERROR(load(R"({"dtype": "I16", "shape": [2], "data_offsets": [0, 2]})", "ab"), "'w' needs 4 bytes");
  EXPECT_ERROR(load(R"({"dtype": "Q3"})", ""), "unknown element type 'Q3'");
  EXPECT_ERROR(load(R"({"dtype": "I16", "shape": [1.5], "data_offsets": [0, 2]})", "ab"), "1.5 is not a whole number");
  EXPECT_ERROR(load(R"({"dtype": "I16", "shape": [1], "data_offsets": [-2, 2]})", "ab"), "-2 is not a whole number");
  EXPECT_ERROR(load("[", ""), "its header is malformed");
}

}  // namespace
}  // namespace clew::test
