// The ONNX Runtime that has loaded Clew as a plugin, and the graphs that it shows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "clew/type.h"
#include "ort/library.h"

namespace clew::provider {

using Nodes = std::span<const OrtNode* const>;
/// Null stands for an optional input or output that is left out.
using ValueInfos = std::vector<const OrtValueInfo*>;

struct Host : ort::Library {
  /// Throws if it is older than 1.23.
  explicit Host(const OrtApiBase& base);

  /// Calls `getter(arguments..., &result)`.
  template <class T, class Getter, class... Arguments>
  T get(Getter getter, Arguments... arguments) const {
    T result{};
    check(getter(arguments..., &result));
    return result;
  }

  /// For the pairs of functions that count a part's members and then copy them.
  template <class Part, class T>
  std::vector<T> list(OrtStatus* (*count)(const Part*, size_t*), OrtStatus* (*copy)(const Part*, T*, size_t),
                      const Part* part) const {
    std::vector<T> items(get<size_t>(count, part));
    if (!items.empty()) check(copy(part, items.data(), items.size()));
    return items;
  }

  std::vector<const OrtNode*> nodes(const OrtGraph* graph) const;
  ValueInfos inputs(const OrtNode* node) const;
  ValueInfos outputs(const OrtNode* node) const;
  /// The inputs that are present, and what the node's bodies read from around them.
  ValueInfos operands(const OrtNode* node) const;
  /// By the names of their attributes.
  std::vector<std::pair<std::string, const OrtGraph*>> bodies(const OrtNode* node) const;
  std::string op(const OrtNode* node) const;
  std::string domain(const OrtNode* node) const;

  std::string name(const OrtValueInfo* value) const;
  /// None if it is not known, or is one that Clew lacks, such as a sparse tensor.
  Type type(const OrtValueInfo* value) const;
  bool is_constant(const OrtValueInfo* value) const;

  void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) const;

  /// Runs `work`, and gives what it throws as a status.
  template <class Work>
  OrtStatus* guarded(const Work& work) const noexcept {
    try {
      return work(), nullptr;
    } catch (...) {
      return status_of_exception();
    }
  }

 private:
  Type type(const OrtTypeInfo* info) const;
  OrtStatus* status_of_exception() const noexcept;
};

}  // namespace clew::provider
