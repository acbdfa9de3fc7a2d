#include "native/library/limits.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "native/kernel/expr.h"
#include "types/fail.h"

namespace clew::native {

std::string name_of_size(const ir::Value& input, size_t axis) {
  const std::string name(input.type.dims()[axis].name);
  return name.empty() ? fmt::format("{}[{}]", input.name, axis) : name;
}

std::vector<std::string> open_sizes(std::span<ir::Value* const> inputs, const ir::SizeLimits& limits) {
  std::vector<std::string> names;
  for (const ir::Value* input : inputs) {
    for (size_t axis = 0; axis < input->type.dims().size(); ++axis) {
      const std::string name = name_of_size(*input, axis);
      if (!input->type.dims()[axis].is_fixed() && !limits.contains(name) && std::ranges::count(names, name) == 0)
        names.push_back(name);
    }
  }
  return names;
}

std::vector<std::vector<int64_t>> most_sizes(const ir::Graph& graph, const ir::SizeLimits& limits) {
  const std::vector<std::string> names = open_sizes(graph.inputs);
  for (const auto& [name, most] : limits) {
    if (std::ranges::count(names, name) == 0) {
      fail("the inputs have no open size named '{}'; {}", name,
           names.empty() ? "all their sizes are fixed" : fmt::format("they have: {}", fmt::join(names, ", ")));
    }
    if (most < 1 || most > kMaxSize) fail("the largest value of '{}' cannot be {}", name, most);
  }
  std::vector<std::vector<int64_t>> all;
  for (const ir::Value* input : graph.inputs) {
    std::vector<int64_t>& most = all.emplace_back();
    bool has_limit = false;
    for (const Dim& dim : input->type.dims()) {
      const auto limit = dim.is_fixed() ? limits.end() : limits.find(name_of_size(*input, most.size()));
      has_limit |= limit != limits.end();
      most.push_back(dim.is_fixed() ? dim.size : limit != limits.end() ? limit->second : kMaxSize);
    }
    if (!has_limit) most.clear();
  }
  return all;
}

}  // namespace clew::native
