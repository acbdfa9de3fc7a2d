#include <clew/clew.h>
#include <clew/stream.h>

#include "support/errors.h"

namespace clew {
namespace {

using Words = Tensor<std::string>;
using Counts = Tensor<int64_t>;

TEST(Labels, AStreamTakesAndGivesStrings) {
  const auto count = [](const Counts& seen, const Words& word) {
    const Counts next = seen + op::ml::LabelEncoder<int64_t>(word, {.keys_strings = {"up"}, .values_int64s = {1}});
    return ScanReturn{next, op::ml::LabelEncoder<std::string>(
                                next, {.default_string = "other", .keys_int64s = {1}, .values_strings = {"one"}})};
  };
  auto counter = stream(trace(count, Counts{0}, Input<std::string>{"word", {1}}), Counts{0}, {.fallback = false});
  EXPECT_EQ(counter(Words{"up"}).item(), "one");
  EXPECT_EQ(counter(Words{"up"}).item(), "other");
  EXPECT_EQ(counter(Words{"down"}).item(), "one");
}

TEST(Labels, TheMapsOfASequenceAreOfOneType) {
  const Array number = Counts{1}.array(), word = Words{"a"}.array();
  const Datum by_number = Datum::map(number, number);
  EXPECT_EQ(Datum::sequence(by_number.type(), {by_number, by_number}).type().element(), by_number.type());
  EXPECT_ERROR(Datum::sequence(by_number.type(), {by_number, Datum::map(word, number)}), "cannot hold");
  EXPECT_ERROR(Datum::map(Tensor<float>{1}.array(), number), "keys must be integers or strings");
}

}  // namespace
}  // namespace clew
