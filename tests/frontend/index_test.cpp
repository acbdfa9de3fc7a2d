// Indexing. The expected values are NumPy's for the same index.
#include <algorithm>
#include <numeric>

#include "frontend/ways.h"

namespace clew::test {
namespace {

/// `numpy.arange(24).reshape(2, 3, 4)`
Ints block() {
  std::vector<int64_t> values(24);
  std::iota(values.begin(), values.end(), 0);
  return Ints::copy_of({2, 3, 4}, values);
}

TEST(Index, PositionsSlicesAndNewAxes) {
  expect_gives({20, 21, 22, 23}, [](Ints x) { return x[-1][2]; }, block());
  expect_gives({{7, 5}, {11, 9}}, [](Ints x) { return x[{0, slice(1), slice(none, none, -2)}]; }, block());
  expect_gives({{7}, {19}}, [](Ints x) { return x[{ellipsis, 1, new_axis, -1}]; }, block());
  expect_gives(Ints::copy_of({1, 3}, {12, 16, 20}), [](Ints x) { return x[{new_axis, 1, all, 0}]; }, block());
}

TEST(Index, TensorsAsPositionsAndBounds) {
  expect_gives(
      {{4, 5}, {8, 9}}, [](Ints x, Ints i) { return x[{i - 1, slice(i), slice(none, i + 1)}]; }, block(), Ints(1));
  expect_gives(
      {{9, 1}, {21, 13}}, [](Ints x, Tensor<int32_t> i) { return x[{all, i, 1}]; }, block(), Tensor<int32_t>{2, 0});
}

TEST(Index, SeveralTensorsBroadcastTogether) {
  const Ints i = {0, 1}, j = {3, -4};
  expect_gives({{3, 4}, {15, 16}}, [&](Ints x) { return x[{all, i, j}]; }, block());
  expect_gives({{3, 7, 11}, {12, 16, 20}}, [&](Ints x) { return x[{i, all, j}]; }, block());
  expect_gives({{15, 19, 23}, {12, 16, 20}}, [&](Ints x) { return x[{1, all, j}]; }, block());
  expect_gives({{3, 0}, {7, 4}}, [&](Ints x) { return x[{0, i[{all, new_axis}], j}]; }, block());
}

TEST(Index, Masks) {
  expect_gives({0, 10, 20}, [](Ints x) { return x[x % 10 == 0]; }, block());
  expect_gives({{0, 8}, {12, 20}}, [](Ints x) { return x[{all, Bools{true, false, true}, 0}]; }, block());
}

TEST(Index, NeedsNoRank) {
  const auto last = compile(trace([](Ints x) { return x[{ellipsis, -1}]; }, Input<int64_t>{"x"}));
  expect_equal(last(Ints{1, 2}), 2);
  expect_equal(last(Ints{{1, 2}, {3, 4}}), {2, 4});
}

TEST(Index, Updates) {
  const Ints x = {{1, 2, 3}, {4, 5, 6}};
  expect_gives({{1, 2, 3}, {0, 0, 0}}, [](Ints a) { return a.with(-1, 0); }, x);
  expect_gives({{1, 2, 3}, {4, 9, 6}}, [](Ints a, Ints i) { return a.with({i, 1}, 9); }, x, Ints(1));
  expect_gives({{8, 2, 7}, {8, 5, 7}}, [](Ints a) { return a.with({all, slice(none, none, -2)}, {7, 8}); }, x);
  expect_gives({{1, 2, 3}, {4, -1, -1}}, [](Ints a) { return a.with(a > 4, -1); }, x);
}

/// Python's rule for a slice of `size` items.
std::vector<int64_t> python_slice(int64_t size, int64_t start, int64_t stop, int64_t step) {
  const auto place = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, step < 0 ? int64_t{-1} : 0, step < 0 ? size - 1 : size);
  };
  std::vector<int64_t> picked;
  for (int64_t i = place(start); step > 0 ? i < place(stop) : i > place(stop); i += step) picked.push_back(i);
  return picked;
}

TEST(Index, SlicesClampAsPythonsDo) {
  const Ints x = {0, 1, 2, 3, 4};
  for (const int64_t step : {-2, -1, 1, 3}) {
    const auto by_tensors =
        compile(trace([&](Ints start, Ints stop) { return x[slice(start, stop, step)]; }, Ints(0), Ints(0)));
    const UseBackend quick_to_compile(Backend::ort);
    for (int64_t start = -7; start <= 7; ++start) {
      for (int64_t stop = -7; stop <= 7; ++stop) {
        SCOPED_TRACE(testing::Message() << start << ':' << stop << ':' << step);
        EXPECT_EQ(x[slice(start, stop, step)].to_vector(), python_slice(5, start, stop, step));
        EXPECT_EQ(by_tensors(start, stop).to_vector(), python_slice(5, start, stop, step));
      }
    }
  }
}

}  // namespace
}  // namespace clew::test
