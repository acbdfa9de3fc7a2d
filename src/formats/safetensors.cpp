#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "formats/files.h"
#include "ops/json_numbers.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

using nlohmann::json;

constexpr const char* metadata_key = "__metadata__";

using Code = std::pair<std::string_view, DType>;
constexpr auto codes = std::to_array<Code>({{"BOOL", DType::boolean},
                                            {"I8", DType::int8},
                                            {"I16", DType::int16},
                                            {"I32", DType::int32},
                                            {"I64", DType::int64},
                                            {"U8", DType::uint8},
                                            {"U16", DType::uint16},
                                            {"U32", DType::uint32},
                                            {"U64", DType::uint64},
                                            {"F16", DType::float16},
                                            {"BF16", DType::bfloat16},
                                            {"F32", DType::float32},
                                            {"F64", DType::float64},
                                            {"C64", DType::complex64},
                                            {"F8_E4M3", DType::float8e4m3fn},
                                            {"F8_E5M2", DType::float8e5m2},
                                            {"F8_E4M3FNUZ", DType::float8e4m3fnuz},
                                            {"F8_E5M2FNUZ", DType::float8e5m2fnuz},
                                            {"F8_E8M0", DType::float8e8m0},
                                            {"F4", DType::float4e2m1}});

bool has_code(DType dtype) { return std::ranges::find(codes, dtype, &Code::second) != codes.end(); }
bool fills_its_bytes(const Array& array) { return bits_of(array.dtype()) >= 8 || array.size() % 2 == 0; }

Array read_tensor(const std::string& name, const json& entry, const FileBytes& data) {
  const auto code = entry.at("dtype").get<std::string>();
  const auto* found = std::ranges::find(codes, code, &Code::first);
  if (found == codes.end()) fail("the tensor '{}' has the unknown element type '{}'", name, code);
  const auto shape = ops::whole_numbers<int64_t>(entry.at("shape"));
  const json& offsets = entry.at("data_offsets");
  const auto begin = ops::whole_number<uint64_t>(offsets.at(0)), end = ops::whole_number<uint64_t>(offsets.at(1));
  if (end > data.bytes.size()) fail("it is truncated: the tensor '{}' ends past the end of the file", name);
  const size_t bytes = Array::bytes_for(found->second, shape);
  if (begin > end || end - begin != bytes) {
    fail("the tensor '{}' needs {} bytes, but its offsets are {} and {}", name, bytes, begin, end);
  }
  return data.array_at(begin, found->second, shape);
}

}  // namespace

Safetensors parse_safetensors(const FileBytes& file) {
  uint64_t length = 0;
  if (file.bytes.size() <= sizeof length || file.bytes[sizeof length] != '{') fail("it is not a safetensors file");
  std::memcpy(&length, file.bytes.data(), sizeof length);
  if (length > file.bytes.size() - sizeof length) fail("it is truncated inside its header");
  const FileBytes data{file.bytes.substr(sizeof length + length), file.owner};
  Safetensors contents;
  try {
    const json header = json::parse(file.bytes.substr(sizeof length, length));
    for (const auto& [name, entry] : header.items()) {
      if (name != metadata_key) {
        contents.tensors[name] = read_tensor(name, entry, data);
      } else if (!entry.is_null()) {
        entry.get_to(contents.metadata);
      }
    }
  } catch (const json::exception& error) {
    fail("its header is malformed: {}", error.what());
  }
  return contents;
}

Safetensors read_safetensors(const std::filesystem::path& path) { return parse_file(path, parse_safetensors); }

bool safetensors_can_hold(const Array& array) { return has_code(array.dtype()) && fills_its_bytes(array); }

void write_safetensors(const Safetensors& contents, const std::filesystem::path& path) {
  // The format allows no gaps, so the widest elements go first to keep every tensor aligned.
  std::vector<std::pair<std::string, Array>> tensors(contents.tensors.begin(), contents.tensors.end());
  std::ranges::stable_sort(tensors, std::greater(), [](const auto& entry) { return bits_of(entry.second.dtype()); });
  json header = json::object();
  if (!contents.metadata.empty()) header[metadata_key] = contents.metadata;
  size_t offset = 0;
  for (const auto& [name, array] : tensors) {
    if (name == metadata_key) fail("cannot write '{}': safetensors reserves the name '{}'", path.string(), name);
    if (!has_code(array.dtype())) {
      fail("cannot write '{}': safetensors has no {} type for '{}'", path.string(), name_of(array.dtype()), name);
    }
    if (!fills_its_bytes(array)) {
      fail("cannot write '{}': safetensors needs an even number of 4-bit elements in '{}'", path.string(), name);
    }
    header[name] = {{"dtype", std::ranges::find(codes, array.dtype(), &Code::second)->first},
                    {"shape", std::vector(array.shape().begin(), array.shape().end())},
                    {"data_offsets", {offset, offset + array.bytes()}}};
    offset += array.bytes();
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const json::type_error& error) {
    fail("cannot write '{}': names and metadata must be UTF-8: {}", path.string(), error.what());
  }
  text.append((64 - (sizeof(uint64_t) + text.size()) % 64) % 64, ' ');
  const uint64_t length = text.size();
  AtomicFile file(path);
  file.write({reinterpret_cast<const char*>(&length), sizeof length});
  file.write(text);
  for (const auto& [name, array] : tensors) file.write(bytes_of(array));
  file.commit();
}

}  // namespace clew::formats
