#include "quant/layout.h"

#include <map>

namespace clew::quant {

std::vector<Field> fields_of(Type quantized) {
  const Type::Encoding& encoding = quantized.encoding();
  if (encoding.is_number()) return {{encoding, 0, encoding.bits}};
  std::vector<Field> fields;
  std::map<int, int> exponents;
  for (int offset = 0; std::ssize(fields) < encoding.count; offset += fields.back().bits) {
    const Type::Member member =
        quantized.members().empty() ? Type::Member{.type = quantized.element()} : quantized.members()[fields.size()];
    const Type::Encoding& number = member.type.encoding();
    if (member.exponent_group == 0) {
      fields.push_back({number, offset, number.bits});
      continue;
    }
    const auto [exponent, is_first] = exponents.emplace(member.exponent_group, offset);
    if (is_first) offset += number.exponent_bits;
    fields.push_back({number, offset, number.bits - number.exponent_bits, exponent->second});
  }
  return fields;
}

bool shares_words(Type tensor) {
  return is_quantized_tensor(tensor) && tensor.element().encoding().per_word() > 1 &&
         !(tensor.has_rank() && tensor.dims().empty());
}

bool has_companion(Type tensor) {
  return shares_words(tensor) && !(tensor.has_rank() && tensor.dims().back().is_fixed());
}

Type words_of(Type tensor) {
  const Type words = with_element(tensor, word_of(tensor.element()));
  if (!shares_words(tensor) || !tensor.has_rank()) return words;
  const Dim& last = tensor.dims().back();
  const int per_word = tensor.element().encoding().per_word();
  if (last.is_fixed()) return with_last_size(words, last.size / per_word + (last.size % per_word == 0 ? 0 : 1));
  return with_last_size(words, last.name.empty() ? Dim() : Dim(last.name + "_by_" + std::to_string(per_word)));
}

Type with_element(Type tensor, Type element) {
  return tensor.has_rank() ? Type::tensor(element, {tensor.dims().begin(), tensor.dims().end()})
                           : Type::tensor(element);
}

Type with_last_size(Type tensor, Dim size) {
  if (tensor.dims().empty()) return tensor;
  std::vector<Dim> dims(tensor.dims().begin(), tensor.dims().end());
  dims.back() = std::move(size);
  return Type::tensor(tensor.element(), std::move(dims));
}

}  // namespace clew::quant
