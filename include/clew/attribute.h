// Operator attributes as run-time values.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "clew/array.h"
#include "clew/type.h"

namespace clew {

using AttributeValue = std::variant<int64_t, float, std::string, Array, Type, std::vector<int64_t>, std::vector<float>,
                                    std::vector<std::string>, std::vector<Array>>;

struct Attribute {
  std::string name;
  AttributeValue value;
  bool operator==(const Attribute&) const = default;
};

}  // namespace clew
