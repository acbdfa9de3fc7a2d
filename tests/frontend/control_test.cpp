// If, Loop, Scan and SequenceMap, and the sequences, optionals and maps that they carry.
#include "frontend/ways.h"

namespace clew::test {
namespace {

Floats newton_sqrt(Floats a) {
  return Loop(50, true, a, [&](Ints /*i*/, Floats x) {
    auto next = 0.5 * (x + a / x);
    return LoopReturn{op::ReduceMax(op::Abs(next - x)) > 1e-6, next};
  });
}

TEST(If, TakesOneBranchAndMayReturnAnOuterValue) {
  const auto flip = [](Floats y) { return If(op::ReduceSum(y) > 0, [&] { return y; }, [&] { return -y; }); };
  expect_gives({1, 2}, flip, Floats{1, 2});
  expect_gives({-1, 2}, flip, Floats{1, -2});
}

TEST(If, BranchesMayDifferInSize) {
  const auto choose = [](Bools c, Ints x) {
    return If(c, [&] { return std::pair(x, Floats{1}); }, [&] { return std::pair(x[slice(1)], Floats{2, 3}); });
  };
  expect_gives({{6}, {2, 3}}, choose, Bools(false), Ints{5, 6});
}

TEST(If, RunsOnlyTheBranchTaken) {
  const auto safe = [](Ints d) { return If(d == 0, [&] { return d; }, [&] { return 12 / d; }); };
  expect_gives(0, safe, Ints(0));
}

TEST(Loop, StopsOnItsCondition) { expect_gives({1.4142135, 3, 4}, newton_sqrt, Floats{2, 9, 16}); }

struct Walk {
  Ints position;
  std::array<Ints, 2> logs;
};

TEST(Loop, CarriesAStructWhoseSizesChange) {
  const auto walk = [](Ints steps) {
    return For(steps, Walk{{1}, {Ints::zeros({0}), Ints{9}}}, [](Ints i, Walk w) {
      return Walk{w.position * 2, {op::Concat({w.logs[0], w.position + i}, {.axis = 0}), w.logs[1]}};
    });
  };
  expect_gives({{8}, {Ints{1, 3, 6}, Ints{9}}}, walk, Ints(3));
  expect_gives({{1}, {Ints::zeros({0}), Ints{9}}}, walk, Ints(-1));
}

TEST(Loop, KnowsWhichSizesNeverChange) {
  const auto grow = [](Floats x) {
    return For(3, x, [](Floats rows) { return op::Concat({rows, rows}, {.axis = 0}); });
  };
  const Type type = trace(grow, Input<float>{"x", {2, 5}}).outputs()[0].type;
  EXPECT_EQ(type.str(), "float[?,5]");
}

TEST(Loop, NestsAndCaptures) {
  const auto collatz_steps = [](Ints limit) {
    return For(limit, Ints(0), [&](Ints i, Ints total) {
      const auto [one, steps] = While(
          std::pair(i + 1, total), [](const auto& s) { return s.first != 1; },
          [](const std::pair<Ints, Ints>& s) {
            const Ints n = s.first;
            return std::pair(If(n % 2 == 0, [&] { return n / 2; }, [&] { return 3 * n + 1; }), s.second + 1);
          });
      return steps;
    });
  };
  expect_gives(0 + 1 + 7 + 2 + 5, collatz_steps, Ints(5));
}

TEST(Loop, StacksScanOutputs) {
  const auto powers = [](Ints count) {
    return For(count, Floats{1, 1}, [](Floats x) { return ScanReturn{x * Floats{2, 3}, x}; }).outputs;
  };
  expect_gives({{1, 1}, {2, 3}, {4, 9}}, powers, Ints(3));
  expect_equal(powers(0), Floats::zeros({0, 2}));
}

TEST(Loop, TracesItsBodyOnceAndStaysInTheModel) {
  int calls = 0;
  const auto constant_loop = [&] { return For(4, Ints(1), [&](Ints x) { return ++calls, x * 2; }); };
  const Model model = saved_and_loaded(trace(constant_loop));
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(count_nodes(model, "Loop"), 1);
  expect_equal<Ints>(model(), 16);
}

TEST(Scan, FollowsAxesAndDirections) {
  const auto sums = [](Floats x) {
    const auto step = [](Floats total, Floats column) { return ScanReturn{total + column, total + column}; };
    return Scan(Floats{0, 0}, x, step,
                {.scan_input_axes = {1},
                 .scan_input_directions = {1},
                 .scan_output_axes = {-1},
                 .scan_output_directions = {1}});
  };
  expect_gives({{6, 15}, {{6, 5, 3}, {15, 11, 6}}}, sums, Floats{{1, 2, 3}, {4, 5, 6}});
}

TEST(Scan, NeedsNoStateOrNoOutputs) {
  const auto products = [](Floats a, Floats b) {
    const auto each =
        Scan(none, std::pair(a, b), [](None, const auto& p) { return ScanReturn{none, p.first * p.second}; });
    return Scan(Floats(0), each.outputs, [](Floats total, Floats x) { return total + x; });
  };
  expect_gives(11, products, Floats{1, 2}, Floats{3, 4});
}

TEST(Sequences, GrowInALoop) {
  const auto prefixes = [](Ints x) {
    const auto list = For(x.dim(0), Sequence<Ints>::empty(),
                          [&](Ints i, const Sequence<Ints>& s) { return op::SequenceInsert(s, x[slice(0, i + 1)]); });
    return std::tuple(list, op::SequenceLength(list), op::SequenceAt(list, -1));
  };
  expect_gives({{Ints{4}, Ints{4, 5}}, 2, {4, 5}}, prefixes, Ints{4, 5});
}

TEST(Sequences, ThatStartEmptyTakeTheRankOfTheirItems) {
  const auto stacked = [](Ints x) {
    const auto list =
        For(2, Sequence<Ints>::empty(), [&](Ints i, const Sequence<Ints>& s) { return op::SequenceInsert(s, x + i); });
    return std::tuple(op::ConcatFromSequence(list, {.axis = 0, .new_axis = 1}),
                      op::SequenceAt(op::SequenceInsert(Sequence<Ints>::empty(), x), 0));
  };
  expect_gives({{{4, 5}, {5, 6}}, {4, 5}}, stacked, Ints{4, 5});

  const auto mixed = [](Ints x) {
    const auto grow = [&](const Sequence<Ints>& s) { return op::SequenceInsert(op::SequenceInsert(s, x), x[0]); };
    return op::SequenceAt(For(2, Sequence<Ints>::empty(), grow), -1);
  };
  EXPECT_FALSE(trace(mixed, Ints{4, 5}).outputs()[0].type.has_rank());
  expect_equal(execute(mixed, Ints{4, 5}), Ints(4));
}

TEST(Sequences, AreMapped) {
  const auto scale = [](const Sequence<Floats>& list, Floats factor) {
    return SequenceMap(std::tuple(list, factor),
                       [](Floats item, Floats by) { return std::tuple(item * by, op::Size(item)); });
  };
  expect_gives({{Floats{2}, Floats{4, 6}}, {Ints(1), Ints(2)}}, scale, Sequence<Floats>{Floats{1}, Floats{2, 3}},
               Floats(2));
  EXPECT_EQ(std::get<1>(scale(Sequence<Floats>::empty(), 2)).type().str(), "seq(int64[*])");
}

TEST(Optionals, MayBeEmpty) {
  const auto value_or_zero = [](const Optional<Floats>& x) {
    return If(
        op::OptionalHasElement(x), [&] { return op::Reshape(op::OptionalGetElement(x), {1}); },
        [] { return Floats{0}; });
  };
  expect_gives({3}, value_or_zero, Optional<Floats>(Floats{3}));
  expect_gives({0}, value_or_zero, Optional<Floats>(none));
}

TEST(Maps, GoInAndComeOut) {
  using Scores = Map<std::string, float>;
  const auto reorder = [](const Scores& scores) {
    const Floats row = op::ml::DictVectorizer(scores, {.string_vocabulary = {"b", "a"}});
    return op::ml::ZipMap<Sequence<Map<int64_t, float>>>(row, {.classlabels_int64s = {7, 8}});
  };
  const auto run = compile(trace(reorder, Input<Scores>{"scores"}));
  const std::map<int64_t, float> expected{{7, 2}, {8, 1}};
  EXPECT_EQ(run({{"a", 1}, {"b", 2}}).items().at(0).entries(), expected);
  EXPECT_EQ(reorder({{"a", 1}, {"b", 2}}).items().at(0).entries(), expected);
}

}  // namespace
}  // namespace clew::test
