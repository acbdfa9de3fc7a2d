// Concrete data whose element type is a run-time value: what back ends and file formats exchange.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "clew/type.h"

namespace clew {

using Sizes = std::span<const int64_t>;

/// The most axes that a tensor may have.
inline constexpr size_t max_rank = 64;

/// A dense row-major tensor in host memory. It is a value: copies share storage until one of them is written to.
/// Elements under 8 bits are packed as ONNX packs them; strings are `std::string` objects.
class CLEW_API Array {
 public:
  /// No array; tests false.
  Array() = default;
  /// Numbers are left uninitialised. Storage is aligned to 64 bytes. Throws if the size is negative or too large.
  static Array allocate(DType dtype, Sizes shape);
  static Array copy_of(DType dtype, Sizes shape, const void* data);
  /// Shares memory that never changes, and that `owner` keeps alive.
  static Array adopt(DType dtype, Sizes shape, const void* data, std::shared_ptr<const void> owner);
  /// Reads the caller's memory, which may change between uses. An `owner`, if given, is held as long as the array.
  static Array borrow(DType dtype, Sizes shape, const void* data, std::shared_ptr<const void> owner = {});
  /// Converts each value to `dtype`, which is bool, an integer of 8 bits or more, or a real of 16 bits or more.
  static Array from_integers(DType dtype, Sizes shape, std::span<const int64_t> values);
  static Array from_reals(DType dtype, Sizes shape, std::span<const double> values);
  /// For elements under 8 bits, from the low bits of a byte for each. `unpack` is the inverse.
  static Array pack(DType dtype, Sizes shape, const uint8_t* codes);
  void unpack(uint8_t* codes) const;

  Array(const Array& other) noexcept : header_(other.header_) {
    if (header_) header_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Array(Array&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Array& operator=(Array other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Array() {
    if (header_) release();
  }

  explicit operator bool() const { return header_ != nullptr; }
  DType dtype() const { return header_->dtype; }
  Sizes shape() const { return {header_->shape, header_->rank}; }
  size_t rank() const { return header_->rank; }
  /// The number of elements.
  int64_t size() const { return header_->size; }
  size_t bytes() const { return header_->bytes; }
  Type type() const;

  const void* data() const { return header_->data; }
  /// Takes a private copy first unless `is_exclusive`.
  void* mutable_data();
  template <class T>
  std::span<const T> as() const {
    return {static_cast<const T*>(data()), static_cast<size_t>(size())};
  }
  /// The element at a row-major position, of any numeric type, converted.
  double real_at(int64_t position) const;
  int64_t integer_at(int64_t position) const;

  /// The bytes that an array of this type and shape takes. Throws if a size is negative or the total too large.
  static size_t bytes_for(DType dtype, Sizes shape);

  /// The same storage under another shape with as many elements.
  Array reshaped(Sizes shape) const;
  /// This array, or a copy if it is borrowed: contents that nobody can change.
  Array snapshot() const;
  bool is_borrowed() const { return header_->storage == Storage::borrowed; }
  /// Whether this handle alone owns the storage, so that writing to it changes no other array.
  bool is_exclusive() const {
    return header_->storage == Storage::owned && header_->references.load(std::memory_order_acquire) == 1;
  }
  /// Equal for copies of one array. Unless it is borrowed, the contents cannot change while a copy is held.
  const void* identity() const { return header_; }
  /// The same type, shape and bits.
  bool operator==(const Array& other) const;

 private:
  enum class Storage : uint8_t { owned, adopted, borrowed };
  /// The start of one allocation that also holds the shape and, when owned, the elements.
  struct Header {
    std::atomic<uint32_t> references{1};
    DType dtype{};
    Storage storage{};
    uint16_t rank = 0;
    int64_t size = 0;
    size_t bytes = 0;
    const int64_t* shape = nullptr;
    void* data = nullptr;
    size_t capacity = 0;
    /// The array whose storage a reshaped one shares.
    Header* base = nullptr;
    std::shared_ptr<const void> owner;
  };
  static Array create(DType dtype, Sizes shape, Storage storage);
  void release() noexcept;
  Header* header_ = nullptr;
};

struct DeviceArray;

/// Any value that an ONNX model takes or gives: a tensor, sequence, optional or map.
class CLEW_API Datum {
 public:
  /// No value, as for an input that is left out; tests false.
  Datum() = default;
  Datum(Array array) : array_(std::move(array)) {}
  Datum(DeviceArray array);
  static Datum sequence(Type element, std::vector<Datum> items);
  /// Empty unless `item` is given.
  static Datum optional(Type element, Datum item = {});
  /// From two arrays of rank 1 and equal length.
  static Datum map(Array keys, Array values);

  explicit operator bool() const { return array_ || composite_; }
  bool is_tensor() const { return static_cast<bool>(array_); }
  /// Tests false unless `is_tensor`.
  const Array& array() const { return array_; }
  Array& array() { return array_; }
  /// Null unless it is a tensor in a GPU's memory, for which `is_tensor` is false.
  const DeviceArray* device_array() const;
  /// Whether it is one, and nothing else in Clew holds its memory.
  bool has_device_array_alone() const;
  /// A sequence's items, an optional's one item or none, or a map's keys and values.
  std::span<const Datum> items() const;
  Type type() const;

 private:
  struct Composite;
  Array array_;
  std::shared_ptr<const Composite> composite_;
};

/// Nested brackets, with the middle of long axes left out.
CLEW_API std::ostream& operator<<(std::ostream& out, const Array& array);
CLEW_API std::ostream& operator<<(std::ostream& out, const Datum& datum);

}  // namespace clew
