#include "formats/onnx/tensor_reader.h"

#include <charconv>
#include <cstring>

#include "ops/libonnx/protos.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

namespace fs = std::filesystem;

/// A few bytes of a file could otherwise ask for any amount of memory.
constexpr size_t most_bytes_made_dense = size_t{4} << 30;

bool is_under(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// The folder, and those of the links that lead on from the model and of the file at their end.
std::vector<fs::path> folders_of(const fs::path& folder, fs::path model) {
  constexpr size_t most_links = 40;
  std::error_code error;
  std::vector<fs::path> folders{fs::weakly_canonical(folder, error)};
  while (folders.size() <= most_links && fs::is_symlink(model, error)) {
    model = folders.back() / fs::read_symlink(model, error);
    folders.push_back(fs::weakly_canonical(model.parent_path(), error));
  }
  std::erase(folders, fs::path());
  return folders;
}

/// A Hugging Face cache keeps the large files of all its models in CACHE/blobs/XX, and marks CACHE/blobs.
bool is_in_same_cache(const fs::path& file, const fs::path& folder) {
  const fs::path store = file.parent_path().parent_path();
  std::error_code error;
  return fs::exists(store / ".huggingface-shared-blobs", error) && is_under(folder, store.parent_path());
}

size_t parse_count(const onnx::StringStringEntryProto& entry, const std::string& tensor) {
  const std::string& text = entry.value();
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("the external data of '{}' has the {} {:?}, which is not a count", tensor, entry.key(), text);
  }
  return count;
}

/// From either a row-major position or one coordinate for each axis.
int64_t sparse_position(const Array& indices, int64_t i, const Array& dense, const std::string& tensor) {
  const int64_t size = dense.size();
  const Sizes shape = indices.rank() == 1 ? Sizes(&size, 1) : dense.shape();
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t index = indices.integer_at(i * std::ssize(shape) + static_cast<int64_t>(axis));
    if (index < 0 || index >= shape[axis]) fail("the sparse tensor '{}' has the index {} out of range", tensor, index);
    position = position * shape[axis] + index;
  }
  return position;
}

}  // namespace

Array TensorReader::read(const onnx::TensorProto& proto) {
  return proto.data_location() == onnx::TensorProto::EXTERNAL ? read_external(proto) : ops::from_proto(proto);
}

Array TensorReader::take(onnx::TensorProto& proto) {
  constexpr size_t fewest_bytes_taken = 4096;
  const DType dtype = ops::dtype_numbered(proto.data_type());
  const size_t bytes = proto.raw_data().size();
  if (bytes < fewest_bytes_taken || dtype == DType::string || bytes != Array::bytes_for(dtype, proto.dims())) {
    return read(proto);
  }
  const auto owner = std::make_shared<std::string>(std::move(*proto.mutable_raw_data()));
  return Array::adopt(dtype, proto.dims(), owner->data(), owner);
}

Array TensorReader::read(const onnx::SparseTensorProto& proto) {
  const std::string& name = proto.values().name();
  const Array values = read(proto.values());
  const DType dtype = values.dtype();
  if (bits_of(dtype) < 8) fail("the sparse tensor '{}' has {} elements, which Clew cannot read", name, name_of(dtype));
  if (Array::bytes_for(dtype, proto.dims()) > most_bytes_made_dense) {
    fail("the sparse tensor '{}' would take more than 4 GiB as a dense one", name);
  }
  Array dense = Array::allocate(dtype, proto.dims());
  void* out = dense.mutable_data();
  if (dtype != DType::string) std::memset(out, 0, dense.bytes());
  if (values.size() == 0) return dense;
  const Array indices = read(proto.indices());
  if (indices.size() != values.size() * (indices.rank() == 1 ? 1 : proto.dims_size())) {
    fail("the sparse tensor '{}' has {} values but indices of {}", name, values.size(), indices.type().str());
  }
  const size_t width = bits_of(dtype) / 8;
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t position = sparse_position(indices, i, dense, name);
    if (dtype == DType::string) {
      static_cast<std::string*>(out)[position] = values.as<std::string>()[i];
    } else {
      std::memcpy(static_cast<char*>(out) + position * width, &bytes_of(values)[i * width], width);
    }
  }
  return dense;
}

Array TensorReader::read_external(const onnx::TensorProto& proto) {
  const DType dtype = ops::dtype_numbered(proto.data_type());
  if (dtype == DType::string) fail("the tensor '{}' holds strings, which cannot be external", proto.name());
  const size_t bytes = Array::bytes_for(dtype, proto.dims());
  std::string location;
  size_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_count(entry, proto.name());
    if (entry.key() == "length" && parse_count(entry, proto.name()) != bytes) {
      fail("the tensor '{}' needs {} bytes, but its external data has {}", proto.name(), bytes, entry.value());
    }
  }
  if (const auto held = arrays_.find(location); held != arrays_.end()) return held->second;
  const FileBytes& file = open(location, proto.name());
  if (offset > file.bytes.size() || bytes > file.bytes.size() - offset) {
    fail("the external data file '{}' is truncated: '{}' needs {} bytes at {}, but it has {} in all", location,
         proto.name(), bytes, offset, file.bytes.size());
  }
  return file.array_at(offset, dtype, proto.dims());
}

const FileBytes& TensorReader::open(const std::string& location, const std::string& tensor) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  if (folder_.empty()) fail("the tensor '{}' has external data, so the model must be loaded from its file", tensor);
  // Models that were saved on Windows may use its separator.
  std::string portable = location;
  std::ranges::replace(portable, '\\', '/');
  const fs::path relative = fs::path(portable).lexically_normal();
  const auto refuse = [&] {
    fail("the external data of '{}' lies outside the model's folder: {:?}", tensor, location);
  };
  if (relative.is_absolute() || (!relative.empty() && *relative.begin() == "..")) refuse();
  const std::vector<fs::path> folders = folders_of(folder_, model_);
  std::error_code error;
  const auto home = std::ranges::find_if(
      folders, [&](const fs::path& folder) { return fs::is_regular_file(folder / relative, error); });
  const fs::path path = home == folders.end() ? fs::path() : fs::canonical(*home / relative, error);
  if (path.empty()) {
    fail("the external data file '{}' is missing; it holds the tensor '{}'", (folder_ / relative).string(), tensor);
  }
  const auto holds = [&](const fs::path& folder) { return is_under(path, folder) || is_in_same_cache(path, folder); };
  if (std::ranges::none_of(folders, holds)) refuse();
  return files_[location] = read_file(path);
}

}  // namespace clew::formats
