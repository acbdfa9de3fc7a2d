// Parts of a JSON file that know where they are, for messages, and that notice members which nobody has read.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace amp {

/// It points into the JSON. Each member throws if the value is not of the kind that it asks for.
class Setting {
 public:
  explicit Setting(const nlohmann::json& value, std::string path = "") : value_(&value), path_(std::move(path)) {}

  /// A null counts as absent.
  std::optional<Setting> find(const std::string& key);
  Setting operator[](const std::string& key);
  /// Throws if there is a member that neither of those was asked for.
  void refuse_unread() const;

  bool is_list() const;
  bool is_object() const;
  std::vector<Setting> items() const;
  /// A list of that length, or one value for all.
  std::vector<Setting> for_each_of(size_t layers) const;

  bool flag() const;
  std::string text() const;
  float real() const;
  std::vector<float> reals() const;
  /// From 1 to `largest_count`.
  int64_t count() const;
  static constexpr int64_t largest_count = 1 << 20;
  void expect(int64_t only_count) const;

  /// `fault` goes on from the setting's name, as in "is too long".
  [[noreturn]] void fail(const std::string& fault) const;

 private:
  std::string path_to(const std::string& key) const { return path_.empty() ? key : path_ + '.' + key; }

  const nlohmann::json* value_;
  std::string path_;
  std::set<std::string> asked_;
};

}  // namespace amp
