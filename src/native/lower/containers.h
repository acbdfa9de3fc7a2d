// Sequences and optionals. Each is a fixed number of plain tensors, whatever its length, so branches and loops carry
// it as they carry any other state. An optional tensor is a sequence of one item or none.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// What code may rely on about a value.
struct Form {
  /// Values of `rank` for a container that is empty, and for one whose items differ.
  static constexpr int kNoItems = -1, kMixed = -2;
  /// The parts of a container: all its elements in a row, all its items' sizes in a row, a row of `Column`s for each
  /// item, and whether there is a value at all.
  enum Part : uint8_t { elements, sizes, entries, is_present, parts };
  enum Column : uint8_t { first_element, element_count, first_size, size_count, columns };

  /// Without shapes. Empty for a value that is no native container, and is its own single part.
  Type type;
  /// Of every item.
  int rank = kNoItems;

  bool operator==(const Form&) const = default;
  size_t part_count() const { return type ? parts : 1; }
  /// The element type of the items, or `undefined` if generated code cannot hold such a container.
  DType dtype() const;
  bool is_optional_tensor() const { return type.kind() == Type::Kind::optional && type.element().is_tensor(); }
  /// Allows for items of this rank too.
  void admit(int other) { rank = rank == kNoItems ? other : other == kNoItems || other == rank ? rank : kMixed; }
};
using Forms = std::vector<Form>;

struct Container {
  Form form;
  Lazies parts;
  /// Set if the length is fixed and small. Reading these leaves the parts unused, and they are never computed.
  std::optional<Lazies> items;
};

Forms forms_of(const Lazies& values);
/// Values with each container replaced by its parts, and the inverse. Parts past those of the forms stay as they are.
Lazies to_parts(const Lazies& values);
Lazies from_parts(Builder& b, const Forms& forms, const Lazies& parts);
/// Widens `forms` to cover `others`, and takes on their types. Refuses if no form covers both.
std::optional<Refusal> merge_forms(Forms& forms, const Forms& others);

}  // namespace clew::native
