// Derivatives as users call them.
#include <cmath>

#include "clew/stream.h"
#include "clew/transforms.h"
#include "support/models.h"
#include "transforms/checks.h"

namespace clew::test {
namespace {

using Doubles = Tensor<double>;

template <class T>
Tensor<T> total(const Tensor<T>& x) {
  return op::ReduceSum(x, none, {.keepdims = 0});
}

struct Line {
  Floats slope, offset;
};

Floats squared_error(const Line& line, const Floats& x, const Floats& y) {
  const Floats error = line.slope * x + line.offset - y;
  return total(error * error);
}

/// Checks a model in ONNX's text syntax at random doubles of these shapes.
void check_text(std::string_view graph, const std::vector<Shape>& shapes, int order = 2) {
  SCOPED_TRACE(graph);
  oracle::Dice dice(1);
  const Model model = Model::parse(model_source(graph, 22));
  Subject subject{[&](const Leaves& x) { return model.call(x).as<Leaves>(); }};
  for (const Shape& shape : shapes) subject.x.push_back(noise(shape, dice));
  expect_right_derivatives(subject, dice, order);
  subject.is_open = true;
  expect_right_derivatives(subject, dice);
}

TEST(Derivatives, GradientIsATreeLikeTheArgument) {
  const auto slopes = [](const Line& line, const Floats& x, const Floats& y) {
    return grad(squared_error)(line, x, y);
  };
  expect_gives(Line{16, 10}, slopes, Line{2, 1}, Floats{1, 2}, Floats{1, 2});
  const auto [value, slope] = value_and_grad(squared_error)(Line{2, 1}, Floats{1, 2}, Floats{1, 2});
  expect_equal(value, Floats(13));
  expect_equal(slope, Line{16, 10});
}

TEST(Derivatives, FurtherResultsAndHostArgumentsComeAlong) {
  const auto f = [](const Floats& x, int power) { return std::pair(total(op::Pow(x, Floats(power))), x + 1); };
  const auto [results, slope] = value_and_grad(f)(Floats{1, 2}, 3);
  expect_equal(results.second, Floats{2, 3});
  expect_equal(slope, Floats{3, 12});
}

TEST(Derivatives, ProductsWithVectors) {
  const auto f = [](const Floats& a, const Floats& b) { return a * b; };
  const auto forward = [&](const Floats& a, const Floats& b) { return jvp(f, std::tuple(a, b), std::tuple(b, a)); };
  expect_gives(std::pair(Floats{3, 8}, Floats{10, 20}), forward, Floats{1, 2}, Floats{3, 4});
  const auto reverse = [&](const Floats& a, const Floats& b) { return vjp(f, std::tuple(a, b), Floats{1, 10}).second; };
  expect_gives(std::tuple(Floats{3, 40}, Floats{1, 20}), reverse, Floats{1, 2}, Floats{3, 4});
}

TEST(Derivatives, OpenSizesMayBroadcast) {
  const auto slopes = [](const Floats& a, const Floats& b) {
    return grad([](const auto& x) { return total(x.first * x.second); })(std::pair(a, b));
  };
  expect_gives(std::pair(Floats{7}, Floats{2, 2}), slopes, Floats{2}, Floats{3, 4});
  expect_gives(std::pair(Floats{3, 4}, Floats{1, 2}), slopes, Floats{1, 2}, Floats{3, 4});
}

TEST(Derivatives, JacobianHasTheResultsShapeAndThenTheArguments) {
  const auto f = [](const Floats& x) { return op::MatMul(Floats{{1, 2}, {3, 4}, {5, 6}}, x * x); };
  for (const Mode mode : {Mode::automatic, Mode::forward, Mode::reverse})
    expect_gives(
        Floats{{2, 8}, {6, 16}, {10, 24}}, [&](const Floats& x) { return jacobian(f, mode)(x); }, Floats{1, 2});
}

TEST(Derivatives, JacobiansOfTrees) {
  for (const Mode mode : {Mode::forward, Mode::reverse}) {
    const auto at_two_places = [](const Line& line) { return line.slope * Floats{1, 2} + line.offset; };
    expect_equal(jacobian(at_two_places, mode)(Line{2, 1}), Line{{1, 2}, {1, 1}});
    expect_equal(jacobian([](const Floats& x) { return Line{x * x, total(x)}; }, mode)(Floats{1, 2}),
                 Line{{{2, 0}, {0, 4}}, {1, 1}});
    const auto rows = jacobian([](const Line& l) { return std::pair(l.slope * l.offset, l.slope); }, mode)(Line{2, 3});
    expect_equal(rows, std::vector{Line{3, 2}, Line{1, 0}});
  }
}

TEST(Derivatives, NestToAnyOrder) {
  const auto f = [](const Floats& x) { return x[0] * x[0] * x[1] + op::Exp(x[1]); };
  expect_gives(Floats{{0, 6}, {6, 1}}, [&](const Floats& x) { return hessian(f)(x); }, Floats{3, 0});
  const auto sine = [](const Floats& x) { return op::Sin(2 * x); };
  expect_equal(grad(grad(grad(grad(sine))))(Floats(0.25)), Floats(16 * std::sin(0.5F)));
  // The inner gradient is by y alone, though it captures x.
  const auto mixed = [](const Floats& x) { return x * grad([&](const Floats& y) { return x + y; })(x); };
  expect_equal(grad(mixed)(Floats(1)), Floats(1));
}

TEST(Derivatives, OfIntegersAndOfWhatIsNotReadAreZero) {
  const auto f = [](const std::tuple<Floats, Ints, Floats>& x) { return get<0>(x)[get<1>(x)]; };
  expect_equal(grad(f)(std::tuple(Floats{1, 2, 3}, Ints(-1), Floats{4, 5})), {Floats{0, 0, 1}, Ints(0), Floats{0, 0}});
}

TEST(Derivatives, PassThroughCasts) {
  const auto f = [](const Floats& x) {
    return total(op::Cast<double>(x) * op::CastLike(x, Doubles(0)) + op::Cast<double>(op::Cast<int>(x)));
  };
  expect_gives(Floats{3, 5}, [&](const Floats& x) { return grad(f)(x); }, Floats{1.5, 2.5});
}

TEST(Derivatives, OfAMeanOfMoreHalvesThanOneCanCount) {
  const auto f = [](const Floats& x) { return 1024 * op::Cast<float>(op::ReduceMean(op::Cast<float16>(x))); };
  EXPECT_EQ(grad(f)(Floats::zeros({1 << 17})).values()[0], 0x1p-7);
}

TEST(Derivatives, TiesShareAndKinksFollowPyTorch) {
  const auto slope = [](auto f) { return grad([&](const Floats& x) { return total(f(x)); })(Floats{0, 1, 1}); };
  expect_equal(slope([](const Floats& x) { return op::ReduceMax(x); }), Floats{0, 0.5, 0.5});
  expect_equal(slope([](const Floats& x) { return op::Max({x, Floats(1)}); }), Floats{0, 0.5, 0.5});
  expect_equal(slope([](const Floats& x) { return op::Relu(x); }), Floats{0, 1, 1});
  expect_equal(slope([](const Floats& x) { return op::Abs(x); }), Floats{0, 1, 1});
  expect_equal(slope([](const Floats& x) { return op::Clip(x, 0, 1); }), Floats{1, 1, 1});
  expect_equal(slope([](const Floats& x) { return op::ReduceProd(x); }), Floats{1, 0, 0});
  expect_equal(slope([](const Floats& x) { return op::ReduceL2(x * 0); }), Floats{0, 0, 0});
  expect_equal(slope([](const Floats& x) { return op::Pow(x, Floats{0, 0, 2}); }), Floats{0, 0, 2});
  const auto determinant = [](const Floats& a) { return op::Det(a); };
  expect_equal(grad(determinant)(Floats{{0, 2}, {0, 3}}), Floats{{3, 0}, {-2, 0}});
}

TEST(Derivatives, WhatIsNotChosenGivesNoNan) {
  const auto chosen = [](const Floats& x) { return total(where(x > 0, op::Sqrt(x) * x, 0) + where(x != 0, 1 / x, 0)); };
  expect_gives(Floats{-1, 0, 2.9375}, [&](const Floats& x) { return grad(chosen)(x); }, Floats{-1, 0, 4});
  expect_equal(hessian(chosen)(Floats{0}), Floats{{0}});
  const auto direction = [](const Floats& x) {
    const Floats length = op::Sqrt(total(x * x));
    return If(length > 0, [&] { return x[0] / length; }, [&] { return x[1]; });
  };
  expect_gives(Floats{0, 1}, [&](const Floats& x) { return grad(direction)(x); }, Floats{0, 0});
  const auto of_items = [](const Floats& w, const Floats& x) {
    return total(vmap([&](const Floats& row) {
      return If(row[0] > 0, [&] { return op::MatMul(op::Sqrt(row), w); }, [&] { return w[0]; });
    })(x));
  };
  expect_gives(
      Floats{3, 3}, [&](const Floats& w, const Floats& x) { return grad(of_items)(w, x); }, Floats{1, 1},
      Floats{{4, 9}, {-1, -1}});
}

TEST(Derivatives, IdleItemsAndMaskedRowsGiveNoNan) {
  const auto root = custom_jvp([](const Floats& x) { return op::Sqrt(x); },
                               [](auto, const Floats& y, const Floats& d) { return d / (2 * y); });
  const auto shrink = [&](const Floats& x) {
    return While(x, [](const Floats& s) { return s > 1; }, [&](const Floats& s) { return root(s - 1); });
  };
  expect_equal(grad([&](const Floats& x) { return total(vmap(shrink)(x)); })(Floats{0.5, 1, 5}), Floats{1, 1, 0.125});
  const auto squares = [](const Floats& x) {
    return If(x[0] > 0, [&] { return op::ReduceSumSquare(op::Sqrt(x), none, {.keepdims = 0}); }, [&] { return x[1]; });
  };
  expect_equal(grad([&](const Floats& x) { return total(vmap(squares)(x)); })(Floats{{-1, -1}, {1, 4}}),
               Floats{{0, 1}, {1, 1}});
  const auto attend = [](const Floats& x) {
    const Floats shares = op::Softmax(x + Floats{{0, 0}, {-HUGE_VALF, -HUGE_VALF}});
    return total(where(op::IsNaN(shares), 0, shares) * Floats{4, 0});
  };
  expect_equal(grad(attend)(Floats::zeros({2, 2})), Floats{{1, -1}, {0, 0}});
}

TEST(Derivatives, ItemsThatAreNotChosenGiveNoNanThroughConvolutionsOrEinsum) {
  const auto expect_slopes = [](const auto& product) {
    const auto slopes = [&](const Floats& w, const Floats& x) {
      return grad([&](const Floats& v) { return total(where(x > 0, product(op::Sqrt(x), v), 0)); })(w);
    };
    expect_gives(Floats{{{5}}}, slopes, Floats{{{1}}}, Floats{{{4, 9}}, {{-1, -1}}});
  };
  expect_slopes([](const Floats& x, const Floats& w) { return op::Conv(x, w); });
  expect_slopes([](const Floats& x, const Floats& w) { return op::ConvTranspose(x, w); });
  expect_slopes([](const Floats& x, const Floats& w) { return op::Einsum({x, w}, {.equation = "nci,ock->noi"}); });
}

TEST(Derivatives, WhatATapeHoldsButIsNotChosenGivesNoNanAtSecondOrder) {
  const auto roots = [](const Floats& x) {
    return total(For(2, x, [](const Floats& s) { return where(s > 0, op::Sqrt(s), s * s * s); }));
  };
  expect_equal(jacobian(grad(roots), Mode::reverse)(Floats{-1, 1}), Floats{{-72, 0}, {0, -0.1875}});
}

TEST(Derivatives, OfALoopOfNoTripsThatReadsATable) {
  const auto scaled = [](const Floats& table) {
    return total(For(0, Floats(table[0]), [&](const Ints& i, const Floats& s) { return op::Sin(s * table[i]); }));
  };
  expect_gives(Floats{1, 0}, [&](const Floats& x) { return grad(scaled)(x); }, Floats{2, 3});
  expect_equal(hessian(scaled)(Floats{2, 3}), Floats::zeros({2, 2}));
  const auto unread = [](const Floats& x, const Floats& table) {
    return For(0, x, [&](const Ints& i, const Floats& s) { return s * table[i]; });
  };
  expect_gives(Floats(2), unread, Floats(2), Floats::zeros({0}));
}

TEST(Derivatives, OfPoolsOfDoublesRunOnOrt) {
  oracle::Dice dice(2);
  const auto pooled = [](const Leaves& x) {
    return Leaves{op::MaxPool(Doubles(x[0]), {.kernel_shape = {2, 3}, .pads = {1, 0, 0, 1}, .strides = {1, 2}}).Y};
  };
  expect_derivatives_on_ort({pooled, {noise({2, 3, 5, 6}, dice)}}, dice);
}

TEST(Derivatives, PlacesThatRepeatAddUpOnThreadsOfOrt) {
  const auto slopes = [](const Floats& table, const Ints& places) {
    return grad([&](const Floats& t) { return total(t[places]) + total(op::GatherND(t, places[{all, new_axis}])); })(
        table);
  };
  const Floats table = Floats::zeros({2, 256});
  const Ints places = Ints::zeros({20000});
  const auto on_ort = compile(trace(slopes, table, places), {.backend = Backend::ort, .threads = 2});
  for (int call = 0; call < 5; ++call) expect_equal(on_ort(table, places), table.with(0, 40000));
}

TEST(Derivatives, OfEmptyBatchesAreZero) {
  const auto slopes = [](const Floats& w, const Floats& x) {
    return grad([&](const Floats& v) { return total(op::MatMul(x, v)); })(w);
  };
  expect_gives(Floats{{0}, {0}}, slopes, Floats{{1}, {2}}, Floats::zeros({0, 3, 2}));
}

TEST(Derivatives, SizesThatMustAgreeAreChecked) {
  const auto slope = [](const Floats& s, const Floats& /*a*/, const Floats& b) {
    return grad([&](const Floats& v) { return total(b + v); })(s);
  };
  const auto named = compile(trace(slope, Floats(0), Input<float>{"a", {"n"}}, Input<float>{"b", {"n"}}));
  EXPECT_ERROR(named(Floats(0), Floats::zeros({4}), Floats::zeros({2})),
               "sizes named 'n' to be equal, but they are 4 and 2");
  const auto pulled = [](const Floats& x, const Floats& dy) {
    return vjp([](const Floats& v) { return v * v; }, x, dy).second;
  };
  const auto open = compile(trace(pulled, Input<float>{"x", {"a", "b"}}, Input<float>{"dy", {"c", "d"}}));
  EXPECT_ERROR(open(Floats::zeros({2, 3}), Floats::zeros({3, 2})), "do not broadcast");
  EXPECT_ERROR(open(Floats::zeros({2, 3}), Floats::zeros({1, 3})), "cannot reshape");
}

TEST(Derivatives, EagerCallsDoNotDependOnEarlierOnes) {
  for (const int64_t count : {2, 3, 4}) {
    const auto f = [](const Floats& x) { return total(op::Squeeze(x) * 2); };
    expect_equal(grad(f)(Floats::zeros({1, count})), Floats::full({1, count}, 2));
  }
}

TEST(Derivatives, AxesMayBeComputedFromConstants) {
  check_text(
      R"((double[n,m] x) => (y) <int64[1] five = {5}, int64[1] four = {4}, int64[1] zero = {0}, int64[2] tail = {1, -1}> {
                sizes = Shape(x) one = Mod(five, four) head = Slice(sizes, zero, one) wanted = Concat <axis = 0> (head, tail)
                z = Reshape(x, wanted) s = Squeeze(z, one) y = Mul(s, x) })",
      {{2, 3}});
}

TEST(Derivatives, StopGradient) {
  const auto f = [](const Floats& x) { return x * stop_gradient(x); };
  expect_gives(Floats(3), [&](const Floats& x) { return grad(f)(x); }, Floats(3));
  expect_equal(grad(grad(f))(Floats(3)), Floats(0));
  expect_equal(grad(trace(f, Floats(0)))(Floats(3)), Floats(3));
  EXPECT_TRUE(saved_and_loaded(trace(f, Floats(0))).ir().functions.empty());
}

TEST(Derivatives, CustomRulesServeBothModesAndHigherOrders) {
  const auto value = [](const Floats& x) { return op::Round(x); };
  const Floats gain = {2, 3};
  const auto rule = [&](const Floats& x, const Floats& y, const Floats& d) { return d * x * y * gain; };
  const auto check = [](auto f) {
    const auto loss = [&](const Floats& x) { return total(f(x)); };
    expect_gives(Floats{1, 2}, f, Floats{1.25, 2.25});
    expect_gives(Floats{2.5, 13.5}, [&](const Floats& x) { return grad(loss)(x); }, Floats{1.25, 2.25});
    expect_equal(jvp(f, Floats{1.25, 2.25}, Floats{1, 0}).second, Floats{2.5, 0});
    // y · gain, and x · gain times the first derivative.
    expect_equal(hessian(loss)(Floats{1, 2}), Floats{{6, 0}, {0, 78}});
    const auto of_batch = [&](const Floats& x) { return total(vmap(f)(x)); };
    expect_equal(grad(of_batch)(Floats{{1, 2}, {2, 1}}), Floats{{2, 12}, {8, 3}});
    expect_equal(grad(trace(loss, Floats{0, 0}))(Floats{1, 2}), Floats{2, 12});
    const Model kept = saved_and_loaded(trace(loss, Floats{0, 0}), {.optimize = false});
    expect_equal(grad(kept)(Floats{1, 2}), Floats{2, 12});
  };
  check(custom_jvp(value, rule));
  check(custom_vjp(value, rule));
}

TEST(Derivatives, AReverseRuleNeedNotBeLinear) {
  const auto clipped =
      custom_vjp([](const Floats& x) { return x; }, [](auto, auto, const Floats& dy) { return op::Clip(dy, -1, 1); });
  expect_equal(grad([&](const Floats& x) { return total(clipped(x) * Floats{0.5, 7}); })(Floats{1, 1}), Floats{0.5, 1});
  const auto product =
      custom_vjp([](const Floats& a, const Floats& b) { return a * b; },
                 [](const auto& x, auto, const Floats& dy) { return std::tuple(dy * get<1>(x), -dy); });
  expect_equal(grad(product)(std::tuple(Floats(2), Floats(3))), {Floats(3), Floats(-1)});
}

TEST(Derivatives, OfALoadedModelByItsInputsAndItsWeights) {
  const Model model =
      Model::parse(model_source("(float[n,2] x) => (float y) <float[2] w = {1, 2}, float b = {3}> { p = MatMul(x, w) q "
                                "= Mul(p, b) y = ReduceSum <keepdims = 0> (q) }"));
  const Floats x = {{1, 2}, {3, 4}};
  expect_equal(grad(model)(x), Floats{{3, 6}, {3, 6}});
  const Values slopes = grad(with_weights(model))(model.weights(), x);
  expect_equal(Floats(slopes["w"]), Floats{12, 18});
  expect_equal(Floats(slopes["b"]), Floats(16));
  const Values moved =
      map_leaves([](const Value& w, const Value& g) { return Floats(w) - Floats(g); }, model.weights(), slopes);
  expect_equal(Floats(with_weights(model)(moved, x)), Floats(1820));
  EXPECT_ERROR(with_weights(model)(Values({x}, {"v"}), x), "no weight named 'v'");
}

TEST(Derivatives, EagerCallsFollowCapturedValuesAndNewSizes) {
  for (const float scale : {1.0F, 2.0F, 3.0F, 1.0F}) {
    for (const int64_t count : {2, 3, 1, 2}) {
      const Floats weights = Floats::full({count}, scale);
      const Ints place = {count - 1};
      const auto f = [&](const Floats& x) { return total(x * weights) * scale + total(x[place]); };
      expect_equal(grad(f)(Floats::zeros({count})), (weights * scale).with(place, scale * scale + 1));
    }
  }
}

TEST(Derivatives, RandomNumbersAreThoseOfTheForwardPass) {
  const auto f = [](const Floats& x) {
    return total(For(3, x, [](const Floats& s) {
      return op::Dropout(s, Floats(0.25), Bools(true)).output * op::RandomUniformLike<float>(s);
    }));
  };
  const auto [value, slope] = value_and_grad(f)(Floats::full({50}, 1));
  EXPECT_GT(value.item(), 0);
  expect_equal(total(slope), value);
}

TEST(Derivatives, InsideALoopAndAFunction) {
  const auto descend = [](const Floats& start) {
    const auto cost = [](const Floats& x) { return total(For(2, x, [](const Floats& s) { return s * s; })); };
    const auto step = function("Descend", [&](const Floats& x) { return x - grad(cost)(x) / 8; });
    return For(2, start, [&](const Floats& x) { return step(x); });
  };
  expect_gives(Floats{0.4375, 0}, descend, Floats{1, 0});
}

TEST(Derivatives, AStreamLearnsAsItGoes) {
  const auto learn = [](const Line& line, const Floats& x, const Floats& y) {
    const auto [error, slopes] = value_and_grad(squared_error)(line, x, y);
    return ScanReturn{map_leaves([](const Floats& w, const Floats& g) { return w - g / 8; }, line, slopes), error};
  };
  const Line start{0, 0};
  auto learner = stream(trace(learn, start, Input<float>{"x", {"n"}}, Input<float>{"y", {"n"}}), start);
  expect_equal(learner(Floats{1}, Floats{4}), Floats(16));
  expect_equal(learner(Floats{1, 0}, Floats{4, 2}), Floats(5));
}

TEST(Derivatives, TapeOfStateThatGrowsByAppendingHoldsNoCopiesOfIt) {
  const auto f = [](const Floats& first) {
    return total(For(5, first, [](const Floats& all) {
      return op::Concat({all, total(op::Sin(all * all))[new_axis]}, {.axis = 0});
    }));
  };
  // Only the function's own Concat is left.
  EXPECT_EQ(count_nodes(trace(grad(f), Floats{1}), "Concat"), 1);
}

TEST(Derivatives, MistakesAreNamed) {
  const Floats x = {1, 2};
  EXPECT_ERROR(grad([](const Floats& v) { return v; })(x),
               "a gradient is that of one real number, but the function gives float[2]");
  EXPECT_ERROR(jvp([](const Floats& v) { return v; }, x, Floats{1, 2, 3}),
               "argument 0 is float[2], but its seed is float[3]");
  const auto rounded = [](const Floats& v) {
    return total(op::DequantizeLinear<float>(op::QuantizeLinear<uint8_t>(v, Floats(0.5)), Floats(0.5)));
  };
  EXPECT_ERROR(grad(rounded)(x), "cannot differentiate QuantizeLinear at " __FILE__);
  const Model scaler = Model::parse(
      model_source("(float[2] x) => (float[2] y) { y = ai.onnx.ml.Scaler <scale = [2.0], offset = [0.0]> (x) }"));
  EXPECT_ERROR(jacobian(scaler)(x), "cannot differentiate ai.onnx.ml.Scaler: it has no rule");
  expect_equal(grad([&](const Floats& v) { return total(v * Floats(scaler(stop_gradient(v)))); })(x), Floats{2, 4});
  const auto captures = [](const Floats& v) {
    return total(custom_jvp([&](const Floats& u) { return u * v; }, [](auto, auto, const Floats& d) { return d; })(v));
  };
  EXPECT_ERROR(grad(captures)(x), "captures a value that is differentiated");
  const auto wrong = custom_jvp([](const Floats& u) { return u; }, [](auto, auto, const Floats& d) { return d[0]; });
  EXPECT_ERROR(jacobian(wrong)(x), "the rule gives float[] as the derivative for float[2]");
  EXPECT_ERROR(trace(grad([](const Floats& v) { return op::ReduceSum(v * v); }), Input<float>("x")), "must be known");
}

TEST(Derivatives, OfWindowsWithEveryAttribute) {
  check_text(
      "(double[n,c,h,w] x, double[m,d,p,q] k, double[m] b) => (y) { y = Conv <group = 2, strides = [2, 3], dilations = "
      "[2, 1], pads = [1, 0, 2, 3]> (x, k, b) }",
      {{2, 4, 7, 8}, {6, 2, 2, 3}, {6}});
  check_text(
      "(double[n,c,w] x, double[m,d,q] k) => (y) { y = Conv <group = 3, dilations = [2], pads = [5, 0]> (x, k) }",
      {{2, 3, 7}, {3, 1, 2}});
  check_text(
      R"((double[n,c,w] x, double[m,d,q] k) => (y) { y = Conv <auto_pad = "SAME_LOWER", strides = [2]> (x, k) })",
      {{1, 2, 7}, {3, 2, 4}});
  check_text(
      "(double[n,c,w] x, double[m,d,q] k) => (y) { y = ConvTranspose <group = 2, strides = [3], dilations = [2], pads "
      "= [1, 2], output_padding = [1]> (x, k) }",
      {{2, 4, 5}, {4, 3, 2}});
  check_text(
      "(double[n,c,h,w] x) => (y) { y, i = MaxPool <kernel_shape = [2, 3], pads = [1, 1, 0, 1], storage_order = 1> (x) "
      "}",
      {{2, 2, 4, 3}});
  check_text("(double[n,c,h,w] x) => (y) { y = GlobalLpPool <p = 3> (x) }", {{2, 2, 4, 3}});
  check_text(
      "(double[n,c,h,w] x) => (y) <double[2,5] r = {0, 1, 1, 5, 4, 1, -2, 0, 3, 9}> { y = MaxRoiPool <pooled_shape = "
      "[2, 3]> (x, r) }",
      {{2, 2, 6, 7}});
}

TEST(Derivatives, OfRecurrentCellsWithEveryAttribute) {
  check_text(
      R"((double[t,n,i] x, double[2,g,i] w, double[2,g,h] r, double[2,d] b, double[2,n,h] h0, double[2,n,h] c0, double[2,p] pp) => (y, h1, c1)
                <int32[3] lengths = {3, 0, 2}> { y, h1, c1 = LSTM <hidden_size = 2, direction = "bidirectional", clip = 0.9> (x, w, r, b, lengths, h0, c0, pp) })",
      {{3, 3, 2}, {2, 8, 2}, {2, 8, 2}, {2, 16}, {2, 3, 2}, {2, 3, 2}, {2, 6}});
  check_text(R"((double[n,t,i] x, double[1,g,i] w, double[1,g,h] r, double[1,d] b) => (y) {
                y = GRU <hidden_size = 2, layout = 1, direction = "reverse", linear_before_reset = 1, activations = ["HardSigmoid", "ScaledTanh"],
                         activation_alpha = [0.3, 2.0], activation_beta = [0.4, 0.5]> (x, w, r, b) })",
             {{2, 4, 3}, {1, 6, 3}, {1, 6, 2}, {1, 12}});
}

TEST(Derivatives, OfProductsOfEveryRank) {
  for (const auto& [a, b] : std::vector<std::pair<Shape, Shape>>{
           {{3}, {3}}, {{3}, {2, 3, 4}}, {{2, 4, 3}, {3}}, {{4, 3}, {2, 3, 2}}, {{2, 1, 4, 3}, {3, 3, 2}}})
    check_text("(double[] a, double[] b) => (y) { y = MatMul(a, b) }", {a, b});
  check_text(R"((double[] a, double[] b) => (y) { y = Einsum <equation = "...iij,...kj->...i"> (a, b) })",
             {{2, 3, 3, 2}, {1, 4, 2}});
  check_text("(double[] a) => (y) <int64[1] axes = {1}> { y = ReduceProd(a, axes) }", {{2, 20}});
}

TEST(Derivatives, OfOperatorsThatLackNodeTestsOfReals) {
  check_text("(double[] a) => (y) { t = Trilu <upper = 0> (a) e = EyeLike(a) y = Add(t, e) }", {{3, 4}});
  check_text("(double[] a, double[] s) => (y) { y = SimplifiedLayerNormalization(a, s) }", {{3, 4}, {4}});
}

TEST(Derivatives, OfShiftedRowsWhoseTapeWouldBeLarge) {
  oracle::Dice dice(5);
  const Untyped f = [](const Leaves& x) {
    const auto slope = [&](const Doubles& y) {
      return Doubles(x[0]) * op::Concat({Doubles{1}, y[slice(0, -1)]}, {.axis = 0});
    };
    return Leaves{For(70, Doubles(x[1]), [&](const Doubles& y) { return y + 0.01 * slope(y + 0.005 * slope(y)); })};
  };
  const Subject subject{f, {noise({4001}, dice), noise({4001}, dice)}};
  expect_values(execute(f, subject.x), f(subject.x));
  expect_right_derivatives(subject, dice);
}

TEST(Derivatives, OfSequences) {
  check_text(R"((double[n,m] x) => (y, z) <int64 one = {1}, int64 last = {-1}> {
                s = SplitToSequence <keepdims = 0> (x)
                a = SequenceAt(s, last)
                b = Sin(a)
                t = SequenceErase(s, one)
                u = SequenceInsert(t, b, last)
                v = SequenceMap <body = f (double[] i, double[] c) => (double[] o) { o = Mul(i, c) }> (u, a)
                y = ConcatFromSequence <axis = 0> (v)
                w = SequenceConstruct(a, b)
                z = ConcatFromSequence <axis = 1, new_axis = 1> (w) })",
             {{3, 2}}, 1);
}

}  // namespace
}  // namespace clew::test
