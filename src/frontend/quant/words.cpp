#include "frontend/quant/words.h"

#include <ostream>

#include "clew/eager.h"
#include "frontend/location.h"
#include "frontend/shorthand.h"
#include "quant/layout.h"
#include "quant/operators.h"

namespace clew::frontend {
namespace {

const std::vector<Value>& parts_of(const Value& quantized, Location where) {
  if (!quantized.has_value()) fail_at(where, "a tensor is used before it has a value");
  if (!is_quantized(quantized)) fail_out_of_scope(*Access::symbol(quantized), where);
  return Access::symbol(quantized)->parts;
}

Value last_dim(const Value& tensor, Location where) {
  const Type type = tensor.type();
  if (!type.dims().empty() && type.dims().back().is_fixed()) return integer(type.dims().back().size);
  const Shorthand op{where};
  return op("Gather", {op("Shape", {tensor}), integer(-1)});
}

int64_t bits_in(const Value& quantized) { return quantized.type().element().encoding().bits; }

Value pack(const Value& fields, int64_t bits, Location where) {
  return call_quant("Pack", {fields}, {{"bits", bits}, {"word_bits", int64_t{32}}}, where);
}

}  // namespace

Value call_quant(std::string_view op, const std::vector<Value>& inputs, std::vector<Attribute> attributes,
                 Location where) {
  std::vector<const Value*> addresses;
  addresses.reserve(inputs.size());
  for (const Value& input : inputs) addresses.push_back(&input);
  Value result;
  detail::apply({quant::domain, op}, addresses, std::move(attributes), {result}, where);
  return result;
}

QuantTensor from_parts(Type element, const Value& words, const Value& last_size) {
  Symbol symbol{.type = quant::with_element(words.type(), element), .parts = {words}};
  if (quant::shares_words(symbol.type)) {
    symbol.parts.push_back(last_size);
    const Dim size = last_size.is_traced() ? Dim() : Dim(last_size.datum().array().integer_at(0));
    symbol.type = quant::with_last_size(symbol.type, size);
  }
  return QuantTensor(Access::make(std::move(symbol)));
}

QuantTensor like(const Value& quantized, const Value& words) {
  return from_parts(quantized.type().element(), words, parts_of(quantized, {}).back());
}

Value words_of(const Value& quantized, Location where) {
  const Value& words = parts_of(quantized, where).front();
  return quantized.name().empty() ? words : named(std::string(quantized.name()), words);
}

Value last_size_of(const Value& quantized, Location where) {
  const std::vector<Value>& parts = parts_of(quantized, where);
  return parts.size() > 1 ? parts[1] : last_dim(parts[0], where);
}

Value words_as_long_as(const Value& quantized, const Value& model, std::string_view what, Location where) {
  Value words = words_of(quantized, where);
  const bool is_packed = quant::shares_words(quantized.type());
  if (!is_packed && !quant::shares_words(model.type())) return words;
  const auto fail_sizes = [&] {
    fail_at(where, "{} must have the same last size, but are {} and {}", what, model.type().str(),
            quantized.type().str());
  };
  if (is_packed != quant::shares_words(model.type())) fail_sizes();
  const Value size = last_size_of(quantized, where), wanted = last_size_of(model, where);
  if (size.is_traced() || wanted.is_traced()) {
    const bool is_same = size.is_traced() && Access::symbol(size) == Access::symbol(wanted);
    return is_same ? words : call_quant("Expect", {words, size, wanted}, {}, where);
  }
  if (size.datum().array() != wanted.datum().array()) fail_sizes();
  return words;
}

Value without_spare_bits(const Value& words, const Value& model, Location where) {
  const Shorthand op{where};
  const int64_t bits = bits_in(model);
  if (bits == model.type().element().encoding().word_bits) return words;
  const auto ones = static_cast<int64_t>((uint64_t{1} << bits) - 1);
  Value mask(Array::from_integers(words.type().dtype(), {}, {&ones, 1}));
  if (quant::shares_words(model.type())) {
    const Value size = last_size_of(model, where);
    if (32 % bits == 0 && !size.is_traced() && size.datum().array().integer_at(0) % (32 / bits) == 0) return words;
    mask = pack(op("Expand", {mask, op.join({size})}), bits, where);
  }
  return op("BitwiseAnd", {words, mask});
}

Value spread(const Value& quantized, Location where) {
  Value words = words_of(quantized, where);
  if (!quant::shares_words(quantized.type())) return words;
  return call_quant("Unpack", {words, last_size_of(quantized, where)}, {{"bits", bits_in(quantized)}}, where);
}

QuantTensor gather(Type element, const Value& fields, Location where) {
  if (!quant::shares_words(quant::with_element(fields.type(), element))) return from_parts(element, fields);
  return from_parts(element, pack(fields, element.encoding().bits, where), last_dim(fields, where));
}

std::ostream& print_quantized(std::ostream& out, const Value& quantized) {
  const detail::UseTracer pause(nullptr);
  const QuantTensor tensor(quantized);
  const auto members = tensor.type().element().members();
  if (members.empty()) return out << tensor.unpack();
  for (size_t i = 0; i < members.size(); ++i)
    out << (i == 0 ? "{" : ", ") << members[i].name << ": " << tensor.member(i);
  return out << '}';
}

}  // namespace clew::frontend
