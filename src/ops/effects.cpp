#include "ops/effects.h"

#include <fmt/ostream.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>

#include "ir/printer.h"
#include "quant/operators.h"
#include "types/fail.h"

namespace clew::ops {
namespace {

using namespace std::string_view_literals;

/// Saved files have the first, so it never changes.
constexpr std::string_view check_tag = "\0clew.check"sv, print_tag = "\0clew.print"sv;

/// As runtime/messages.c words it for compiled code.
std::string brief_text(const Array& array) {
  if (array.rank() == 0) return ir::element_text(array, 0);
  std::vector<std::string> items;
  for (int64_t i = 0; i < std::min(array.size(), most_elements_shown); ++i) items.push_back(ir::element_text(array, i));
  if (array.size() > most_elements_shown) items.emplace_back("...");
  return fmt::format("[{}]", fmt::join(items, ", "));
}

Type token_type() { return Type::tensor(DType::int64, {}); }

template <class T>
T& insert_at(std::vector<T>& list, size_t place, T item) {
  return *list.insert(list.begin() + static_cast<ptrdiff_t>(place), std::move(item));
}

/// Passes a token through a node of the graph: as a loop's first state, or else as a new first result of each region.
/// `through` is given the token as a region sees it, and gives the region's own.
ir::Value* pass_token(ir::Graph& graph, ir::Node& node, ir::Value* token,
                      const std::function<ir::Value*(ir::Graph&, ir::Value*)>& through) {
  const bool is_loop = node.is("Loop"), has_state = is_loop || node.is("Scan");
  const size_t first_input = is_loop ? 2 : 0, first_output = is_loop ? 1 : 0;
  if (has_state) {
    node.inputs.resize(std::max(node.inputs.size(), first_input));
    insert_at(node.inputs, first_input, token);
  }
  for (const ir::Region& region : node.regions) {
    ir::Graph& body = *region.graph;
    ir::Value* seen = has_state ? insert_at(body.inputs, first_input, body.add_value(token_type())) : token;
    insert_at(body.outputs, first_output, through(body, seen));
    if (!body.declared_outputs.empty()) insert_at(body.declared_outputs, first_output, {});
  }
  const Type type = node.is("SequenceMap") ? Type::sequence(token_type()) : token_type();
  ir::Value* result = insert_at(node.outputs, 0, graph.add_value(type));
  result->producer = &node;
  return result;
}

ir::Value* chain_from(ir::Graph& graph, ir::Value* token, const EffectRule& rule) {
  const auto through = [&](ir::Graph& body, ir::Value* seen) { return chain_from(body, seen, rule); };
  for (auto& owner : std::exchange(graph.nodes, {})) {
    const ir::Builder b(graph, nullptr, owner->location);
    if (is_check(*owner) || is_print(*owner)) {
      token = rule(b, *owner, token);
      token->type = token_type();
      continue;
    }
    ir::Node& node = *graph.nodes.emplace_back(std::move(owner));
    if (!has_effect(node)) continue;
    if (node.is("If") || node.is("Loop") || node.is("Scan")) {
      token = pass_token(graph, node, token, through);
    } else if (node.is("SequenceMap")) {
      token = b("Mul", {b("SequenceLength", {pass_token(graph, node, token, through)}), token});
      token->type = token_type();
    } else {
      for (const ir::Region& region : node.regions) through(*region.graph, token);
    }
  }
  return token;
}

}  // namespace

ir::Node effect(bool is_check, std::vector<std::string> pieces, ir::Values inputs) {
  return {.domain = std::string(quant::domain),
          .op = is_check ? "Check" : "Print",
          .inputs = std::move(inputs),
          .attributes = {{"pieces", std::move(pieces)}}};
}

Effect effect_of(const ir::Node& node) {
  Effect effect{is_check(node), node.location, node.get<std::vector<std::string>>("pieces")};
  ensure(effect.pieces.size() == node.inputs.size() + (effect.is_check ? 0 : 1),
         "a message has a place for each value");
  return effect;
}

Array to_bytes(const Effect& effect) {
  const std::string text = fmt::format("{}{}{}{}{}", effect.is_check ? check_tag : print_tag, '\0', effect.location,
                                       '\0', fmt::join(effect.pieces, "\0"sv));
  return Array::copy_of(DType::uint8, std::array{std::ssize(text)}, text.data());
}

std::optional<Effect> effect_in(const Array& bytes) {
  if (!bytes || bytes.dtype() != DType::uint8 || bytes.rank() != 1) return {};
  const std::string_view text(static_cast<const char*>(bytes.data()), bytes.bytes());
  if (!text.starts_with(check_tag) && !text.starts_with(print_tag)) return {};
  std::vector<std::string> fields(1);
  for (const char c : text.substr(check_tag.size())) c == 0 ? void(fields.emplace_back()) : fields.back().push_back(c);
  if (fields.size() < 3 || !fields[0].empty()) return {};
  return Effect{text.starts_with(check_tag), fields[1], {fields.begin() + 2, fields.end()}};
}

void perform(const Effect& effect, std::span<const Datum> inputs) {
  if (effect.is_check && std::ranges::all_of(inputs[0].array().as<bool>(), std::identity())) return;
  std::string text = effect.pieces[0];
  for (size_t i = 0; const Datum& value : inputs.subspan(effect.is_check ? 1 : 0)) {
    text += effect.is_check ? brief_text(value.array()) : fmt::to_string(fmt::streamed(value));
    text += effect.pieces[++i];
  }
  if (effect.is_check) throw Error(effect.location.empty() ? text : effect.location + ": " + text);
  // One write keeps the lines of several threads apart, and the last line matters most if the program then crashes.
  text += '\n';
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("print cannot write to standard output");
}

void add_idle_result(ir::Graph& graph, ir::Node& node) {
  pass_token(graph, node, ir::Builder(graph).integer(DType::int64, 0),
             [](ir::Graph& /*body*/, ir::Value* seen) { return seen; });
}

ir::Value* chain_effects(ir::Graph& graph, const EffectRule& rule) {
  return chain_from(graph, ir::Builder(graph).integer(DType::int64, 0), rule);
}

}  // namespace clew::ops
