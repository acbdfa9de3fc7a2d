#include "ops/transformations.h"

#include <algorithm>

#include "types/fail.h"
#include "types/lattice.h"

namespace clew::ops {
namespace {

Type with_leading(std::span<const Dim> leading, Type type) {
  if (!type.has_rank()) return type;
  std::vector<Dim> dims(leading.begin(), leading.end());
  dims.insert(dims.end(), type.dims().begin(), type.dims().end());
  return Type::tensor(type.element(), std::move(dims));
}

bool may_be_equal(const Dim& a, const Dim& b) { return !a.is_fixed() || !b.is_fixed() || a == b; }

void check_seeds(std::span<ir::Value* const> seeds, std::span<ir::Value* const> values, std::string_view what) {
  if (seeds.size() != values.size()) fail("there are {} seeds for {} {}s", seeds.size(), values.size(), what);
  for (size_t i = 0; i < seeds.size(); ++i) {
    const Type seed = seeds[i]->type, value = values[i]->type;
    const bool has_shapes = seed.has_rank() && value.has_rank();
    if (agree_but_for_shapes(seed, value) &&
        (!has_shapes || std::ranges::equal(seed.dims(), value.dims(), may_be_equal)))
      continue;
    fail("{} {} is {}, but its seed is {}", what, i, value.str(), seed.str());
  }
}

Dim number_of_items(const ir::Node& node) {
  Dim items;
  for (const ir::Value* input : node.inputs) {
    if (!input->type.has_rank()) continue;
    const Dim& own = input->type.dims()[0];
    if (!may_be_equal(own, items)) fail("the arguments must have one length, but have {} and {}", items.size, own.size);
    if (own.is_fixed() || items == Dim()) items = own;
  }
  return items;
}

}  // namespace

std::vector<Type> transformed_arguments(std::string_view op, std::span<const Type> inputs) {
  std::vector<Type> types(inputs.begin(), inputs.end());
  for (Type& type : types) {
    if (op != "Vmap") break;
    if (!type.is_tensor() || (type.has_rank() && type.dims().empty()))
      fail("vmap maps over the first axis of each argument, but one is {}: capture what the items share", type.str());
    if (type.has_rank()) type = Type::tensor(type.element(), {type.dims().begin() + 1, type.dims().end()});
  }
  return types;
}

std::vector<Type> transformed_results(const ir::Node& node) {
  const ir::Graph& body = node.region("body");
  std::vector<Type> types;
  if (node.op == "Vmap") {
    const std::array items{number_of_items(node)};
    for (const ir::Value* y : body.outputs) types.push_back(with_leading(items, y->type));
    return types;
  }
  if (node.op == "Jacobian") {
    for (const ir::Value* y : body.outputs) {
      for (const ir::Value* x : body.inputs)
        types.push_back(y->type.has_rank() ? with_leading(y->type.dims(), x->type) : without_shapes(x->type));
    }
    return types;
  }
  const bool is_forward = node.op == "Jvp";
  const auto seeds = std::span(node.inputs).subspan(body.inputs.size());
  const Type first = body.outputs[0]->type;
  if (is_forward) {
    check_seeds(seeds, body.inputs, "argument");
  } else if (!seeds.empty()) {
    check_seeds(seeds, std::span(body.outputs).first(std::min(seeds.size(), body.outputs.size())), "result");
  } else if (!is_real(first.dtype()) ||
             !std::ranges::all_of(first.dims(), [](auto& d) { return may_be_equal(d, 1); })) {
    fail("a gradient is that of one real number, but the function gives {}: sum it, or use jacobian", first.str());
  }
  for (const ir::Value* y : body.outputs) types.push_back(y->type);
  for (const ir::Value* each : is_forward ? body.outputs : body.inputs) types.push_back(each->type);
  return types;
}

}  // namespace clew::ops
