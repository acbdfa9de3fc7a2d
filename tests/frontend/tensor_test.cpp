// Making tensors, reading them on the host, and C++ operators on them.
#include <cmath>
#include <limits>
#include <sstream>

#include "frontend/ways.h"

namespace clew::test {
namespace {

using testing::ElementsAre;

TEST(Tensor, BracesGiveTheRank) {
  EXPECT_THAT(Floats(3).shape(), ElementsAre());
  EXPECT_THAT(Floats{3}.shape(), ElementsAre(1));
  const Ints column = {{1}, {2}}, cube = {{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}};
  EXPECT_THAT(column.shape(), ElementsAre(2, 1));
  EXPECT_THAT(cube.shape(), ElementsAre(2, 2, 2));
  EXPECT_EQ(cube.at({1, 0, -1}), 6);
  EXPECT_EQ(Ints{cube}.rank(), 3);
  EXPECT_THAT(Floats::copy_of({2, 1}, {1, 2.5}).values(), ElementsAre(1, 2.5));
  EXPECT_THAT(Floats::full({3000}, 7).values(), testing::AllOf(testing::SizeIs(3000), testing::Each(7)));
}

TEST(Tensor, HoldsEveryKindOfElement) {
  EXPECT_THAT((Tensor<std::string>{"a", std::string("bc")}.to_vector()), ElementsAre("a", "bc"));
  EXPECT_THAT((Tensor<int4>{-8, 7, -1}.to_vector()), ElementsAre(-8, 7, -1));
  EXPECT_THAT(Tensor<uint2>::full({5}, 3).to_vector(), ElementsAre(3, 3, 3, 3, 3));
  EXPECT_THAT((Tensor<float4e2m1>{0.25, 0.75, 2.5, -5, 100}.to_vector()), ElementsAre(0, 1, 2, -4, 6));
  EXPECT_THAT((Tensor<float8e4m3fn>{17, 19, -1e9}.to_vector()), ElementsAre(16, 20, -448));
  EXPECT_TRUE(std::isnan(Tensor<float8e5m2>(NAN).item()));
  EXPECT_EQ(Tensor<float16>{1}.values()[0].bits, 0x3c00);
  EXPECT_EQ(Tensor<uint64_t>(UINT64_MAX).item(), UINT64_MAX);
}

TEST(Tensor, WritingNeverChangesACopy) {
  Floats a = {1, 2};
  const Floats b = a;
  a.mutable_values()[0] = 5;
  EXPECT_THAT(a.to_vector(), ElementsAre(5, 2));
  EXPECT_THAT(b.to_vector(), ElementsAre(1, 2));
}

TEST(Tensor, BorrowedMemoryIsReadInPlaceAndNeverWritten) {
  std::vector<float> memory{1, 2};
  Floats borrowed = Floats::borrow({2}, memory);
  const Floats copied = memory;
  memory[0] = 3;
  expect_equal(borrowed + copied, {4, 4});
  borrowed.mutable_values()[1] = 9;
  EXPECT_EQ(memory[1], 2);
}

TEST(Tensor, Prints) {
  std::ostringstream out;
  out << Ints{1, 2};
  EXPECT_THAT(out.str(), testing::HasSubstr("[1, 2]"));
  trace([&](Floats x) { return out << x, x; }, Input<float>{"x", {"n", 2}});
  EXPECT_THAT(out.str(), testing::EndsWith("(traced float[n,2])"));
}

template <class A, class B>
using Sum = typename decltype(std::declval<A>() + std::declval<B>())::Element;
static_assert(std::is_same_v<Sum<Tensor<int64_t>, Tensor<float16>>, float16>);
static_assert(std::is_same_v<Sum<Tensor<int8_t>, Tensor<uint8_t>>, uint8_t>);
static_assert(std::is_same_v<Sum<Tensor<uint8_t>, Tensor<int16_t>>, int16_t>);
static_assert(std::is_same_v<Sum<Tensor<float16>, Tensor<bfloat16>>, float>);
static_assert(std::is_same_v<Sum<Tensor<int8_t>, int64_t>, int8_t>);
static_assert(std::is_same_v<Sum<double, Tensor<int32_t>>, float>);
static_assert(std::is_same_v<Sum<Tensor<float16>, double>, float16>);

TEST(Arithmetic, Promotes) {
  expect_gives(
      {1.5, 4}, [](Tensor<int32_t> a, Floats b) { return a * b + 1; }, Tensor<int32_t>{1, 2}, Floats{0.5, 1.5});
  expect_gives({0.5, -1}, [](Ints a) { return 0.5 * a; }, Ints{1, -2});
  expect_gives({0, 3}, [](Ints a) { return (a > 1.5) * a; }, Ints{1, 3});
}

TEST(Arithmetic, LiteralsDoNotPassThroughFloat) {
  EXPECT_EQ((Tensor<double>(0) + 0.1).item(), 0.1);
  EXPECT_EQ((Ints(0) + (INT64_MAX - 1)).item(), INT64_MAX - 1);
  EXPECT_NEAR(op::Pow(Tensor<double>(1024), 0.1).item(), 2, 1e-14);
}

TEST(Arithmetic, IntegersBehaveAsInCpp) {
  const auto divide = [](Ints a) { return std::tuple(a / 2, a % 3, -a, 10 - a); };
  expect_gives({{3, -3}, {1, -1}, {-7, 7}, {3, 17}}, divide, Ints{7, -7});
  using Words = Tensor<uint32_t>;
  const auto bits = [](Words a) { return std::tuple(a << 2, a >> 1, (a & 6) | 1, a ^ ~a); };
  expect_gives({{20}, {2}, {5}, {UINT32_MAX}}, bits, Words{5});
}

TEST(Arithmetic, ComparesAndChooses) {
  const auto compare = [](Floats a) { return std::vector{a == 2, 2 != a, a < 2, a <= 2, a > 1 && !(a >= 3)}; };
  expect_gives({{0, 1, 0}, {1, 0, 1}, {1, 0, 0}, {1, 1, 0}, {0, 1, 0}}, compare, Floats{1, 2, 3});
  expect_gives({0, 2}, [](Floats a) { return where(a < 0, 0, a); }, Floats{-1, 2});
  expect_gives({true, false}, [](Tensor<std::string> a) { return a == "x"; }, Tensor<std::string>{"x", "y"});
}

TEST(Arithmetic, LogicStaysInTheModel) {
  const auto logic = [](Bools a) { return std::vector{!a, a && true, false || a, a || !a}; };
  expect_gives({{0, 1}, {1, 0}, {1, 0}, {1, 1}}, logic, Bools{true, false});
}

TEST(Arithmetic, CompoundAssignmentLeavesCopiesAlone) {
  const auto update = [](Floats a) {
    const Floats before = a;
    a += 1;
    a *= Ints{2, 3};
    return std::pair(before, a);
  };
  expect_gives({{1, 2}, {4, 9}}, update, Floats{1, 2});
}

}  // namespace
}  // namespace clew::test
