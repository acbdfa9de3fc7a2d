// npy and safetensors files, as tensors and trees of them.
#include "clew/files.h"

#include <fmt/ranges.h>

#include "clew/eager.h"
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "frontend/location.h"
#include "frontend/shorthand.h"

namespace clew {

Value load_npy(const std::string& path) { return Value(formats::read_npy(path)); }

void save_npy(const std::string& path, const AnyTensor& tensor, Location where) {
  formats::write_npy(tensor.array(where), path);
}

Values load_safetensors(const std::string& path) {
  std::vector<Value> values;
  std::vector<std::string> names;
  for (const auto& [name, array] : formats::read_safetensors(path).tensors) {
    values.push_back(named(name, Value(array)));
    names.push_back(name);
  }
  return Values(std::move(values), std::move(names));
}

void save_safetensors(const std::string& path, const Values& tensors, Location where) {
  if (tensors.names().size() != tensors.size()) frontend::fail_at(where, "each tensor to save needs a name");
  formats::Safetensors contents;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string& name = tensors.names()[i];
    if (!tensors[i].type().is_tensor()) frontend::fail_at(where, "'{}' holds no tensor to save", name);
    const bool is_new = contents.tensors.emplace(name, tensors[i].datum(where).array()).second;
    if (!is_new) frontend::fail_at(where, "two tensors to save are named '{}'", name);
  }
  formats::write_safetensors(contents, path);
}

namespace detail {

WeightReader::WeightReader(const std::string& path, bool convert)
    : path_(path), convert_(convert), entries_(formats::read_safetensors(path).tensors) {}

WeightReader::~WeightReader() = default;

void WeightReader::read(Value& leaf, Type type, const std::string& name) {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) {
    faults_.push_back(fmt::format("'{}' is missing", name));
    return;
  }
  const Type expected = leaf.has_value() ? leaf.type() : type;
  Value found(entry->second);
  if (convert_ && expected.is_tensor())
    found = eagerly([&] { return frontend::Shorthand{}.cast(found, expected.dtype()); });
  if (frontend::may_be_equal(expected, found.type())) {
    leaf = named(name, std::move(found));
  } else {
    faults_.push_back(fmt::format("'{}' is {}, not {}", name, found.type().str(), expected.str()));
  }
}

bool WeightReader::has_under(const std::string& name) const {
  const auto next = entries_.lower_bound(name + '.');
  return entries_.contains(name) || (next != entries_.end() && next->first.starts_with(name + '.'));
}

void WeightReader::finish(Location where) const {
  if (!faults_.empty())
    frontend::fail_at(where, "{} does not match the weights:\n  {}", path_, fmt::join(faults_, "\n  "));
}

}  // namespace detail
}  // namespace clew
