#include "transforms/equations.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "types/fail.h"

namespace clew::transforms {

Equation::Equation(const Step& einsum) {
  std::string text = einsum.text("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  boost::split(inputs, text.substr(0, arrow), [](char letter) { return letter == ','; });
  const std::string given = fmt::format("{}", fmt::join(inputs, ""));
  // The result holds the letters of the ellipsis for now, so that they count as used.
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!boost::contains(inputs[i], "...")) continue;
    const size_t count = einsum[i].rank() + 3 - inputs[i].size();
    while (result.size() < count) result.insert(result.begin(), unused_letter());
    boost::replace_first(inputs[i], "...", result.substr(result.size() - count));
  }
  if (arrow != std::string::npos) {
    result = boost::replace_first_copy(text.substr(arrow + 2), "...", result);
    return;
  }
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(given, letter) == 1) result += letter;
  }
}

char Equation::unused_letter() const {
  const std::string used = fmt::format("{}{}", fmt::join(inputs, ""), result);
  for (const char letter : std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    if (used.find(letter) == std::string::npos) return letter;
  }
  fail("the equation has too many axes");
}

Term Equation::apply(const Terms& operands) const {
  return op("Einsum", operands, {{"equation", fmt::format("{}->{}", fmt::join(inputs, ","), result)}});
}

}  // namespace clew::transforms
