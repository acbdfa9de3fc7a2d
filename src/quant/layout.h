// Where the numbers of a quantized type lie in its word, and a tensor's elements in its words.
#pragma once

#include <vector>

#include "clew/quant/encoding.h"

namespace clew::quant {

/// One number within a word.
struct Field {
  Type::Encoding number;
  /// Of its lowest bit, and how many follow. A shared exponent is not among them.
  int offset = 0, bits = 0;
  /// Of the exponent that it shares, or -1.
  int exponent_offset = -1;

  bool shares_exponent() const { return exponent_offset >= 0; }
};

/// A bit struct's members, a quant array's elements, or a number by itself at bit 0.
std::vector<Field> fields_of(Type quantized);

inline DType word_of(Type quantized) { return integer_type(quantized.encoding().word_bits, false); }

inline bool is_quantized_tensor(Type type) { return type.is_tensor() && type.element().is_quantized(); }

/// Whether several elements share a word, so that the words alone do not tell the last size.
bool shares_words(Type tensor);
/// Whether that size travels beside the words, as an int64.
bool has_companion(Type tensor);

/// The type of a quantized tensor's words.
Type words_of(Type tensor);

/// Under which a model's metadata has the type of an "input" or "output".
inline std::string metadata_key(const std::string& role, const std::string& name) {
  return "clew.quant." + role + '.' + name;
}

/// A tensor of the same shape with other elements, and with another last size.
Type with_element(Type tensor, Type element);
Type with_last_size(Type tensor, Dim size);

/// What follows the name of a port in that of its companion.
constexpr const char* companion_suffix = ".last_size";

}  // namespace clew::quant
