// What debuggers and profilers are told of generated code.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <bit>
#include <boost/scope/scope_exit.hpp>
#include <filesystem>
#include <fstream>
#include <set>

#include "clew/clew.h"
#include "native/codegen/announce.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" jit_descriptor __jit_debug_descriptor;

namespace clew::test {
namespace {

namespace fs = std::filesystem;
using Floats = Tensor<float>;
using testing::Contains;
using testing::Not;

/// As a debugger finds them.
std::set<std::string> announced_names() {
  std::set<std::string> names;
  for (const jit_code_entry* entry = __jit_debug_descriptor.first_entry; entry; entry = entry->next_entry) {
    for (const auto& function : native::functions_in({entry->symfile_addr, entry->symfile_size}))
      names.insert(function.name);
  }
  return names;
}

constexpr int kFirstLine = __LINE__ + 1;
Floats first(const Floats& x) { return op::Tanh(op::Exp(x)); }
Floats second(const Floats& x) { return op::Tanh(op::Exp(x)); }

std::string name_at(int line) { return fmt::format("kernel_Exp_Tanh_at_names_test_cpp_{}", line); }
Executable compiled(Floats (*function)(const Floats&)) { return {trace(function, Input<float>{"x", {"n"}}), {}}; }

TEST(Names, AreKnownToDebuggersWhileTheirCodeIsLoaded) {
  {
    const Executable code = compiled(first);
    EXPECT_THAT(announced_names(), Contains(name_at(kFirstLine)));
    EXPECT_THAT(announced_names(), Contains(fmt::format("clew_model_at_names_test_cpp_{}", kFirstLine)));
  }
  // Its machine code is that of the first.
  const Executable code = compiled(second);
  EXPECT_THAT(announced_names(), Contains(name_at(kFirstLine + 1)));
  EXPECT_THAT(announced_names(), Not(Contains(name_at(kFirstLine))));
}

TEST(Names, GoIntoAMapForPerfOnlyIfAskedFor) {
  const fs::path path = fmt::format("/tmp/perf-{}.map", getpid());
  fs::remove(path);
  const boost::scope::scope_exit tidy([&] { unsetenv("CLEW_PERF_MAP"), fs::remove(path); });
  compiled(first);
  EXPECT_FALSE(fs::exists(path));

  setenv("CLEW_PERF_MAP", "1", 1);
  compiled(first), compiled(second);
  std::map<std::string, std::pair<uint64_t, uint64_t>> places;
  std::ifstream map(path);
  uint64_t start = 0, bytes = 0;
  for (std::string name; map >> std::hex >> start >> bytes >> name;) places[name] = {start, bytes};
  const auto code_of = [&](int line) {
    const auto [address, size] = places.at(name_at(line));
    return std::string_view(std::bit_cast<const char*>(address), size);
  };
  // Both are still loaded, each in its own place.
  EXPECT_GT(code_of(kFirstLine).size(), 100);
  EXPECT_EQ(code_of(kFirstLine), code_of(kFirstLine + 1));
  EXPECT_NE(places.at(name_at(kFirstLine)), places.at(name_at(kFirstLine + 1)));
}

}  // namespace
}  // namespace clew::test
