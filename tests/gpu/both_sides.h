// A model that is given as text, on the CPU and on the GPU.
#pragma once

#include <random>

#include "native/runtime/gpu/process.h"
#include "support/device.h"
#include "support/errors.h"
#include "support/native.h"

namespace clew::test {

class BothSides {
 public:
  explicit BothSides(std::string_view graph, int opset = 21)
      : cpu(graph, opset), gpu(graph, opset, {.fallback = false, .device = test_device()}) {}

  /// The GPU's results are close to the CPU's, and have the same bits each time.
  void expect_agreement(const std::vector<Datum>& inputs) const {
    const std::vector<Datum> first = gpu(inputs), again = gpu(inputs);
    EXPECT_TRUE(are_close(first, cpu(inputs))) << text(first[0]) << "\nis not\n"
                                               << text(cpu(inputs)[0]) << "\n"
                                               << gpu.explain();
    EXPECT_TRUE(std::ranges::equal(
        first, again, {}, [](const Datum& x) { return x.array(); }, [](const Datum& x) { return x.array(); }));
  }

  /// Also expects that all of it is on the GPU, and that `explain` has this text.
  void expect_schedule(const std::vector<Datum>& inputs, const std::string& schedule) const {
    expect_agreement(inputs);
    EXPECT_THAT(gpu.explain(),
                ::testing::AllOf(::testing::HasSubstr("\n0 steps on the CPU"), ::testing::HasSubstr(schedule)));
  }

  void expect_same_error(const std::vector<Datum>& inputs) const {
    const std::string expected = error_of([&] { cpu(inputs); });
    EXPECT_NE(expected, "(no error was thrown)");
    EXPECT_EQ(error_of([&] { gpu(inputs); }), expected);
  }

  Native cpu, gpu;
};

/// Evenly from `low` up to `high`, and the same each time.
inline Array noise(const std::vector<int64_t>& shape, double low = 0.5, double high = 1.5,
                   DType type = DType::float32) {
  std::mt19937_64 bits(shape.size() + Array::bytes_for(DType::uint8, shape));
  std::vector<double> values(Array::bytes_for(DType::uint8, shape));
  for (double& value : values) value = low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  if (!is_real(type)) std::ranges::for_each(values, [](double& value) { value = std::floor(value); });
  return Array::from_reals(type, shape, values);
}

struct Traffic {
  int64_t waits, copies;
};

template <class Action>
Traffic traffic_of(const Action& action) {
  const clew_driver& driver = native::driver_for(test_device());
  const Traffic before{driver.waits, driver.copies};
  action();
  return {driver.waits - before.waits, driver.copies - before.copies};
}

}  // namespace clew::test
