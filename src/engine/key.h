// The bytes by which compiled code is looked up.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "clew/attribute.h"
#include "clew/options.h"

namespace clew::engine {

/// Lists are preceded by their lengths, so different things never give the same bytes.
class Key {
 public:
  template <class Plain>
    requires std::is_scalar_v<Plain> || std::same_as<Plain, Type>
  void add(Plain value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);  // NOLINT(bugprone-sizeof-expression)
  }
  template <class Item>
  void add(const std::vector<Item>& list) {
    add(std::span(list));
  }
  template <class Item>
  void add(std::span<const Item> list) {
    add(list.size());
    for (const Item& item : list) add(item);
  }
  void add(std::string_view text);
  void add(const Array& array);
  void add(const Attribute& attribute);
  void add(const Provider& provider);
  void add(const CompileOptions& options);

  void clear() { bytes_.clear(); }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

}  // namespace clew::engine
