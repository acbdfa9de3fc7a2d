#include "roles.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <unordered_set>

#include "ir/walk.h"

namespace clew::cli {

bool mentions(std::string_view name, std::string_view words) {
  const auto lower = [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); };
  return std::ranges::any_of(std::views::split(words, ' '),
                             [&](auto word) { return !std::ranges::search(name, word, {}, lower).empty(); });
}

bool is_cache(const ir::Value& input) { return is_real(input.type.dtype()) && mentions(input.name, "past cache"); }

bool is_batch(const ir::Value& input, size_t axis) {
  const std::string& name = input.type.dims()[axis].name;
  if (mentions(name, "batch")) return true;
  // The state of a recurrent layer is [layers, batch, width].
  const bool is_state = input.name == "h" || input.name == "c" ||
                        (mentions(input.name, "state h0 c0") && !mentions(input.name, "hidden_states"));
  if (is_state && input.type.dims().size() == 3 && input.type.dims()[0].is_fixed()) return axis == 1;
  return axis == 0 && input.type.dims().size() > 1 && !mentions(name, "seq len time frame token sample height");
}

std::vector<Reader> readers_of(const ir::Value& input, const std::vector<std::string_view>& through) {
  std::unordered_set reached{&input};
  std::vector<Reader> readers;
  ir::for_each_node(*input.owner, [&](const ir::Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!reached.contains(node.inputs[i])) continue;
      readers.push_back({&node, i});
      if (i == 0 && node.output(0) && std::ranges::count(through, node.op) > 0) reached.insert(node.outputs[0]);
    }
  });
  return readers;
}

}  // namespace clew::cli
