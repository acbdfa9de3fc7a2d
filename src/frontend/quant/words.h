// A quantized Value and its parts: words, and a last size where they do not tell it.
#pragma once

#include "clew/quant/value.h"
#include "frontend/symbol.h"

namespace clew::frontend {

/// False for an `Input`, which only describes one.
inline bool is_quantized(const Value& value) {
  const Symbol* symbol = Access::symbol(value);
  return symbol && !symbol->parts.empty();
}

/// `last_size` is needed only if elements share a word.
QuantTensor from_parts(Type element, const Value& words, const Value& last_size = {});
/// Other words for a tensor of the same element and last size.
QuantTensor like(const Value& quantized, const Value& words);

Value words_of(const Value& quantized, Location where);
/// An int64 of rank 0, concrete if the size is fixed.
Value last_size_of(const Value& quantized, Location where);
/// The words of `quantized`, behind a check that its last size is that of `model`. `what` begins the message.
Value words_as_long_as(const Value& quantized, const Value& model, std::string_view what, Location where);
/// Clears the bits of `words` that no element of `model` has.
Value without_spare_bits(const Value& words, const Value& model, Location where);

/// The bits of each element in a word of its own, and back. Between the two, elements can be moved like any others.
Value spread(const Value& quantized, Location where);
QuantTensor gather(Type element, const Value& fields, Location where);

/// Calls one of `quant/operators.h`.
Value call_quant(std::string_view op, const std::vector<Value>& inputs, std::vector<Attribute> attributes,
                 Location where);

/// Prints the numbers, or the members by name.
std::ostream& print_quantized(std::ostream& out, const Value& quantized);

}  // namespace clew::frontend
