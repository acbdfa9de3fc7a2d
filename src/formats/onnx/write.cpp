// Models to files, bytes and text.
#include <google/protobuf/io/coded_stream.h>

#include <xxhash.h>

#include <array>
#include <deque>

#include "formats/files.h"
#include "formats/onnx.h"
#include "formats/onnx/export.h"
#include "formats/onnx/text.h"
#include "ops/libonnx/protos.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

namespace fs = std::filesystem;

/// Runtimes can map a weight that starts a page; for a small one, a cache line does.
size_t alignment_for(const Array& array) { return array.bytes() >= size_t{1} << 20 ? 65536 : 64; }

/// The tag and length that come before a field of bytes or a nested message.
std::string field_prefix(int number, size_t length) {
  using Stream = google::protobuf::io::CodedOutputStream;
  constexpr uint32_t length_delimited = 2;
  std::array<uint8_t, 16> bytes{};
  uint8_t* end = Stream::WriteTagToArray(static_cast<uint32_t>(number) << 3 | length_delimited, bytes.data());
  return {bytes.data(), Stream::WriteVarint64ToArray(length, end)};
}

std::string serialize(const google::protobuf::MessageLite& message) {
  std::string bytes;
  if (message.ByteSizeLong() > ops::most_message_bytes) {
    fail("the model is larger than protobuf's 2 GiB even without its weights");
  }
  bytes.resize(message.GetCachedSize());
  std::ignore = message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes.data()));
  return bytes;
}

/// The bytes of a model with its weights inside, in pieces, of which the weights are not copies.
class Pieces {
 public:
  explicit Pieces(const Exported& exported) {
    for (const auto& [tensor, array, is_initializer] : exported.weights) {
      if (!is_initializer) tensor->set_raw_data(bytes_of(array));
    }
    // A message's fields may come in any order, so the graph can go last, with the weights at its end.
    onnx::GraphProto* graph = exported.model->unsafe_arena_release_graph();
    add(serialize(*graph));
    for (const auto& [tensor, array, is_initializer] : exported.weights) {
      if (!is_initializer) continue;
      const std::string head = serialize(*tensor) + field_prefix(onnx::TensorProto::kRawDataFieldNumber, array.bytes());
      add(field_prefix(onnx::GraphProto::kInitializerFieldNumber, head.size() + array.bytes()) + head);
      views_.push_back(bytes_of(array));
    }
    const std::string head = serialize(*exported.model) + field_prefix(onnx::ModelProto::kGraphFieldNumber, size());
    views_.push_front(owned_.emplace_back(head));
    exported.model->unsafe_arena_set_allocated_graph(graph);
  }

  const std::deque<std::string_view>& views() const { return views_; }

  size_t size() const {
    size_t total = 0;
    for (const std::string_view view : views_) total += view.size();
    return total;
  }

 private:
  void add(std::string bytes) { views_.push_back(owned_.emplace_back(std::move(bytes))); }

  std::deque<std::string> owned_;
  std::deque<std::string_view> views_;
};

/// Nothing if the model would be larger than `limit`.
std::unique_ptr<Pieces> with_weights_inside(const Exported& exported, size_t limit) {
  size_t weight_bytes = 0;
  for (const auto& weight : exported.weights) weight_bytes += weight.array.bytes();
  if (weight_bytes > limit) return nullptr;
  auto pieces = std::make_unique<Pieces>(exported);
  return pieces->size() <= limit ? std::move(pieces) : nullptr;
}

void make_external(const Exported& exported, const Exported::Weight& weight, const std::string& location,
                   size_t offset) {
  weight.tensor->clear_raw_data();
  weight.tensor->set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", location},
                                   {"offset", std::to_string(offset)},
                                   {"length", std::to_string(weight.array.bytes())}}) {
    auto& entry = *weight.tensor->add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  if (weight.is_initializer) exported.model->mutable_graph()->mutable_initializer()->AddAllocated(weight.tensor);
}

/// The name depends on the contents, so a save never touches the data of the old model, or of any copy of it.
std::string data_file_name(const Exported& exported, const fs::path& model) {
  XXH64_hash_t hash = 0;
  for (const auto& weight : exported.weights)
    hash = XXH3_64bits_withSeed(weight.array.data(), weight.array.bytes(), hash);
  return fmt::format("{}.{:016x}.data", model.filename().string(), hash);
}

void write_with_external_data(const Exported& exported, const fs::path& path, const fs::path& data_path) {
  AtomicFile data(data_path);
  size_t offset = 0;
  for (const auto& weight : exported.weights) {
    const size_t padding = -offset % alignment_for(weight.array);
    data.write(std::string(padding, '\0'));
    data.write(bytes_of(weight.array));
    make_external(exported, weight, data_path.filename(), offset + padding);
    offset += padding + weight.array.bytes();
  }
  // Both are written in full before either takes its name.
  AtomicFile file(path);
  file.write(serialize(*exported.model));
  file.flush();
  data.commit();
  file.commit();
}

}  // namespace

void write_model(const ir::Model& model, const fs::path& path, const WriteOptions& options) {
  if (path.extension() == ".onnxtxt") return write_file(path, model_text(model, options));
  const Exported exported = export_model(model, options.opset, Reader::anyone);
  const size_t limit =
      exported.weights.empty() ? SIZE_MAX : std::min(options.external_data_above, ops::most_message_bytes);
  if (const auto pieces = with_weights_inside(exported, limit)) {
    AtomicFile file(path);
    for (const std::string_view piece : pieces->views()) file.write(piece);
    file.commit();
  } else {
    write_with_external_data(exported, path, path.parent_path() / data_file_name(exported, path));
  }
}

std::string serialize_model(const ir::Model& model, const WriteOptions& options) {
  const Exported exported = export_model(model, options.opset, Reader::anyone);
  const auto pieces = with_weights_inside(exported, ops::most_message_bytes);
  if (!pieces) fail("the model is larger than protobuf's 2 GiB; save it to a file, which can have external data");
  std::string bytes;
  bytes.reserve(pieces->size());
  for (const std::string_view piece : pieces->views()) bytes += piece;
  return bytes;
}

std::string model_text(const ir::Model& model, const WriteOptions& options) {
  const Exported exported = export_model(model, options.opset, Reader::anyone);
  for (const auto& [tensor, array, is_initializer] : exported.weights) {
    tensor->set_raw_data(bytes_of(array));
    if (is_initializer) exported.model->mutable_graph()->mutable_initializer()->AddAllocated(tensor);
  }
  return to_text(*exported.model);
}

DetachedModel serialize_detached(const ir::Model& model) {
  const Exported exported = export_model(model, 0, Reader::runtime);
  DetachedModel detached;
  for (const auto& weight : exported.weights) {
    if (weight.is_initializer) {
      make_external(exported, weight, "memory", 0);
      detached.weights.emplace_back(weight.tensor->name(), weight.array);
    } else {
      weight.tensor->set_raw_data(bytes_of(weight.array));
    }
  }
  for (const auto& input : exported.model->graph().input()) detached.input_names.push_back(input.name());
  for (const auto& output : exported.model->graph().output()) detached.output_names.push_back(output.name());
  detached.bytes = serialize(*exported.model);
  return detached;
}

}  // namespace clew::formats
