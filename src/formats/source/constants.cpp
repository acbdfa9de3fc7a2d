#include "formats/source/constants.h"

#include <algorithm>
#include <cmath>

#include "formats/cpp_text.h"
#include "ir/printer.h"

namespace clew::formats::source {
namespace {

constexpr int64_t most_elements_in_place = 8;
/// Tree ensembles have lists of thousands, which would take a compiler minutes.
constexpr size_t longest_list_in_place = 64;

std::optional<std::string> element_literal(const Array& array, int64_t at) {
  const DType dtype = array.dtype();
  if (dtype == DType::boolean) return ir::element_text(array, at);
  if (dtype == DType::uint64) return ir::element_text(array, at) + 'U';
  if (is_integer(dtype) && bits_of(dtype) >= 8) return cpp_value(array.integer_at(at));
  // A literal passes through double, which may change the bits of a NaN.
  if (!is_real(dtype) || bits_of(dtype) < 16 || std::isnan(array.real_at(at))) return {};
  const double value = array.real_at(at);
  if (dtype != DType::float64 || std::isinf(value)) return cpp_value(static_cast<float>(value));
  return fmt::format("{:#}", value);
}

std::optional<std::vector<std::string>> element_literals(const Array& array) {
  if (array.size() == 0 || array.size() > most_elements_in_place) return {};
  std::vector<std::string> items;
  for (int64_t at = 0; at < array.size(); ++at) {
    const auto item = element_literal(array, at);
    if (!item) return {};
    items.push_back(*item);
  }
  return items;
}

}  // namespace

std::optional<std::string> literal(const Array& array) {
  const auto items = element_literals(array);
  if (!items || array.rank() > 1) return {};
  return array.rank() == 0 ? items->front() : braced(*items);
}

std::string Constants::tensor(const Array& array, const std::string& name) {
  const std::string type = cpp_type(array.type()), shape = braced(array.shape());
  if (const auto text = literal(array)) return type + (array.rank() == 0 ? '(' + *text + ')' : *text);
  if (const auto items = element_literals(array))
    return fmt::format("{}::copy_of({}, {})", type, shape, braced(*items));
  if (array.dtype() == DType::string) {
    return fmt::format("{}::copy_of({}, {})", type, shape, strings(array.as<std::string>(), name));
  }
  if (array.size() == 0 && (is_real(array.dtype()) || is_integer(array.dtype())) && bits_of(array.dtype()) >= 16) {
    return fmt::format("{}::zeros({})", type, shape);
  }
  auto& [held, text] = stored_[array.identity()];
  if (!held) std::tie(held, text) = std::pair(array, "weights." + member(array, name));
  return text;
}

std::string Constants::member(const Array& array, const std::string& name) {
  const std::string identifier = identifiers_.claim(name, "weight"), type = cpp_type(array.type());
  // A key is JSON text, and the format reserves one that starts with underscores.
  const bool keeps_name = !name.empty() && ir::plain(name) == name && !name.starts_with("__");
  const std::string key = keys_.claim(keeps_name ? name : identifier), entry = "file[" + cpp_string(key) + ']';
  if (safetensors_can_hold(array)) {
    file_.tensors[key] = array;
    members_ += fmt::format("{} {} = {}({});\n", type, identifier, type, entry);
  } else {
    file_.tensors[key] = Array::copy_of(DType::uint8, std::vector{static_cast<int64_t>(array.bytes())}, array.data());
    members_ += fmt::format("{} {} = from_bytes<{}>({}, {});\n", type, identifier, cpp_type(array.dtype()), entry,
                            braced(array.shape()));
    has_raw_members_ = true;
  }
  return identifier;
}

std::string Constants::strings(std::span<const std::string> items, const std::string& name) {
  const std::string list = cpp_value(std::vector(items.begin(), items.end()));
  const auto holds_zero = [](const std::string& item) { return item.find('\0') != std::string::npos; };
  if (items.size() <= longest_list_in_place || std::ranges::any_of(items, holds_zero)) {
    return "std::vector<std::string>" + list;
  }
  const std::string table = identifiers_.claim(name, "texts");
  tables_ += fmt::format("constexpr const char* {}[] = {};\n\n", table, list);
  return fmt::format("std::vector<std::string>(std::begin({0}), std::end({0}))", table);
}

std::string Constants::attribute_value(const Attribute& attribute) {
  const auto spell = [&]<class T>(const T& value) -> std::string {
    if constexpr (std::is_same_v<T, Array>) {
      return tensor(value, attribute.name) + ".array()";
    } else if constexpr (std::is_same_v<T, Type>) {
      return fmt::format("Type::parse({})", cpp_string(value.str()));
    } else if constexpr (std::is_same_v<T, std::string>) {
      return fmt::format("std::string({})", cpp_string(value));
    } else if constexpr (std::is_arithmetic_v<T>) {
      return std::is_integral_v<T> ? fmt::format("int64_t{{{}}}", cpp_value(value)) : cpp_value(value);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      return strings(value, attribute.name);
    } else if constexpr (std::is_same_v<T, std::vector<Array>>) {
      std::vector<std::string> items;
      for (const Array& item : value) items.push_back(tensor(item, attribute.name) + ".array()");
      return "std::vector<Array>" + braced(items);
    } else {
      const DType dtype = std::is_same_v<T, std::vector<float>> ? DType::float32 : DType::int64;
      if (value.size() <= longest_list_in_place)
        return fmt::format("std::vector<{}>{}", cpp_type(dtype), cpp_value(value));
      return tensor(Array::copy_of(dtype, std::vector{std::ssize(value)}, value.data()), attribute.name) +
             ".to_vector()";
    }
  };
  return std::visit(spell, attribute.value);
}

std::string Constants::field(const Attribute& attribute) {
  const auto spell = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, Array>) {
      return tensor(value, attribute.name);
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return cpp_value(attribute.value);
    } else if constexpr (std::is_same_v<T, Type> || std::is_same_v<T, std::vector<Array>>) {
      return attribute_value(attribute);
    } else {
      const bool is_short = !value.empty() && value.size() <= longest_list_in_place;
      return is_short ? cpp_value(attribute.value) : attribute_value(attribute);
    }
  };
  return std::visit(spell, attribute.value);
}

}  // namespace clew::formats::source
