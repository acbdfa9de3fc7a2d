// The storage rules in plain arithmetic on doubles, written apart from the codec that they check.
#pragma once

#include <cstdint>
#include <vector>

#include "clew/type.h"

namespace clew::test {

/// The word that holds one value for each member or element of a quantized type, or the bits of one number.
uint64_t reference_store(Type type, const std::vector<double>& values);
std::vector<double> reference_load(Type type, uint64_t word);

/// A struct's members, an array's elements, or the number itself.
std::vector<Type::Member> numbers_of(Type type);

}  // namespace clew::test
