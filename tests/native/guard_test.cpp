// The guard pages themselves, which the other tests rely on to notice strays.
#include "native/runtime/guard.h"

#include <gtest/gtest.h>

#include "support/native.h"

namespace clew::test {
namespace {

TEST(GuardPages, AReadOneElementOutsideCrashes) {
  if (!native::uses_guard_pages()) GTEST_SKIP() << "this runs with CLEW_GUARD_PAGES set";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Array array = native::guarded_copy(ramp({5}));
  EXPECT_EQ(array, ramp({5}));
  const volatile auto* data = static_cast<const float*>(array.data());
  EXPECT_DEATH(static_cast<void>(data[-1] + data[5]), "");
}

}  // namespace
}  // namespace clew::test
