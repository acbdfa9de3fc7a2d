// The storage of arrays.
#include "clew/array.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "ir/blocks.h"
#include "types/fail.h"

namespace clew {
namespace {

constexpr size_t alignment = 64;
/// Beyond any address space, yet small enough that sizes in bits cannot overflow.
constexpr int64_t most_elements = int64_t{1} << 54;

int64_t count_elements(Sizes shape) {
  if (shape.size() > max_rank) fail("a tensor has {} axes, but the limit is {}", shape.size(), max_rank);
  int64_t count = 1;
  bool overflows = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape [{}] has a negative size", fmt::join(shape, ","));
    if (size == 0) overflows = false;
    overflows |= __builtin_mul_overflow(count, size, &count);
  }
  if (overflows || count > most_elements) fail("a tensor of shape [{}] is too large", fmt::join(shape, ","));
  return count;
}

size_t count_bytes(DType dtype, int64_t elements) {
  if (dtype == DType::undefined) fail("a tensor needs an element type");
  return (static_cast<size_t>(elements) * bits_of(dtype) + 7) / 8;
}

}  // namespace

size_t Array::bytes_for(DType dtype, Sizes shape) { return count_bytes(dtype, count_elements(shape)); }

Array Array::create(DType dtype, Sizes shape, Storage storage) {
  const int64_t size = count_elements(shape);
  const size_t bytes = count_bytes(dtype, size);
  // Aligning by hand keeps small arrays on malloc's fast path, which aligned_alloc leaves.
  size_t room = storage == Storage::owned ? bytes + alignment : 0;
  const ir::Block block = ir::allocate_block(sizeof(Header) + shape.size_bytes() + room);
  auto* sizes = reinterpret_cast<int64_t*>(static_cast<Header*>(block.start) + 1);
  void* data = std::ranges::copy(shape, sizes).out;
  Array array;
  array.header_ = new (block.start) Header{.dtype = dtype,
                                           .storage = storage,
                                           .rank = static_cast<uint16_t>(shape.size()),
                                           .size = size,
                                           .bytes = bytes,
                                           .shape = sizes,
                                           .data = std::align(alignment, bytes, data, room),
                                           .capacity = block.capacity};
  return array;
}

void Array::release() noexcept {
  // A sole owner needs no atomic write.
  if (header_->references.load(std::memory_order_acquire) != 1 &&
      header_->references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (header_->dtype == DType::string && header_->storage == Storage::owned) {
    std::destroy_n(static_cast<std::string*>(header_->data), header_->size);
  }
  Array base;
  base.header_ = header_->base;
  const ir::Block block{header_, header_->capacity};
  header_->~Header();
  ir::free_block(block);
}

Array Array::allocate(DType dtype, Sizes shape) {
  Array array = create(dtype, shape, Storage::owned);
  void* data = array.header_->data;
  if (dtype == DType::string) std::uninitialized_default_construct_n(static_cast<std::string*>(data), array.size());
  // Spare bits would otherwise reach hashes and files.
  if (bits_of(dtype) < 8 && array.bytes() > 0) static_cast<uint8_t*>(data)[array.bytes() - 1] = 0;
  return array;
}

Array Array::copy_of(DType dtype, Sizes shape, const void* data) {
  Array array = allocate(dtype, shape);
  if (dtype == DType::string) {
    std::copy_n(static_cast<const std::string*>(data), array.size(), static_cast<std::string*>(array.header_->data));
  } else if (array.bytes() > 0) {
    std::memcpy(array.header_->data, data, array.bytes());
  }
  return array;
}

Array Array::adopt(DType dtype, Sizes shape, const void* data, std::shared_ptr<const void> owner) {
  Array array = create(dtype, shape, Storage::adopted);
  array.header_->data = const_cast<void*>(data);
  array.header_->owner = std::move(owner);
  return array;
}

Array Array::borrow(DType dtype, Sizes shape, const void* data, std::shared_ptr<const void> owner) {
  Array array = adopt(dtype, shape, data, std::move(owner));
  array.header_->storage = Storage::borrowed;
  return array;
}

Type Array::type() const {
  if (!header_) return {};
  return Type::tensor(dtype(), {shape().begin(), shape().end()});
}

void* Array::mutable_data() {
  if (!is_exclusive()) *this = copy_of(dtype(), shape(), data());
  return header_->data;
}

Array Array::reshaped(Sizes shape) const {
  Array view = create(dtype(), shape, is_borrowed() ? Storage::borrowed : Storage::adopted);
  if (view.size() != size()) {
    fail("cannot reshape [{}] to [{}]: the numbers of elements differ", fmt::join(this->shape(), ","),
         fmt::join(shape, ","));
  }
  view.header_->data = header_->data;
  view.header_->base = header_->base ? header_->base : header_;
  view.header_->base->references.fetch_add(1, std::memory_order_relaxed);
  return view;
}

Array Array::snapshot() const { return header_ && is_borrowed() ? copy_of(dtype(), shape(), data()) : *this; }

bool Array::operator==(const Array& other) const {
  if (header_ == other.header_) return true;
  if (!header_ || !other.header_) return false;
  if (dtype() != other.dtype() || !std::ranges::equal(shape(), other.shape())) return false;
  if (size() == 0 || data() == other.data()) return true;
  if (dtype() == DType::string) return std::ranges::equal(as<std::string>(), other.as<std::string>());
  const size_t bits = static_cast<size_t>(size()) * bits_of(dtype());
  const auto* a = static_cast<const uint8_t*>(data());
  const auto* b = static_cast<const uint8_t*>(other.data());
  if (std::memcmp(a, b, bits / 8) != 0) return false;
  return bits % 8 == 0 || ((a[bits / 8] ^ b[bits / 8]) & ((1U << bits % 8) - 1)) == 0;
}

}  // namespace clew
