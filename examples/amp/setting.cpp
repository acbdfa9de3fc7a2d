#include "setting.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace amp {

std::optional<Setting> Setting::find(const std::string& key) {
  if (!is_object()) fail("must be an object");
  asked_.insert(key);
  const auto member = value_->find(key);
  if (member == value_->end() || member->is_null()) return std::nullopt;
  return Setting(*member, path_to(key));
}

Setting Setting::operator[](const std::string& key) {
  const std::optional<Setting> member = find(key);
  if (!member) fail(fmt::format("has no {:?}", key));
  return *member;
}

void Setting::refuse_unread() const {
  for (const auto& [key, member] : value_->items()) {
    if (!asked_.contains(key) && !member.is_null()) Setting(member, path_to(key)).fail("is not supported");
  }
}

bool Setting::is_list() const { return value_->is_array(); }
bool Setting::is_object() const { return value_->is_object(); }

std::vector<Setting> Setting::items() const {
  if (!is_list() || value_->empty()) fail("must be a list that is not empty");
  std::vector<Setting> items;
  for (const nlohmann::json& item : *value_) items.emplace_back(item, fmt::format("{}[{}]", path_, items.size()));
  return items;
}

std::vector<Setting> Setting::for_each_of(size_t layers) const {
  if (!is_list()) return {layers, *this};
  if (value_->size() != layers) fail(fmt::format("has {} entries for {} layers", value_->size(), layers));
  return items();
}

bool Setting::flag() const {
  if (!value_->is_boolean()) fail("must be true or false");
  return value_->get<bool>();
}

std::string Setting::text() const {
  if (!value_->is_string()) fail("must be a string");
  return value_->get<std::string>();
}

float Setting::real() const {
  if (!value_->is_number() || std::abs(value_->get<double>()) > std::numeric_limits<float>::max())
    fail("must be a number that a float can hold");
  return value_->get<float>();
}

std::vector<float> Setting::reals() const {
  std::vector<float> numbers;
  for (const Setting& item : items()) numbers.push_back(item.real());
  return numbers;
}

int64_t Setting::count() const {
  // Sample rates are often written as 48000.0.
  const double number = value_->is_number() ? value_->get<double>() : 0;
  if (number < 1 || number > largest_count || number != std::floor(number))
    fail(fmt::format("must be a whole number from 1 to {}", largest_count));
  return static_cast<int64_t>(number);
}

void Setting::expect(int64_t only_count) const {
  if (count() != only_count) fail(fmt::format("must be {}, not {}", only_count, count()));
}

void Setting::fail(const std::string& fault) const {
  throw std::runtime_error((path_.empty() ? "the file" : path_) + ' ' + fault);
}

}  // namespace amp
