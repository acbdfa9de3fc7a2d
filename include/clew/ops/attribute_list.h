// What the sources that `opgen` writes use: turning attribute structs into lists, and declaring schemas.
#pragma once

#include <bit>
#include <limits>
#include <optional>
#include <vector>

#include "clew/call.h"

namespace clew::detail {

/// Leaves out what is unset or at its default, so that a model needs no newer opset than it must.
class CLEW_API AttributeList {
 public:
  template <class T>
  void add(const char* name, T& value, const std::type_identity_t<T>& usual = {}) {
    if (value != usual) append(name, std::move(value));
  }
  void add(const char* name, float value, float usual) {
    if (std::bit_cast<uint32_t>(value) != std::bit_cast<uint32_t>(usual)) append(name, value);
  }
  template <class T>
  void add(const char* name, std::optional<T>& value) {
    if (value) append(name, std::move(*value));
  }
  template <class T>
  void add(const char* name, Required<T>& required) {
    append(name, std::move(required.value));
  }
  void add(const char* name, TensorAttribute& tensor) {
    if (tensor.array) append(name, std::move(tensor));
  }

  std::vector<Attribute> take() { return std::move(attributes_); }

 private:
  void append(const char* name, AttributeValue value);
  void append(const char* name, TensorAttribute tensor) { append(name, AttributeValue(std::move(tensor.array))); }

  std::vector<Attribute> attributes_;
};

/// Makes the operators of a JSON schema file known to inference and export. Returns true, to initialise a static.
CLEW_API bool register_schemas(std::string_view json);

}  // namespace clew::detail
