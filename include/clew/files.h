// Tensors to and from files and other libraries: npy, safetensors and DLPack.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "clew/device.h"
#include "clew/tensor.h"
#include "clew/tree.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace clew {

/// Whatever its element type.
CLEW_API Value load_npy(const std::string& path);
template <Element T>
Tensor<T> load_npy(const std::string& path, Location where = Location::current()) {
  return Tensor<T>(load_npy(path), where);
}
CLEW_API void save_npy(const std::string& path, const AnyTensor& tensor, Location where = Location::current());

/// Every tensor of the file, named.
CLEW_API Values load_safetensors(const std::string& path);
CLEW_API void save_safetensors(const std::string& path, const Values& tensors, Location where = Location::current());

struct WeightOptions {
  /// What comes before the members' paths in the file, without the last dot.
  std::string prefix;
  /// Whether to cast an entry of another element type, such as bfloat16 for a float member.
  bool convert = false;
};

namespace detail {

/// Fills a tree's leaves from a file, and gathers the faults so that one error lists them all.
class CLEW_API WeightReader {
 public:
  WeightReader(const std::string& path, bool convert);
  ~WeightReader();

  template <class V>
  void operator()(V& leaf, const Path& path) {
    if constexpr (TypedValue<V>) {
      read(leaf, V::static_type(), path.text);
    } else {
      read(leaf, {}, path.text);
    }
  }
  template <class T>
  void prepare(std::vector<T>& items, const Path& path) const {
    if (!items.empty()) return;
    while (has_under((path / items.size()).text)) items.emplace_back();
  }
  template <class T>
  void prepare(std::optional<T>& item, const Path& path) const {
    if (!item && has_under(path.text)) item.emplace();
  }
  void finish(Location where) const;

 private:
  void read(Value& leaf, Type type, const std::string& name);
  bool has_under(const std::string& name) const;

  std::string path_;
  bool convert_;
  std::map<std::string, Array> entries_;
  std::vector<std::string> faults_;
};

}  // namespace detail

/// Reads a safetensors file into a struct by member path, such as "layers.0.weight". A member that `tree` already has,
/// as a tensor or an `Input`, states the shape to expect. An empty vector or `std::optional` takes what the file has.
template <class Tree>
Tree load_weights(const std::string& path, Tree tree = {}, const WeightOptions& options = {},
                  Location where = Location::current()) {
  static_assert(HasValues<Tree>, "weights must be in public members of a struct that has no constructor");
  detail::WeightReader reader(path, options.convert);
  detail::walk(tree, detail::Path{options.prefix}, reader);
  reader.finish(where);
  return tree;
}

template <class Tree>
void save_weights(const std::string& path, const Tree& tree, Location where = Location::current()) {
  static_assert(HasValues<Tree>, "weights must be in public members of a struct that has no constructor");
  save_safetensors(path, Values(detail::leaves_of(tree), detail::paths_of(tree)), where);
}

/// Shares the elements, read-only. The receiver calls the deleter.
CLEW_API DLManagedTensorVersioned* to_dlpack(const AnyTensor& tensor, Location where = Location::current());
/// Takes ownership, also when it throws. Dense host memory is borrowed, and strided memory is copied.
CLEW_API Value from_dlpack(DLManagedTensorVersioned* tensor);
CLEW_API Value from_dlpack(DLManagedTensor* tensor);

/// The same for a GPU's memory, which is never copied and may be written to. It must be dense.
CLEW_API DLManagedTensorVersioned* to_dlpack(const DeviceArray& array);
CLEW_API DeviceArray device_array_from_dlpack(DLManagedTensorVersioned* tensor);
CLEW_API DeviceArray device_array_from_dlpack(DLManagedTensor* tensor);

}  // namespace clew
