// Whole numbers from JSON. The library itself would cut off a fraction, or wrap a number that does not fit.
#pragma once

#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "types/fail.h"

namespace clew::ops {

template <std::integral T>
T whole_number(const nlohmann::json& value) {
  if (!value.is_number()) fail("there is a JSON {} where a whole number belongs", value.type_name());
  const bool fits = value.is_number_unsigned() ? std::in_range<T>(value.get<uint64_t>())
                                               : value.is_number_integer() && std::in_range<T>(value.get<int64_t>());
  if (!fits) fail("{} is not a whole number in range", value.dump());
  return value.get<T>();
}

template <std::integral T>
std::vector<T> whole_numbers(const nlohmann::json& list) {
  std::vector<T> numbers;
  for (const nlohmann::json& value : list.get_ref<const nlohmann::json::array_t&>())
    numbers.push_back(whole_number<T>(value));
  return numbers;
}

}  // namespace clew::ops
