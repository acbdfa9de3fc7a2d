#include "native/runtime/resident.h"

#include <algorithm>
#include <cstdlib>

#include "native/runtime/workspace.h"

namespace clew::native {

std::string Carry::text() const {
  if (kind == appended) return "grows in place along axis " + std::to_string(outermost);
  return kind == updated ? "is updated in place" : "is written whole, to two buffers in turn";
}

Resident::~Resident() {
  for (const clew_slot& slot : memory_) std::free(slot.data);
}

std::byte* Resident::room_for(Part part, size_t bytes) {
  // Never null, which generated code takes for a failure.
  const auto wanted = std::max<int64_t>(static_cast<int64_t>(bytes), 1);
  if (wanted > memory_[part].bytes) grow_slot(memory_[part], wanted, true);
  return static_cast<std::byte*>(memory_[part].data);
}

template <class Copy>
void Resident::for_each_run(const Copy& copy) const {
  const size_t bytes = Array::bytes_for(type_, shape_);
  if (bytes == 0) return;
  if (outermost_ == 0) return copy(0, 0, bytes);
  const size_t run = Array::bytes_for(type_, shape().subspan(outermost_ + 1));
  const size_t length = shape_[outermost_], rows = bytes / run / length;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < length; ++i) copy((row * length + i) * run, (i * rows + row) * run, run);
  }
}

void Resident::assign(const Array& array, size_t outermost) {
  std::byte* to = room_for(elements, array.bytes());
  const auto* from = static_cast<const std::byte*>(array.data());
  type_ = array.dtype();
  shape_.assign(array.shape().begin(), array.shape().end());
  next_shape_ = shape_;
  // State of another rank is for other code, which will say where it belongs.
  outermost_ = outermost < shape_.size() ? outermost : 0;
  for_each_run([&](size_t plain, size_t here, size_t bytes) { std::copy_n(from + plain, bytes, to + here); });
}

Array Resident::contents() const {
  Array array = Array::allocate(type_, shape_);
  auto* to = static_cast<std::byte*>(array.mutable_data());
  const auto* from = static_cast<const std::byte*>(memory_[elements].data);
  for_each_run([&](size_t plain, size_t here, size_t bytes) { std::copy_n(from + here, bytes, to + plain); });
  return array;
}

void* Resident::reserve(Part part, const int64_t* sizes) {
  if (part == elements) {
    std::copy_n(sizes, next_shape_.size(), next_shape_.begin());
    return room_for(part, Array::bytes_for(type_, next_shape_));
  }
  std::byte* room = room_for(part, *sizes * (part == values ? bits_of(type_) / 8 : sizeof(int64_t)));
  if (part == positions) saved_ = *sizes;
  return room;
}

void Resident::commit() {
  shape_ = next_shape_;
  saved_ = 0;
}

void Resident::roll_back() {
  next_shape_ = shape_;
  const auto start = [&](Part part) { return static_cast<std::byte*>(memory_[part].data); };
  while (saved_ > 0) {
    const int64_t entry = --saved_, bytes = bits_of(type_) / 8;
    const int64_t position = static_cast<const int64_t*>(memory_[positions].data)[entry];
    std::copy_n(start(values) + entry * bytes, bytes, start(elements) + position * bytes);
  }
}

}  // namespace clew::native
