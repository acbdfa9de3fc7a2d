#include "quant/operators.h"

#include "quant/layout.h"
#include "types/fail.h"

namespace clew::quant {
namespace {

Type broadcast(const std::vector<ir::Value*>& inputs, DType element) {
  std::vector<Dim> dims;
  for (const ir::Value* input : inputs) {
    if (!input->type.has_rank()) return Type::tensor(element);
    const std::span<const Dim> own = input->type.dims();
    if (own.size() > dims.size()) dims.insert(dims.begin(), own.size() - dims.size(), 1);
    for (size_t i = 0; i < own.size(); ++i) {
      Dim& dim = dims[dims.size() - own.size() + i];
      if (own[i] == dim || own[i].size == 1) continue;
      if (dim.size != 1 && dim.is_fixed() && own[i].is_fixed()) fail("the shapes do not broadcast");
      if (dim.size == 1 || !dim.is_fixed()) dim = dim.size == 1 || own[i].is_fixed() ? own[i] : Dim();
    }
  }
  return Type::tensor(element, std::move(dims));
}

}  // namespace

Type result_type(const ir::Node& node) {
  const Type first = node.inputs[0]->type, type = node.get<Type>("type");
  if (node.op == "Decode") return with_element(first, fields_of(type)[node.get<int64_t>("field")].number.compute);
  if (node.op == "Encode") return broadcast(node.inputs, word_of(type));
  if (node.op == "Unpack") {
    const Array& size = node.inputs[1]->constant;
    return with_last_size(with_element(first, DType::uint32), size ? Dim(size.integer_at(0)) : Dim());
  }
  if (node.op == "Pack") {
    const int64_t word_bits = node.get<int64_t>("word_bits"), per_word = word_bits / node.get<int64_t>("bits");
    const int64_t size = first.dims().empty() ? -1 : first.dims().back().size;
    return with_last_size(with_element(first, integer_type(static_cast<int>(word_bits), false)),
                          size < 0 ? Dim() : Dim((size + per_word - 1) / per_word));
  }
  if (node.op == "Expect") return first;
  const int64_t rank = std::ssize(first.dims()), axis = node.get<int64_t>("axis");
  if (first.has_rank() && (axis < -rank || axis >= rank)) fail("there is no axis {}", axis);
  return first;
}

}  // namespace clew::quant
