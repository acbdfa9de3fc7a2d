// Storage: which stages lie in memory, and where.
#pragma once

#include <unordered_map>
#include <variant>

#include "native/kernel/stage.h"
#include "native/runtime/resident.h"

namespace clew::native {

namespace place {

/// Becomes `Stack` or `Slot` when memory is planned.
struct Temporary {};
struct Input {
  int64_t number;
};
struct Output {
  int64_t number;
};
/// In a stream's own memory, from call to call.
struct State {
  size_t number;
  Resident::Part part;
};
struct Constant {
  Array array;
};
/// The host holds the value: it made it in an `External` call, or it is one that only the host can look into.
struct Held {
  int64_t handle;
  Type type;
  /// What it holds from the start, if anything.
  Array initial;
};
struct Stack {
  int64_t elements;
};
/// On the stack of the one kernel that uses it.
struct Local {
  int64_t elements;
};
/// Memory that grows on demand, and that buffers share if they are not live together.
struct Slot {
  int64_t number;
};

/// In the fast memory that one group of a GPU's threads has in common.
struct Shared {
  int64_t elements;
};
/// As a slot, for a buffer that a GPU uses. It has memory on both sides.
struct Mirrored {
  int64_t number;
};
}  // namespace place

using Place = std::variant<place::Temporary, place::Input, place::Output, place::State, place::Constant, place::Held,
                           place::Stack, place::Local, place::Slot, place::Shared, place::Mirrored>;

/// Memory for elements of one type.
struct Buffer {
  DType type{};
  Place place;

  /// Null if it lies elsewhere.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&place);
  }
};

/// The size of a constant that is small enough to be held in registers and looked up there; else 0.
int64_t table_bytes(const Buffer& buffer);

/// An element lies at `first` plus its indices times the strides.
struct Storage {
  Buffer* buffer = nullptr;
  Exprs strides;
  Expr first = 0;
  /// Whether the buffer already holds the elements that no piece defines.
  bool keeps_contents = false;
  /// Whether other statements see to it that the buffer has room.
  bool has_room = false;

  Expr position(Indices indices) const;
};

/// A stage that is not in here has no place yet, and may never get one.
using StorageTable = std::unordered_map<const Stage*, Storage>;

/// The strides of a tensor that is row-major but for one axis, which is the slowest or the fastest.
Exprs strides_with_outermost(const Exprs& shape, size_t axis);
Exprs strides_with_innermost(Exprs shape, size_t axis);

/// Turns reads into loads.
class Rewriter;
Rewriter flattener(const StorageTable& storage);

}  // namespace clew::native
