#include "ort/seeds.h"

#include <random>

#include "ir/walk.h"
#include "ops/traits.h"
#include "os/entropy.h"

namespace clew::ort {
namespace {

/// Most seeds are floats, which hold every integer up to this.
constexpr int64_t largest_seed = int64_t{1} << 24;

/// Null unless the node draws random numbers, and takes a seed that it has not been given.
const ops::AttributeSchema* missing_seed(const ir::Node& node) {
  if (!node.domain.empty() || node.attribute("seed") || ops::is_pure(node)) return nullptr;
  const ops::Schema* schema = ops::find_schema(node);
  return schema ? schema->attribute("seed") : nullptr;
}

}  // namespace

bool lacks_seeds(const ir::Model& model) {
  bool lacks = false;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) { lacks = lacks || missing_seed(node); });
  return lacks;
}

ir::Model with_fresh_seeds(const ir::Model& model) {
  ir::Model seeded = ir::clone(model);
  std::mt19937_64 generator(os::fresh_seed());
  ir::for_each_node(*seeded.graph, [&](ir::Node& node) {
    const ops::AttributeSchema* missing = missing_seed(node);
    if (!missing) return;
    const int64_t seed = std::uniform_int_distribution<int64_t>(1, largest_seed)(generator);
    const bool is_real = missing->kind == ops::AttributeSchema::Kind::real;
    node.set("seed", is_real ? AttributeValue(static_cast<float>(seed)) : AttributeValue(seed));
  });
  return seeded;
}

}  // namespace clew::ort
