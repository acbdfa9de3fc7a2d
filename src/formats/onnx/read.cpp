// Models from files, bytes and text.
#include <google/protobuf/io/zero_copy_stream.h>
#include <onnx/checker.h>
#include <onnx/defs/parser.h>

#include "formats/onnx.h"
#include "formats/onnx/import.h"
#include "ops/libonnx/protos.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

/// libonnx's parser recurses on brackets without a limit.
constexpr int most_open_brackets = 1000;

/// A binary model starts with a field's tag, and none that it has is one of these characters.
bool is_text(std::string_view bytes) {
  bytes = without_byte_order_mark(bytes);
  const size_t first = bytes.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && (bytes[first] == '#' || bytes[first] == '<') &&
         bytes.find("opset_import") != std::string_view::npos;
}

class PieceStream final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit PieceStream(FileBytes file) : reader_{std::move(file)} {}

  bool Next(const void** data, int* size) override {
    const std::string_view piece = reader_.next();
    *data = piece.data(), *size = static_cast<int>(piece.size());
    return !piece.empty();
  }
  void BackUp(int count) override { reader_.given -= count; }
  bool Skip(int count) override {
    const size_t wanted = reader_.given + count;
    return (reader_.given = std::min(wanted, reader_.file.bytes.size())) == wanted;
  }
  int64_t ByteCount() const override { return static_cast<int64_t>(reader_.given); }

 private:
  PieceReader reader_;
};

onnx::ModelProto parse_binary(const FileBytes& file) {
  const std::string_view bytes = file.bytes;
  if (bytes.empty()) fail("it is empty");
  onnx::ModelProto proto;
  PieceStream source(file);
  const bool is_whole = ops::parse_message(source, bytes.size(), proto);
  if (!is_whole && bytes[0] == '\x08') fail("it is truncated or damaged");
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    fail("it is UTF-16 text; ONNX text must be UTF-8");
  if (!is_whole && bytes.find("=>") < 4096)
    fail("it is not an ONNX model; ONNX text must start with <opset_import: ...>");
  if (!is_whole || !proto.has_graph()) fail("it is not an ONNX model");
  // The opsets come after the graph, so a file may end cleanly between the two.
  if (proto.opset_import().empty()) fail("it names no opset; it may be truncated");
  return proto;
}

void check_nesting(std::string_view text) {
  int open = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '#' || c == '"') {
      for (++i; i < text.size() && text[i] != (c == '#' ? '\n' : '"'); ++i) i += c == '"' && text[i] == '\\';
    }
    open += (c == '(' || c == '{') - (c == ')' || c == '}');
    if (open > most_open_brackets) fail("its brackets nest more than {} deep", most_open_brackets);
  }
}

onnx::ModelProto parse_text(std::string_view view) {
  const std::string text(without_byte_order_mark(view));
  check_nesting(text);
  onnx::ModelProto proto;
  std::string fault;
  try {
    const auto status = onnx::OnnxParser::Parse(proto, text.c_str());
    if (status.IsOK()) return proto;
    fault = status.ErrorMessage();
  } catch (const std::exception& error) {
    fault = error.what();
  }
  fail("its ONNX text is malformed: {}", fault);
}

}  // namespace

ir::Model read_model(const std::filesystem::path& path) {
  return parse_file(path, [&](FileBytes file) {
    onnx::ModelProto proto = is_text(file.bytes) ? parse_text(file.bytes) : parse_binary(file);
    file = {};
    return import_model(std::move(proto), TensorReader(path.has_parent_path() ? path.parent_path() : ".", path));
  });
}

ir::Model parse_model(const FileBytes& file) {
  try {
    return import_model(parse_binary(file), TensorReader());
  } catch (const Error& error) {
    fail("cannot read the model: {}", error.what());
  }
}

ir::Model parse_model_text(std::string_view text) {
  try {
    return import_model(parse_text(text), TensorReader());
  } catch (const Error& error) {
    fail("cannot read the model: {}", error.what());
  }
}

ir::Model parse_any_model(std::string_view bytes) {
  return is_text(bytes) ? parse_model_text(bytes) : parse_model(bytes);
}

void check_model_file(const std::filesystem::path& path) {
  try {
    // Only the overload that takes a path finds external data.
    onnx::checker::check_model(path.string(), true);
  } catch (const std::exception& error) {
    fail("'{}' fails ONNX's checker: {}", path.string(), error.what());
  }
}

}  // namespace clew::formats
