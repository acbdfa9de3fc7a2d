// A model's data in lifted source: what is small becomes a literal, and the rest a member of `Weights`.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "clew/attribute.h"
#include "formats/safetensors.h"
#include "formats/source/text.h"

namespace clew::formats::source {

/// A bare number or a braced list, if the array has rank 0 or 1, is short, and literals keep all its bits.
std::optional<std::string> literal(const Array& array);

class Constants {
 public:
  explicit Constants(Identifiers& identifiers) : identifiers_(identifiers) {}

  /// An expression of type `Tensor<T>`. `name` is the array's own, if it has one.
  std::string tensor(const Array& array, const std::string& name);
  /// What initialises the attribute's field.
  std::string field(const Attribute& attribute);
  /// An expression that converts to `AttributeValue`.
  std::string attribute_value(const Attribute& attribute);

  /// The declarations of the members of `Weights`.
  const std::string& members() const { return members_; }
  /// Whether a member calls `from_bytes`.
  bool has_raw_members() const { return has_raw_members_; }
  /// Definitions that the expressions refer to.
  const std::string& tables() const { return tables_; }
  const Safetensors& file() const { return file_; }

 private:
  std::string member(const Array& array, const std::string& name);
  std::string strings(std::span<const std::string> items, const std::string& name);

  Identifiers& identifiers_;
  ir::Names keys_;
  Safetensors file_;
  /// By identity. Holding the array keeps that from passing to another.
  std::unordered_map<const void*, std::pair<Array, std::string>> stored_;
  std::string members_, tables_;
  bool has_raw_members_ = false;
};

}  // namespace clew::formats::source
