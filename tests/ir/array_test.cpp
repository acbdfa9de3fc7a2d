#include <cmath>

#include "support/arrays.h"
#include "support/errors.h"

namespace clew::test {
namespace {

using Shape = std::vector<int64_t>;

TEST(Array, WritingChangesNoCopyOrView) {
  Array a = floats({2, 2}, {1, 2, 3, 4});
  const Array view = a.reshaped(Shape{4});
  EXPECT_EQ(view.data(), a.data());
  static_cast<float*>(a.mutable_data())[0] = 9;
  EXPECT_EQ(text(view), "[1, 2, 3, 4]");
  EXPECT_EQ(text(a), "[[9, 2],\n [3, 4]]");
  EXPECT_EQ(reinterpret_cast<uintptr_t>(a.data()) % 64, 0);
}

TEST(Array, SnapshotStopsFollowingBorrowedMemory) {
  float memory = 1;
  const Array borrowed = Array::borrow(DType::float32, {}, &memory).reshaped(Shape{1});
  const Array snapshot = borrowed.snapshot();
  memory = 2;
  EXPECT_EQ(borrowed.real_at(0), 2);
  EXPECT_EQ(snapshot.real_at(0), 1);
}

TEST(Array, LargeBlocksAreReused) {
  const void* first = Array::allocate(DType::uint8, Shape{50'000'000}).data();
  EXPECT_EQ(Array::allocate(DType::uint8, Shape{50'000'000}).data(), first);
}

TEST(Array, ImpossibleSizesAreErrors) {
  constexpr int64_t huge = int64_t{1} << 40;
  EXPECT_ERROR(Array::allocate(DType::int8, Shape{2, -1}), "the shape [2,-1] has a negative size");
  EXPECT_ERROR(Array::allocate(DType::int8, Shape{huge, huge}), "is too large");
  EXPECT_ERROR(Array::allocate(DType::int8, Shape(65, 1)), "65 axes, but the limit is 64");
  EXPECT_ERROR(floats({2}, {1}), "float[2] takes 2 elements, but 1 were given");
  EXPECT_EQ(Array::allocate(DType::int8, Shape{huge, huge, 0}).size(), 0);
}

TEST(Array, ReadsNarrowElements) {
  const auto read = [](DType dtype, uint8_t byte, int64_t count) {
    return text(Array::copy_of(dtype, Shape{count}, &byte));
  };
  EXPECT_EQ(read(DType::int4, 0x7f, 2), "[-1, 7]");
  EXPECT_EQ(read(DType::int2, 0b10'01'00'11, 4), "[-1, 0, 1, -2]");
  EXPECT_EQ(read(DType::float4e2m1, 0xf1, 2), "[0.5, -6]");
  EXPECT_EQ(read(DType::float8e4m3fn, 0x7e, 1), "[448]");
  EXPECT_EQ(read(DType::float8e4m3fnuz, 0x7f, 1), "[240]");
  EXPECT_EQ(read(DType::float8e5m2, 0xfc, 1), "[-inf]");
  EXPECT_EQ(read(DType::float8e5m2fnuz, 0x80, 1), "[nan]");
  EXPECT_EQ(read(DType::float8e8m0, 0x81, 1), "[4]");
}

TEST(Array, ConversionsRoundOnceAndSaturate) {
  const auto convert = [](DType dtype, double value) { return Array::from_reals(dtype, {}, {&value, 1}).real_at(0); };
  EXPECT_EQ(convert(DType::float16, 2049 + 1e-9), 2050);
  EXPECT_EQ(convert(DType::bfloat16, 257 + 1e-9), 258);
  EXPECT_EQ(convert(DType::int8, 300), 127);
  EXPECT_EQ(convert(DType::int32, NAN), 0);
}

TEST(Datum, Prints) {
  const Type element = Type::tensor(DType::int64);
  EXPECT_EQ(text(Datum::sequence(element, {integers({}, {1}), integers({1}, {2})})), "(1, [2])");
  EXPECT_EQ(text(Datum::optional(element)), "none");
  EXPECT_EQ(text(Datum::map(strings({"a"}), floats({1}, {0.5}))), R"({"a": 0.5})");
  EXPECT_EQ(text(integers({300}, Shape(300, 7))), "[7, 7, 7, ..., 7, 7, 7]");
  EXPECT_ERROR(Datum::sequence(element, {floats({}, {1})}), "seq(int64[*]) cannot hold float[]");
}

}  // namespace
}  // namespace clew::test
