// vmap as users call it.
#include <set>

#include "clew/debug.h"
#include "clew/transforms.h"
#include "support/models.h"
#include "transforms/checks.h"

namespace clew::test {
namespace {

TEST(Vmap, MapsEachArgumentAndSharesCaptures) {
  const auto f = [](const Floats& rows, const Floats& scales, const Floats& offset) {
    return vmap([&](const Floats& row, const Floats& scale) { return std::pair(row * scale + offset, offset); })(
        rows, scales);
  };
  expect_gives(std::pair(Floats{{11, 22}, {16, 28}}, Floats{{10, 20}, {10, 20}}), f, Floats{{1, 2}, {3, 4}},
               Floats{1, 2}, Floats{10, 20});
}

TEST(Vmap, Nests) {
  const auto table = [](const Floats& a, const Floats& b) {
    return vmap([&](const Floats& x) { return vmap([&](const Floats& y) { return x * y; })(b); })(a);
  };
  expect_gives(Floats{{3, 4, 5}, {6, 8, 10}}, table, Floats{1, 2}, Floats{3, 4, 5});
}

TEST(Vmap, ItemsLeaveALoopOnTheirOwn) {
  const auto collatz = [](const Ints& start) {
    using State = std::pair<Ints, Ints>;
    const auto step = [](const State& s) {
      return State(If(s.first % 2 == 0, [&] { return s.first / 2; }, [&] { return 3 * s.first + 1; }), s.second + 1);
    };
    return While(State(start, 0), [](const State& s) { return s.first != 1; }, step).second;
  };
  expect_gives(Ints{0, 1, 7, 111}, [&](const Ints& starts) { return vmap(collatz)(starts); }, Ints{1, 2, 3, 27});
  expect_equal(vmap(collatz)(Ints::zeros({0})), Ints::zeros({0}));
}

TEST(Vmap, ValuesOnTheWayMayDifferInShape) {
  const auto f = [](const Ints& counts, const Floats& table) {
    const auto mean = [](const Floats& x) { return op::ReduceMean(x, none, {.keepdims = 0}); };
    const auto of_rows = [&](const Ints& n) {
      return mean(For(n, Floats(0), [](const Floats& s) { return ScanReturn{s + 1, s + 1}; }).outputs);
    };
    const auto of_state = [&](const Ints& n) {
      return mean(For(n - 1, table, [](const Floats& s) { return s[slice(1)]; }));
    };
    const auto of_slice = [&](const Ints& n) { return mean(table[slice(0, n)]); };
    const auto of_branch = [&](const Ints& n) {
      return mean(If(n > 1, [&] { return table; }, [&] { return table[slice(2)]; }));
    };
    return std::tuple(vmap(of_rows)(counts), vmap(of_state)(counts), vmap(of_slice)(counts), vmap(of_branch)(counts));
  };
  expect_gives(std::tuple(Floats{1, 2}, Floats{4, 6}, Floats{2, 4}, Floats{6, 4}), f, Ints{1, 3}, Floats{2, 4, 6});
}

TEST(Vmap, IdleItemsRaiseNoError) {
  const auto f = [](const Ints& places, const Ints& table, const Ints& outside) {
    return vmap([&](const Ints& i) {
      const Ints read = If(i < 3, [&] { return table[i]; }, [&] { return Ints(-1); });
      const Ints divided = If(i != 0, [&] { return 60 / i; }, [&] { return Ints(0); });
      const Ints never = If(i > 100, [&] { return table[outside]; }, [&] { return Ints(0); });
      const Ints walked = While(i, [&](const Ints& k) { return k < 3; }, [&](const Ints& k) { return k + table[k]; });
      return std::tuple(read, divided, never, walked);
    })(places);
  };
  expect_gives(std::tuple(Ints{1, 9, -1}, Ints{0, 30, 12}, Ints{0, 0, 0}, Ints{3, 11, 5}), f, Ints{0, 2, 5},
               Ints{1, 2, 9}, Ints(7));
  EXPECT_ERROR(f(Ints{101}, Ints{1, 2, 9}, Ints(7)), "out of range");
  EXPECT_ERROR(f(Ints{-4}, Ints{1, 2, 9}, Ints(7)), "out of range");
}

TEST(Vmap, ALoopInABranchThatNoItemTakesDoesNotRun) {
  const auto f = [](const Floats& x, const Floats& shared) {
    const auto endless = [&] {
      return While(shared, [](const Floats& s) { return s > 0; }, [](const Floats& s) { return s + 1; });
    };
    return vmap([&](const Floats& v) { return If(v < 0, endless, [&] { return v; }); })(x);
  };
  expect_gives(Floats{1, 2}, f, Floats{1, 2}, Floats(1));
}

TEST(Vmap, ChecksAndPrintsActForEachLiveItem) {
  const auto root = [](const Floats& x) {
    const auto positive = [&] {
      check(x < 100, "{} is too large", x);
      print("root of {}", x);
      return op::Sqrt(x);
    };
    return If(x > 0, positive, [&] { return x; });
  };
  testing::internal::CaptureStdout();
  expect_equal(vmap(grad(root))(Floats{4, -1, 16}), Floats{0.25, 1, 0.125});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "root of 4\nroot of 16\n");
  EXPECT_ERROR(vmap(root)(Floats{4, 200, 300}), "200 is too large");
}

TEST(Vmap, EachItemDrawsItsOwnNumbers) {
  const Floats drawn =
      vmap([](const Floats& x) { return x + op::RandomUniform<float>({.shape = {2}}); })(Floats::zeros({8}));
  EXPECT_EQ(drawn.shape(), (Shape{8, 2}));
  EXPECT_GT(std::set<float>(drawn.values().begin(), drawn.values().end()).size(), 12);
}

TEST(Vmap, TakesAModelAndItsGradient) {
  const Model model =
      Model::parse(model_source("(float[2] x) => (float y) { y = ReduceSumSquare <keepdims = 0> (x) }"));
  expect_equal(Floats(vmap(model)(Floats{{1, 2}, {3, 4}})), Floats{5, 25});
  const Model slopes =
      saved_and_loaded(trace([&](auto... xs) { return vmap(grad(model))(xs...); }, Input<float>{"x", {"n", 2}}));
  EXPECT_EQ(slopes.outputs()[0].type.str(), "float[n,2]");
  EXPECT_EQ(count_nodes(slopes, "Loop"), 0);
  expect_equal(Floats(slopes(Floats{{1, 2}})), Floats{{2, 4}});
}

TEST(Vmap, GivesEachSampleItsOwnGradientOfFilters) {
  oracle::Dice dice(3);
  const Untyped slopes = [](const Leaves& x) {
    const auto loss = [&](const Tensor<double>& filters) {
      return op::ReduceSumSquare(op::Conv(Tensor<double>(x[1]), filters, none, {.pads = {1, 1}, .strides = {2}}));
    };
    return Leaves{grad(loss)(Tensor<double>(x[0]))};
  };
  const Value filters = noise({3, 2, 3}, dice);
  std::vector<Leaves> items(4);
  for (Leaves& item : items) item = {filters, noise({1, 2, 6}, dice)};
  for (const bool is_open : {false, true}) expect_batch_as_loop({slopes, items[0], is_open}, items, {false, true});
}

TEST(Vmap, MistakesAreNamed) {
  const auto add = vmap([](const Floats& a, const Floats& b) { return a + b; });
  EXPECT_ERROR(add(Floats{1, 2}, Floats{1, 2, 3}), "the arguments must have one length, but have 2 and 3");
  EXPECT_ERROR(add(Floats{1, 2}, Floats(1)), "capture what the items share");
  const auto open = compile(trace(add, Input<float>{"a", {"n"}}, Input<float>{"b", {"m"}}));
  EXPECT_ERROR(open(Floats{1, 2}, Floats{1}), "cannot reshape [1] to [2]");
  const auto uneven = [](const Floats& x) { return If(x[0] > 0, [&] { return x; }, [&] { return x[slice(1)]; }); };
  EXPECT_ERROR(vmap(uneven)(Floats{{1, 2, 3}, {-1, 2, 3}}), "changes a size from 3 to 2");
}

}  // namespace
}  // namespace clew::test
