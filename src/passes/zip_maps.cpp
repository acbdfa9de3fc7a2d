#include "passes/zip_maps.h"

#include <array>

#include "ops/registry.h"
#include "types/fail.h"

namespace clew::passes {
namespace {

Array classes_of(const ir::Node& node) {
  const auto words = node.get<std::vector<std::string>>("classlabels_strings");
  const auto numbers = node.get<std::vector<int64_t>>("classlabels_int64s");
  if (words.empty() == numbers.empty())
    fail("{}: just one of classlabels_strings and classlabels_int64s must list the classes", node.describe());
  return words.empty() ? Array::copy_of(DType::int64, std::array{std::ssize(numbers)}, numbers.data())
                       : Array::copy_of(DType::string, std::array{std::ssize(words)}, words.data());
}

}  // namespace

std::vector<ZipMap> bypass_zip_maps(ir::Graph& graph, size_t states) {
  std::vector<ZipMap> maps;
  for (size_t i = 0; i + states < graph.outputs.size(); ++i) {
    const ir::Node* node = graph.outputs[i]->producer;
    while (node && node->is("Identity") && node->input(0)) node = node->input(0)->producer;
    if (!node || node->domain != ops::ml_domain || node->op != "ZipMap" || node->version != 0) continue;
    ir::Value* scores = node->input(0);
    if (!scores || scores->type.dtype() != DType::float32) continue;
    maps.push_back({i, node->describe(), classes_of(*node)});
    graph.outputs[i] = scores;
  }
  return maps;
}

void check_scores(const ZipMap& map, Sizes shape) {
  if (shape.size() != 1 && shape.size() != 2)
    fail("{}: the input must have rank 1 or 2, but has rank {}", map.node, shape.size());
  if (shape.back() >= 0 && shape.back() != map.classes.size())
    fail("{}: there are {} scores for {} classes", map.node, shape.back(), map.classes.size());
}

}  // namespace clew::passes
