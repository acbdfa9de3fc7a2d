// State that stays in a stream's own memory from call to call, where generated code changes it in place.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "clew/array.h"
#include "native/runtime/abi.h"

namespace clew::native {

/// How a piece of state passes from one call to the next.
struct Carry {
  enum Kind : uint8_t { alternated, appended, updated } kind = alternated;
  /// The slowest axis in memory.
  size_t outermost = 0;

  bool is_resident() const { return kind != alternated; }
  std::string text() const;
};

/// A call's changes count once they are committed. Until then they can be rolled back: an append leaves the shape
/// alone, and a scatter keeps a journal of the values that it overwrites and their positions.
class Resident {
 public:
  /// Generated code asks for the memory of each part as for an output, by a negative index.
  enum Part : uint8_t { elements, values, positions, parts };
  static int64_t output_index(size_t state, Part part) { return -1 - static_cast<int64_t>(state * parts + part); }
  static size_t state_of(int64_t index) { return (-1 - index) / parts; }
  static Part part_of(int64_t index) { return static_cast<Part>((-1 - index) % parts); }

  Resident() = default;
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  ~Resident();

  void assign(const Array& array, size_t outermost);
  /// A row-major copy.
  Array contents() const;
  DType type() const { return type_; }
  size_t outermost() const { return outermost_; }
  Sizes shape() const { return shape_; }
  clew_tensor tensor() const { return {memory_[elements].data, shape_.data()}; }

  /// Room for a part of this shape, with what it held. An entry of the journal counts once its position has room.
  void* reserve(Part part, const int64_t* sizes);
  void commit();
  void roll_back();

 private:
  std::byte* room_for(Part part, size_t bytes);
  /// Calls `copy` for each run of bytes, with its offsets in a row-major array and in here.
  template <class Copy>
  void for_each_run(const Copy& copy) const;

  DType type_{};
  std::vector<int64_t> shape_, next_shape_;
  size_t outermost_ = 0;
  int64_t saved_ = 0;
  std::array<clew_slot, parts> memory_{};
};

}  // namespace clew::native
