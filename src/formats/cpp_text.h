// Spelling a model's names, types and values as C++ source. Whatever the text is, it stays text.
#pragma once

#include <string>
#include <string_view>

#include "clew/attribute.h"

namespace clew::formats {

/// A valid identifier that is no keyword or common macro. Different names may give the same one.
std::string cpp_identifier(std::string_view name);

/// A string literal, which is one in C too.
std::string c_literal(std::string_view text);
/// An expression that converts to a `std::string` of exactly these bytes.
std::string cpp_string(std::string_view text);

/// Lines that start with `marker`, such as "/// ", and end with a newline.
std::string cpp_comment(std::string_view text, std::string_view marker);

/// Such as `float` or `bfloat16`.
std::string cpp_type(DType element);
/// Such as `Sequence<Tensor<float>>`; `Value` for a type that is not fully known.
std::string cpp_type(Type type);

/// A `float` or `int64_t` expression with exactly these bits.
std::string cpp_value(float value);
std::string cpp_value(int64_t value);
/// An initialiser for a number, a string or a list of those.
std::string cpp_value(const AttributeValue& value);

}  // namespace clew::formats
