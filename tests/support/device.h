// The device that the tests of GPUs run on.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "clew/options.h"

namespace clew::test {

/// That of the environment variable CLEW_TEST_DEVICE, or the CPU.
inline Device test_device() {
  const char* name = std::getenv("CLEW_TEST_DEVICE");
  return name ? parse_device(name) : Device::cpu;
}

/// Its tests need a device, which `make test-gpu` and `make test-pocl` give them.
class GpuTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (test_device() == Device::cpu) GTEST_SKIP() << "CLEW_TEST_DEVICE is not set";
  }

  static CompileOptions on_gpu() { return {.fallback = false, .device = test_device()}; }
};

}  // namespace clew::test
