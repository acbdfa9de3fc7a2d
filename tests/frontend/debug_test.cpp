// print, check and stopping at a NaN, in every way that a function runs.
#include "clew/debug.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <random>

#include "clew/stream.h"
#include "formats/onnx.h"
#include "frontend/ways.h"
#include "ort/ort.h"

namespace clew::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr const char* kNoError = "(no error was thrown)";

std::string at_line(int line, std::string_view message) { return fmt::format("{}:{}: {}", __FILE__, line, message); }

std::string printed_by(const std::function<void()>& action) {
  testing::internal::CaptureStdout();
  const std::string error = error_of(action);
  return testing::internal::GetCapturedStdout() + (error == kNoError ? "" : error);
}

/// What is printed, and then the message of any error.
template <class Function>
void expect_says(const std::string& expected, Function function, const Floats& x) {
  const auto model = trace(function, Input<float>{"x", std::vector<Dim>(x.rank())});
  for (const Backend backend : {Backend::native, Backend::ort}) {
    SCOPED_TRACE(backend == Backend::ort ? "on ORT" : "natively");
    const UseBackend chosen(backend);
    EXPECT_EQ(printed_by([&] { function(x); }), expected) << "eagerly";
    EXPECT_EQ(printed_by([&] { execute(function, x); }), expected) << "executed";
    EXPECT_EQ(printed_by([&] { compile(trace(function, x), {.backend = backend})(x); }), expected) << "at fixed sizes";
    const auto compiled = compile(model, {.backend = backend});
    EXPECT_EQ(printed_by([&] { compiled(x); }), expected) << "compiled";
    EXPECT_EQ(printed_by([&] { compiled(x); }), expected) << "a second time";
  }
}

/// The error of ONNX Runtime when it is given the file itself.
std::string error_on_stock_ort(const Model& model, const Floats& x) {
  const Folder folder;
  model.save(folder / "model.onnx");
  const auto session = ort::open(folder / "model.onnx", formats::read_model(folder / "model.onnx"), {});
  std::vector<Datum> outputs(model.outputs().size());
  return error_of([&] { session->run(std::vector{x.datum()}, outputs); });
}

TEST(Print, ShowsTensorsAndTheHostsValues) {
  const auto f = [](const Floats& x) {
    print("{} {{{}}} {} {} {} {}%s", x, std::string("a{}"), 3, 0.1F, true, x.dim(0));
    print("{}\t{}", x > 2,
          Tensor<std::string>(Array::copy_of(DType::string, {}, std::array{std::string("hi")}.data())));
    print("no values");
    return x;
  };
  expect_says("[1.5, 3] {a{}} 3 0.1 true 2%s\n[false, true]\t\"hi\"\nno values\n", f, {1.5, 3});
}

TEST(Print, ComesInOrderOnEachTripAndOnlyInTheBranchThatIsTaken) {
  const auto f = [](const Floats& x) {
    print("start");
    print("start");
    const Floats last = For(3, x, [](const Ints& i, const Floats& y) {
      print("trip {} y = {}", i, y);
      If(i == 1, [&] { print("odd"); }, [&] { print("even {}", -y); });
      return y * 2;
    });
    print("end");
    return last;
  };
  expect_says("start\nstart\ntrip 0 y = [1]\neven [-1]\ntrip 1 y = [2]\nodd\ntrip 2 y = [4]\neven [-4]\nend\n", f, {1});
}

TEST(Print, KeepsControlFlowAndFunctionsThatAreOnlyThereForIt) {
  const auto f = [](const Floats& x) {
    For(2, x, [](const Floats& y) { return print("unread {}", y), y + 1; });
    For(2, none, [](const Ints& i, None) { return print("stateless {}", i), none; });
    For(x.dim(0) - 2, none, [](None) { return print("never"), none; });
    Scan(none, x, [](None, const Floats& item) { return print("item {}", item), none; });
    SequenceMap(op::SplitToSequence(x), [](const Floats& item) { return print("mapped {}", item), item; });
    const auto show = function("Show", [](const Floats& y) { return print("called {}", y), none; });
    show(x), show(x);
    return function("Twice", [](const Floats& y) { return print("twice"), y * 2; })(x);
  };
  expect_says(
      "unread [1, 2]\nunread [2, 3]\nstateless 0\nstateless 1\nitem 1\nitem 2\nmapped [1]\nmapped [2]\n"
      "called [1, 2]\ncalled [1, 2]\ntwice\n",
      f, {1, 2});
}

TEST(Print, KeepsItsPlaceAroundAnUpdateInPlace) {
  const auto f = [](const Floats& x) {
    return For(2, x, [](const Ints& i, const Floats& y) {
      const Floats next = op::ScatterND(y, op::Reshape(i, {1, 1}), Floats{9});
      print("new {}", next);
      print("old {}", y);
      return next;
    });
  };
  expect_says("new [9, 2]\nold [1, 2]\nnew [9, 9]\nold [9, 2]\n", f, {1, 2});
}

TEST(Print, WorksInALoopThatFallsBackToOrt) {
  const auto f = [](const Floats& x) {
    For(2, op::Cast<std::string>(x.dim(0)), [](const Tensor<std::string>& text) {
      print("{}", text);
      return op::StringConcat(text, text);
    });
    print("after");
    return x;
  };
  expect_says("\"1\"\n\"11\"\nafter\n", f, {5});
}

TEST(Print, AndCheckWaitForAResultWhoseRankOnlyOrtShows) {
  const int line = __LINE__ + 4;
  const auto f = [](const Floats& x) {
    const Floats y = op::Cast<float>(op::Squeeze(op::Cast<std::string>(x)));
    print("before {}", y);
    check(y < 5, "y = {}", y);
    print("after");
    return y;
  };
  expect_says("before 2\nafter\n", f, {2});
  expect_says("before [2, 7]\n" + at_line(line, "y = [2, 7]"), f, {2, 7});
}

TEST(Print, AndCheckShowNarrowElements) {
  const int line = __LINE__ + 4;
  const auto f = [](const Floats& x) {
    const auto half = op::Cast<float16>(x);
    print("{} {}", half, op::Cast<int4>(x));
    check(x < 0, "{} {}", half, op::Cast<int4>(x));
    return x;
  };
  expect_says("[1, -2] [1, -2]\n" + at_line(line, "[1, -2] [1, -2]"), f, {1, -2});
}

TEST(Print, IsLeftOutOfFilesAndPreparedCalls) {
  const auto model = trace([](const Floats& x) { return print("{}", x + 1), x * 2; }, Input<float>{"x", {1}});
  EXPECT_EQ(printed_by([&] { expect_equal<Floats>(saved_and_loaded(model)(Floats{2}), {4}); }), "");
  auto compiled = compile(model, {.fallback = false});
  EXPECT_EQ(compiled.fallback_nodes(), 0);
  compiled.prepare();
  float in = 2, out = 0;
  EXPECT_EQ(printed_by([&] { compiled.process(in, out); }), "");
  EXPECT_EQ(out, 4);
}

TEST(Print, RefusesAMessageThatDoesNotFit) {
  const Floats x = {1};
  EXPECT_ERROR(print("{} {}", x), at_line(__LINE__, "the message has 2 places for values, but is given 1"));
  EXPECT_ERROR(check(true, "{:.2f}", x), "a message takes {} for a value");
  EXPECT_ERROR(print("{}", op::SplitToSequence(x)), "a message shows tensors");
  EXPECT_ERROR(print("{}", Floats()), "before it has a value");
  EXPECT_ERROR(print(std::string(1, '\0')), "zero byte");
}

constexpr int kCountdownLine = __LINE__ + 4;
Floats countdown(const Floats& x) {
  For(3, x, [](const Ints& i, const Floats& y) {
    print("{}", i);
    check(y > 0, "{{}} trip {}: y = {}, of {} {}", i, y, op::ReduceSum(y, {.keepdims = 0}), y > 1);
    return y - 1;
  });
  return x;
}

TEST(Check, EndsTheCallAtTheFirstTripThatFails) {
  expect_says("0\n1\n2\n", countdown, {3, 4});
  expect_says("0\n1\n2\n", countdown, Floats::full({0}, 0));
  expect_says("0\n1\n" + at_line(kCountdownLine, "{} trip 1: y = [2.5, -0.25], of 2.25 [true, false]"), countdown,
              {3.5, 0.75});
  expect_says(
      "0\n" + at_line(kCountdownLine,
                      "{} trip 0: y = [1, 2, 3, 4, 5, 6, ...], of 28 [false, true, true, true, true, true, ...]"),
      countdown, {{1, 2, 3, 4}, {5, 6, 7, 0}});
}

TEST(Check, ThatIsAlwaysFalseFailsOnlyWhereItIsReached) {
  const int line = __LINE__ + 2;
  const auto f = [](const Floats& x) {
    If(x.dim(0) < 1, [&] { check(false, "empty: {}", x); }, [] {});
    For(x.dim(0) - 1, none, [](None) { return check(false, "too long"), none; });
    return x;
  };
  expect_says("", f, {1});
  expect_says(at_line(line, "empty: []"), f, Floats::full({0}, 0));
  expect_says(at_line(line + 1, "too long"), f, {1, 2});
  const Model model = trace(f, Input<float>{"x", {"n"}});
  EXPECT_EQ(error_on_stock_ort(model, {1}), kNoError);
  EXPECT_THAT(error_on_stock_ort(model, {1, 2}), HasSubstr("too long"));
}

TEST(Check, ComesBeforeTheErrorThatItGuardsAgainst) {
  const auto f = [](const Floats& x, const Ints& i) { return check(i < 2, "no row {}", i), op::Gather(x, i); };
  EXPECT_ERROR(execute(f, Floats{1, 2}, Ints(5)), "no row 5");
}

TEST(Check, WordsNumbersAsTheHostDoes) {
  const auto show = [](const Floats& x, const Tensor<double>& y, const Tensor<uint64_t>& u, const Tensor<int8_t>& i) {
    check(i > 0, "{} {} {} {}", x, y, u, i);
    return x;
  };
  const Tensor<uint64_t> u = UINT64_MAX;
  const Tensor<int8_t> i = -128;
  const auto compiled = compile(trace(show, Floats(0), Tensor<double>(0), u, i));
  for (const double value : {0.0, -0.0, 1.0,  0.1,  -2.5,  100.0, 1e-4,      1.5e-5,     123456.0,     9999999.0,
                             1e7, 1e15, 1e16, 3e38, 1e-45, 1e300, 1.25e-300, 33554432.0, double{kNan}, -HUGE_VAL}) {
    const Floats x = static_cast<float>(value);
    EXPECT_EQ(error_of([&] { compiled(x, value, u, i); }), error_of([&] { show(x, value, u, i); }));
  }
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 3000; ++trial) {
    const auto x = std::bit_cast<float>(static_cast<uint32_t>(generator()));
    const std::string message = error_of([&] { compiled(x, 0.0, u, i); });
    const float read = std::strtof(&message[message.rfind(": ") + 2], nullptr);
    ASSERT_TRUE(read == x || (std::isnan(x) && std::isnan(read))) << message;
  }
}

TEST(Check, ShowsAsManyValuesAsAMessageHasRoomFor) {
  const auto f = [](const Floats& x) { return check(x < 0, "{}{}{}{}{}{}{}{}{} {}", x, x, x, x, x, x, x, x, x, x), x; };
  EXPECT_THAT(error_of([&] { execute(f, Floats{1}); }), EndsWith("[1][1] ?"));
}

TEST(Check, LeavesTheStateOfAStreamAsItWas) {
  const auto step = [](const Floats& total, const Floats& x) {
    const Floats next = total + x;
    check(next < 10, "the total would be {}", next);
    return ScanReturn{next, next};
  };
  const auto model = trace(step, Input<float>{"total", {1}}, Input<float>{"x", {1}});
  for (const char* way : {"native", "ort", "prepared"}) {
    SCOPED_TRACE(way);
    auto sums = stream(model, Floats{0}, {.backend = way == std::string("ort") ? Backend::ort : Backend::native});
    if (way == std::string("prepared")) sums.prepare();
    expect_equal(sums(Floats{4}), {4});
    EXPECT_ERROR(sums(Floats{7.5}), at_line(__LINE__ - 9, "the total would be [11.5]"));
    expect_equal(sums(Floats{1}), {5});
  }
}

TEST(Check, StopsASavedModelAnywhereAndIsACheckAgainWhenLoaded) {
  const Model model = trace(countdown, Input<float>{"x", {"n"}});
  EXPECT_EQ(error_on_stock_ort(model, {3, 4}), kNoError);
  EXPECT_THAT(error_on_stock_ort(model, {3, 1}), HasSubstr(at_line(kCountdownLine, "{} trip {}: y = {}")));

  const Folder folder;
  model.save(folder / "model.onnxtxt");
  const Model once = saved_and_loaded(model), twice = saved_and_loaded(once);
  for (const Model& loaded :
       {once, twice, saved_and_loaded(once, {.optimize = false}), load(folder / "model.onnxtxt")}) {
    EXPECT_EQ(count_nodes(loaded, "Check"), 1);
    EXPECT_EQ(count_nodes(loaded, "Max") + count_nodes(loaded, "Size") + count_nodes(loaded, "Cast"), 0);
    EXPECT_EQ(error_of([&] { loaded(Floats{3, 1}); }),
              at_line(kCountdownLine, "{} trip 1: y = [2, 0], of 2 [true, false]"));
  }
}

TEST(Check, StaysInAPartThatHasWhatItReads) {
  const auto f = [](const Floats& x) {
    check(x > 0, "first");
    const Floats middle = named("middle", x * 2);
    check(middle < 10, "second");
    return middle + 1;
  };
  const Model part = saved_and_loaded(trace(f, Input<float>{"x", {1}})).cut({"middle"}, {});
  expect_equal<Floats>(part(Floats{-2}), {-1});
  EXPECT_ERROR(part(Floats{20}), "second");
}

constexpr int kRootLine = __LINE__ + 3;
Floats roots(const Floats& x) {
  const Floats last = For(3, x + 0.5, [](const Floats& y) {
    const Floats root = op::Sqrt(y);
    return root - 2;
  });
  return last * 2;
}

TEST(StopAtNan, NamesTheFirstNodeWithItsLine) {
  EXPECT_TRUE(std::isnan(execute(roots, Floats{1}).array().real_at(0)));
  for (const Backend backend : {Backend::native, Backend::ort}) {
    const CompileOptions options{.backend = backend, .stop_at_nan = true};
    const auto compiled = compile(trace(roots, Input<float>{"x", {"n"}}), options);
    EXPECT_EQ(error_of([&] { compiled(Floats{1e6, 1}); }), at_line(kRootLine, "Sqrt gives NaN on trip 1"));
    expect_equal(compiled(Floats{1e6, HUGE_VALF}), roots(Floats{1e6, HUGE_VALF}));
    expect_equal(compiled(Floats::full({0}, 0)), Floats::full({0}, 0));
    const UseBackend chosen(options);
    EXPECT_EQ(error_of([&] { execute(roots, Floats{1}); }), at_line(kRootLine, "Sqrt gives NaN on trip 1"));
    EXPECT_EQ(error_of([&] { roots(Floats{1}); }), at_line(kRootLine, "Sqrt gives NaN"));
  }
}

TEST(StopAtNan, TellsOfOneThatCameIn) {
  const auto model = [](auto function) {
    return compile(trace(function, Input<float>{"x", {2}}), {.stop_at_nan = true});
  };
  EXPECT_ERROR(model(roots)(Floats{1, kNan}), "Add gives NaN, and the input 'x' has one already");
  const auto masked = model([](const Floats& x) { return where(x > 0, x, named("fill", Floats(kNan))); });
  expect_equal(masked(Floats{1, 2}), {1, 2});
  EXPECT_ERROR(masked(Floats{1, -2}), "Where gives NaN, and the constant 'fill' has one already");
  expect_equal(model([](const Floats& x) { return where(op::IsNaN(x), 0, x); })(Floats{1, kNan}), {1, 0});
  const auto scanned = model(
      [](const Floats& x) { return Scan(Floats(0), x, [](const Floats& sum, const Floats& y) { return sum + y; }); });
  EXPECT_ERROR(scanned(Floats{1, kNan}), "Add gives NaN, and an input or a constant of its loop has one already");
}

TEST(StopAtNan, LooksIntoFunctionsButNotIntoBranchesThatAreNotTaken) {
  const auto f = [](const Floats& x) {
    const auto root = function("Root", [](const Floats& y) { return op::Sqrt(y); });
    return If(x > -5, [&] { return root(x); }, [&] { return x; });
  };
  const auto compiled = compile(trace(f, Floats{1}), {.stop_at_nan = true});
  expect_equal(compiled(Floats{-9}), {-9});
  EXPECT_ERROR(compiled(Floats{-1}), at_line(__LINE__ - 5, "Sqrt gives NaN"));
}

TEST(Explain, ShowsTheLinesOfEachKernelAndNeverThoseOfAnEqualModel) {
  const Input<float> x{"x", {"n"}};
  const int line = __LINE__ + 2;
  const auto first = [](const Floats& a) {
    const Floats b = op::Exp(a);
    const Floats c = op::Tanh(b);

    return op::Neg(c);
  };
  const auto second = [](const Floats& a) { return op::Neg(op::Tanh(op::Exp(a))); };
  EXPECT_THAT(compile(trace(first, x)).explain(),
              HasSubstr(fmt::format("Exp Tanh Neg  at debug_test.cpp:{}-{}, {}\n", line, line + 1, line + 3)));
  EXPECT_THAT(compile(trace(second, x)).explain(),
              HasSubstr(fmt::format("Exp Tanh Neg  at debug_test.cpp:{}\n", line + 5)));
  EXPECT_THAT(compile(saved_and_loaded(trace(first, x))).explain(), Not(HasSubstr(" at ")));
}

}  // namespace
}  // namespace clew::test
