// Calls on a GPU: where their data stays, when they wait, and how they fail.
#include <dlpack/dlpack.h>

#include <thread>

#include "both_sides.h"
#include "clew/clew.h"
#include "clew/stop.h"
#include "clew/stream.h"
#include "clew/transforms.h"

namespace clew::test {
namespace {

using GpuCalls = GpuTest;
using Floats = Tensor<float>;
using Ints = Tensor<int64_t>;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Each trip looks its indices up in themselves, which takes a check.
constexpr const char* kChase = R"((int64[n] first, int64 trips) => (int64[n] last) {
  last = Loop(trips, "", first) <body = b (int64 t, bool go, int64[n] i) => (bool more, int64[n] next) {
    more = Identity(go)
    next = Gather(i, i)
  }>
})";

TEST_F(GpuCalls, ACountedLoopNeverWaits) {
  const BothSides model(kChase);
  const Array first = noise({5000}, 0, 5000, DType::int64);
  model.expect_agreement({first, number(3)});
  const Traffic traffic = traffic_of([&] { model.gpu({first, number(200)}); });
  EXPECT_EQ(traffic.waits, 1);
  EXPECT_EQ(traffic.copies, 2);
}

TEST_F(GpuCalls, AFailedCheckHasItsUsualMessage) {
  const BothSides model(kChase);
  model.expect_same_error({integers({3}, {0, 1, 70}), number(5)});
  // Only the check ends this one.
  model.expect_same_error({integers({3}, {0, -9, 2}), number(INT64_MAX)});
  model.expect_agreement({integers({3}, {1, 2, 0}), number(5)});
}

TEST_F(GpuCalls, TheHostTakesNoIndexThatAKernelHasRefused) {
  BothSides(R"((float[5] x, int64[n] i, float[n] u) => (y) { y = ScatterElements<reduction = "mul">(x, i, u) })")
      .expect_same_error({noise({5}), integers({2}, {0, int64_t{1} << 40}), noise({2})});
}

TEST_F(GpuCalls, TheErrorOfABatchIsThatOfTheFirstItemThatFails) {
  const auto walk = [](const Floats& table, const Ints& starts) {
    const auto one = [&](const Ints& start) {
      return For(4, Floats(0), [&](const Ints& t, const Floats& sum) { return sum + table[start + t]; });
    };
    return vmap(one)(starts);
  };
  const auto code = compile(trace(walk, Input<float>{"table", {10}}, Input<int64_t>{"starts", {"n"}}), on_gpu());
  Ints starts = Ints::zeros({3000});
  EXPECT_EQ(code(Floats::full({10}, 1), starts).values()[2999], 4);
  EXPECT_THAT(code.explain(), HasSubstr("a loop with a thread for each item"));
  starts.mutable_values()[1700] = 77, starts.mutable_values()[2900] = 88;
  EXPECT_ERROR(code(Floats::full({10}, 1), starts), "77");
}

TEST_F(GpuCalls, ALoopInAKernelCanBeStopped) {
  const auto spin = [](const Floats& x) {
    return While(x, [](const Floats& y) { return y >= 0; }, [](const Floats& y) { return y * y; });
  };
  const auto code = compile(trace(spin, Floats(0)), on_gpu());
  EXPECT_EQ(code(Floats(-1)).item(), -1);
  {
    std::stop_source source;
    const std::jthread stopper(
        [&] { std::this_thread::sleep_for(std::chrono::milliseconds(100)), source.request_stop(); });
    const StopScope scope(source.get_token());
    EXPECT_THROW(code(Floats(1)), Stopped);
  }
  EXPECT_EQ(code(Floats(-2)).item(), -2);
}

struct Memory {
  Floats sum, window, history, slots;
};

ScanReturn<Memory, Floats> remember(const Memory& m, const Floats& row, const Ints& slot) {
  const Memory next{m.sum + row, op::Concat({m.window[slice(1, 8)], row}, {.axis = 0}),
                    op::Concat({m.history, row}, {.axis = 0}), op::ScatterND(m.slots, slot, row)};
  const auto total = [](const Floats& x) { return op::ReduceSum(x * x, {0}); };
  return {next, next.sum + total(next.window) + total(next.history) + total(next.slots)};
}

TEST_F(GpuCalls, StateStaysOnTheDeviceAndOutlivesAFailedCall) {
  const auto model = trace(remember,
                           Memory{Input<float>{"sum", {1, 600}}, Input<float>{"window", {8, 600}},
                                  Input<float>{"history", {"t", 600}}, Input<float>{"slots", {4, 600}}},
                           Input<float>{"row", {1, 600}}, Input<int64_t>{"slot", {1, 1}});
  const Memory first{Floats::full({1, 600}, 1), Floats::full({8, 600}, 1), Floats::full({2, 600}, 1),
                     Floats::full({4, 600}, 1)};
  auto on_cpu = stream(model, first), on_device = stream(model, first, on_gpu());
  const auto step = [&](auto& own, int64_t i) {
    return own(Floats::full({1, 600}, static_cast<float>(i % 7)), Ints{{i % 4}}).to_vector();
  };
  for (int64_t i = 0; i < 40; ++i) {
    std::vector<float> result;
    const Traffic traffic = traffic_of([&] { result = step(on_device, i); });
    ASSERT_EQ(result, step(on_cpu, i)) << i;
    EXPECT_TRUE(i < 2 || traffic.copies <= 3) << traffic.copies << " copies in call " << i;
    if (i % 10 == 5) {
      EXPECT_ERROR(on_device(Floats::full({1, 600}, 1), Ints{{9}}), "9");
    }
  }
  auto copy = on_device;
  EXPECT_EQ(step(copy, 3), step(on_cpu, 3));
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(copy.state()[i].datum().array(), on_cpu.state()[i].datum().array()) << i;
  on_cpu.reset(), on_device.reset();
  EXPECT_EQ(step(on_device, 5), step(on_cpu, 5));
  EXPECT_ERROR(on_device.prepare({{"t", 100}}), "a GPU's driver allocates");
}

TEST_F(GpuCalls, InputsAndOutputsMayBeOnTheDevice) {
  const Executable code = compile(
      trace([](const Floats& x, const Floats& y) { return x * y; }, Input<float>{"x", {"n"}}, Input<float>{"y", {"n"}}),
      on_gpu());
  std::vector<Datum> inputs{copy_to_device(ramp({3}, 1), test_device()), copy_to_device(ramp({3}, 2), test_device())},
      outputs{DeviceArray()};
  EXPECT_EQ(traffic_of([&] { code.run(inputs, outputs); }).copies, 0);
  const Datum kept = outputs[0];
  inputs = {kept, ramp({3}, 10)};
  code.run(inputs, outputs);
  EXPECT_THAT(copy_to_host(*outputs[0].device_array()).as<float>(), ElementsAre(20, 66, 144));
  EXPECT_THAT(copy_to_host(*kept.device_array()).as<float>(), ElementsAre(2, 6, 12));

  const void* memory = outputs[0].device_array()->data;
  inputs[1] = copy_to_device(ramp({1}, 2), test_device());
  code.run(inputs, outputs);
  EXPECT_EQ(outputs[0].device_array()->data, memory);

  DLManagedTensorVersioned* shared = to_dlpack(*outputs[0].device_array());
  EXPECT_EQ(shared->dl_tensor.device.device_type, test_device() == Device::cuda ? kDLCUDA : kDLOpenCL);
  inputs[0] = device_array_from_dlpack(shared), outputs[0] = {};
  code.run(inputs, outputs);
  EXPECT_THAT(outputs[0].array().as<float>(), ElementsAre(8, 24, 48));
}

TEST_F(GpuCalls, ValuesThatTheHostNeedsComeFromTheDevice) {
  const BothSides model("(float[2,3] x, int64[n] shape) => (y) { y = Reshape(x, shape) }");
  const auto on_device = [](const Array& x) { return Datum(copy_to_device(x, test_device())); };
  EXPECT_THAT(model.gpu.first({on_device(ramp({2, 3})), on_device(integers({2}, {3, 2}))}).shape(), ElementsAre(3, 2));
  EXPECT_ERROR(model.cpu({on_device(ramp({2, 3})), integers({1}, {6})}), "the input 'x' is in the memory of a GPU");
  EXPECT_ERROR(model.gpu({on_device(ramp({6})), integers({1}, {6})}), "the input 'x' must be float[2,3]");
}

TEST_F(GpuCalls, ManyThreadsMayCallAtOnce) {
  const BothSides model("(float[n,50] x) => (y) { y = Softmax(x) }");
  std::vector<std::jthread> threads;
  for (int64_t i = 1; i <= 4; ++i) {
    threads.emplace_back([&model, i] {
      for (int64_t call = 1; call <= 10; ++call) model.expect_agreement({noise({i * call, 50})});
    });
  }
}

TEST_F(GpuCalls, NodesWithNoNativeCodeStillRunOnOnnxRuntime) {
  const Native model(R"((float[3] x) => (y) { a = Neg(x) i = Cast<to = 7>(a)
    t = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0, ngram_counts = [0],
                        ngram_indexes = [0, 1], pool_int64s = [1, 2]>(i) y = Neg(t) })",
                     21, {.device = test_device()});
  EXPECT_THAT(model.first({floats({3}, {-1, -2, -1})}).as<float>(), ElementsAre(-2, -1));
}

}  // namespace
}  // namespace clew::test
