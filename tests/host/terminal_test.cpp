// Messages that a host program may print as they are.
#include "support/errors.h"
#include "types/fail.h"

namespace clew::test {
namespace {

TEST(Errors, CannotSteerATerminal) {
  const std::string name = "\x1b[2J\r\x7f\u009b\u202e\x9b";  // NOLINT(misc-misleading-bidirectional)
  const std::string message = error_of([&] { fail("'{}':\n  \"重み\" in a\\b", name); });
  EXPECT_EQ(message, "'\\x1b[2J\\r\\x7f\\x9b\\u202e\\x9b':\n  \"重み\" in a\\b");
  EXPECT_EQ(Error(message).what(), message);
}

}  // namespace
}  // namespace clew::test
