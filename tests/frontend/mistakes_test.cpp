// Mistakes that only show at run time, and what the user is told.
#include "frontend/ways.h"

namespace clew::test {
namespace {

const Input<float> any_length{"x", {"n"}};

/// The same mistake must be caught in the same words eagerly and in a trace.
void expect_caught(const std::function<Value(Floats)>& function, const Floats& argument, const char* words) {
  for (const std::string& message :
       {error_of([&] { function(argument); }), error_of([&] { trace(function, argument); })}) {
    EXPECT_THAT(message, testing::HasSubstr(words));
    EXPECT_THAT(message, testing::HasSubstr("mistakes_test.cpp:"));
  }
}

TEST(Mistakes, ShapesThatClash) {
  expect_caught([](Floats x) { return x + Floats{1, 2, 3}; }, {1, 2}, "received float[2], float[3]");
  expect_caught([](Floats x) { return op::MatMul(x, x); }, Floats::zeros({2, 3}), "received float[2,3], float[2,3]");
  expect_caught([](Floats x) { return op::Concat({x, x}, {.axis = 3}); }, {1}, "Concat");
  expect_caught([](Floats x) { return x.shaped({"n", 2}); }, {1}, "expected float[n,2], but this is float[1]");
  expect_caught([](Floats x) { return x.dim(1); }, {1}, "float[1] has no axis 1");
}

TEST(Mistakes, AnErrorGivesTheLineOfTheCall) {
  const Floats a = {1, 2}, b = {1, 2, 3};
  EXPECT_ERROR(a * b, "mistakes_test.cpp:" + std::to_string(__LINE__));
  EXPECT_ERROR(a == b, "mistakes_test.cpp:" + std::to_string(__LINE__));
  EXPECT_ERROR(op::Sub(a, b), "mistakes_test.cpp:" + std::to_string(__LINE__));
  EXPECT_ERROR(a[2], "mistakes_test.cpp:" + std::to_string(__LINE__));
}

TEST(Mistakes, LiteralsThatDoNotFit) {
  EXPECT_ERROR(Tensor<uint8_t>{1} + 256, "the integer 256 does not fit uint8");
  EXPECT_ERROR(Tensor<uint32_t>{1} > -1, "the integer -1 does not fit uint32");
  EXPECT_ERROR(Ints(UINT64_MAX), "the integer 18446744073709551615 does not fit int64");
  EXPECT_ERROR(Tensor<float16>{1} * 100000, "the integer 100000 does not fit float16");
  EXPECT_ERROR(Tensor<int4>(8), "the integer 8 does not fit int4");
  EXPECT_ERROR((Floats{{1, 2}, {3}}), "the rows of a tensor's list must all have one length and depth");
  EXPECT_ERROR(Floats::copy_of({2, 2}, {1, 2, 3}), "the shape [2,2] takes 4 values, but 3 were given");
  EXPECT_ERROR(Floats{1} == "one", "float and a string have no common type");
}

TEST(Mistakes, ReadingOnTheHost) {
  EXPECT_ERROR(trace([](Floats x) { return op::ReduceSum(x) > 0 ? x : -x; }, any_length),
               "a host if or while cannot test a traced tensor (bool[1] from Greater at ");
  EXPECT_ERROR(trace([](Floats x) { return x * x.item(); }, any_length),
               "a traced value (float[n]) has no data yet, so the host cannot read it");
  EXPECT_ERROR(trace([](Floats x) { return x * x.size(); }, any_length),
               "the shape of float[n] is not fixed while tracing: use dim(axis)");
  EXPECT_ERROR(trace([](Floats x) { return x * x.rank(); }, Input<float>{"x"}), "the rank of float[*] is not known");
  EXPECT_ERROR((Floats{1, 2}.item()), "expected a tensor of one element, but this is float[2]");
  EXPECT_ERROR((Floats{1, 2}.at({2})), "[2] is not an element of float[2]");
  EXPECT_ERROR(op::Relu(Floats()), "Relu: input 0 is used before it has a value");
  EXPECT_ERROR(op::Relu(any_length), "the Input 'x' (float[n]) only describes a value");
}

TEST(Mistakes, AValueEscapes) {
  Floats leaked;
  const auto from_loop = [&](Floats x) { return For(2, x, [&](Floats y) { return leaked = y + 1; }), leaked * 2; };
  EXPECT_THAT(error_of([&] { trace(from_loop, any_length); }),
              testing::ContainsRegex(
                  "made in the body of the Loop at .*mistakes_test.cpp:[0-9]+ and is used outside it: return it"));
  const auto across_branches = [&](Floats x) { return If(true, [&] { return leaked = -x; }, [&] { return leaked; }); };
  EXPECT_ERROR(trace(across_branches, any_length), "was made in the first branch of the If");
  trace([&](Floats x) { return leaked = x + 1; }, any_length);
  EXPECT_ERROR(leaked + 1, "is used outside the trace that made it");
  EXPECT_ERROR(trace([&](Floats x) { return x + leaked; }, any_length), "is used outside the trace that made it");
}

TEST(Mistakes, BranchesThatDisagree) {
  const auto types = [](Floats x) { return If(true, [&] { return Value(x); }, [&] { return Value(Ints{1}); }); };
  EXPECT_ERROR(trace(types, any_length),
               "the branches must return the same types, but one gives float[n] and the other int64[1]");
  const auto counts = [](Floats x) {
    return If(true, [&] { return std::vector{x, x}; }, [&] { return std::vector<Floats>(1, x); });
  };
  EXPECT_ERROR(trace(counts, any_length), "one branch returns 2 values and the other 1");
  expect_caught([](Floats x) { return If(x > 0, [&] { return x; }, [&] { return -x; }); }, {1, 2},
                "the condition of an If must have one element, but is bool[2]");
}

TEST(Mistakes, LoopStateThatChangesItsKind) {
  const auto append = [](std::vector<Floats> list) { return list.push_back(list[0]), list; };
  expect_caught([&](Floats x) { return For(2, std::vector<Floats>(1, x), append)[0]; }, {1},
                "given 1 values of state and returned 2; a list that grows must be a Sequence");
  expect_caught([](Floats x) { return For(2, Value(x), [](const Value&) { return Value(Ints{1}); }); }, {1},
                "value 0 of the state starts as float[1], but the body returns int64[1]");
  const auto deepen = [](Floats x) { return For(2, x, [](Floats y) { return y[new_axis] * y.rank(); }); };
  EXPECT_ERROR(trace(deepen, any_length), "the body relies on ranks, but turns state float[n] into float[1,?]");
  EXPECT_ERROR(For(2, Floats{1}, [](Floats y) { return ScanReturn{op::Concat({y, y}, {.axis = 0}), y}; }),
               "scan output 0 must keep its shape, but is float[1] in one trip and float[2] in another");
}

TEST(Mistakes, ALoopThatCannotEnd) {
  expect_caught([](Floats x) { return Loop(none, true, x, [](Floats y) { return -y; }); }, {1},
                "without a count it never ends");
}

TEST(Mistakes, Scans) {
  const auto first = [](Floats total, const auto&) { return total; };
  expect_caught([&](Floats x) { return Scan(x, std::pair(x, Floats{1}), first); }, {1, 2},
                "the inputs must have one length, but one has 2 slices and another 1");
  expect_caught([&](Floats x) { return Scan(x, x, first, {.scan_input_axes = {0, 0}}); }, {1},
                "there are 1 scan inputs, but an attribute lists 2");
  expect_caught([](Floats x) { return Scan(Floats(0), x, [&](Floats total, Floats) { return total + x; }); }, {1, 2},
                "the state must keep its shape, but float[] becomes float[2]");
}

TEST(Mistakes, Indices) {
  expect_caught([](Floats x) { return x[-3]; }, {1, 2}, "position -3 is outside axis 0 of float[2]");
  expect_caught([](Floats x) { return x[{0, 0}]; }, {1, 2}, "the index is for 2 axes, but the tensor is float[2]");
  expect_caught([](Floats x) { return x[{ellipsis, ellipsis}]; }, {1}, "only one ellipsis");
  expect_caught([](Floats x) { return x[slice(0, 1, 0)]; }, {1}, "step cannot be 0");
  expect_caught([](Floats x) { return x[Bools{true}]; }, {1, 2}, "a mask of size 1 does not match axis 0 of float[2]");
  EXPECT_ERROR((Floats{1, 2, 3}.with(slice(0, 1), {7, 8})), "Reshape");
}

TEST(Mistakes, Calls) {
  const auto twice = trace([](Floats x) { return x * 2; }, Input<float>{"x", {2}});
  const Model& untyped = twice;
  EXPECT_ERROR(untyped(), "the model has 1 inputs (x), but 0 were given");
  EXPECT_ERROR(untyped.call_named({{"y", Floats{1}}}), "the model has no input 'y'; its inputs are: x");
  EXPECT_ERROR((untyped(Floats{1, 2})["z"]), "there is no value named 'z'; the names are: output");
  EXPECT_ERROR(trace(twice, Floats{1, 2, 3}), "the model's input 'x' is float[2], but was given float[3]");
  EXPECT_ERROR(untyped.as<Ints(Floats)>(), "the model's output 'output' is float[2], but the signature has int64[*]");
  EXPECT_ERROR(trace(compile(twice), Floats{1, 2}), "inside a trace, call the Model itself");
  EXPECT_ERROR(trace([](Floats x, Floats) { return x; }, any_length, any_length), "two inputs are named 'x'");
  EXPECT_ERROR(call_operator("Nope", {}), "the operator 'Nope' is unknown");
  EXPECT_ERROR(op::Split(Floats{1, 2}, none), "set num_outputs, or give a list of sizes");
  expect_caught([](Floats x) { return op::ml::LabelEncoder<float>(x, {.keys_floats = {1}, .values_int64s = {2}}); },
                {1}, "LabelEncoder gives int64[*] here, but the call declares float[*]");
}

}  // namespace
}  // namespace clew::test
