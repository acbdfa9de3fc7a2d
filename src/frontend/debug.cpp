#include "clew/debug.h"

#include <algorithm>

#include "frontend/location.h"
#include "frontend/quant/words.h"
#include "frontend/tracer.h"
#include "ops/effects.h"

namespace clew::detail {
namespace {

using frontend::fail_at;

/// The text around each "{}".
std::vector<std::string> cut_at_slots(const Message& message) {
  std::vector<std::string> pieces(1);
  for (std::string_view rest = message.format; !rest.empty();) {
    const bool is_brace = rest[0] == '{' || rest[0] == '}';
    if (rest.starts_with("{}")) {
      pieces.emplace_back();
    } else if (!is_brace || rest.starts_with("{{") || rest.starts_with("}}")) {
      pieces.back() += rest[0];
    } else {
      fail_at(message.where, "a message takes {{}} for a value, and {{{{ or }}}} for a brace, but is {:?}",
              message.format);
    }
    rest.remove_prefix(is_brace ? 2 : 1);
  }
  return pieces;
}

Value plain_tensor(const Value& value, Location where) {
  if (!value.has_value()) fail_at(where, "a tensor is used before it has a value");
  if (frontend::is_quantized(value)) return QuantTensor(value).unpack(where);
  if (const Type type = value.type(); type && !type.is_tensor())
    fail_at(where, "a message shows tensors, but is given {}: take its items out first", type.str());
  return value;
}

}  // namespace

void print_or_check(const Value* condition, const Message& message, std::initializer_list<Shown> values) {
  const Location where = message.where;
  const std::vector<std::string> texts = cut_at_slots(message);
  if (texts.size() != values.size() + 1)
    fail_at(where, "the message has {} places for values, but is given {}", texts.size() - 1, values.size());

  std::vector<Value> inputs;
  if (condition) inputs.push_back(plain_tensor(*condition, where));
  std::vector<std::string> pieces{texts[0]};
  for (size_t i = 0; const Shown& value : values) {
    const auto add = [&]<class T>(const T& held) {
      if constexpr (std::is_pointer_v<T>) {
        inputs.push_back(plain_tensor(*held, where));
        pieces.emplace_back();
      } else {
        pieces.back() += fmt::to_string(held);
      }
    };
    std::visit(add, value);
    pieces.back() += texts[++i];
  }

  if (std::ranges::any_of(pieces, [](const std::string& piece) { return piece.find('\0') != std::string::npos; }))
    fail_at(where, "a message cannot hold a zero byte");

  if (frontend::Tracer* tracer = frontend::current_tracer()) {
    tracer->add_node(ops::effect(condition != nullptr, std::move(pieces), tracer->use(inputs, where)), where);
    return;
  }
  std::vector<Datum> data(inputs.size());
  std::ranges::transform(inputs, data.begin(), [&](const Value& input) { return input.datum(where); });
  ops::perform({condition != nullptr, frontend::location(where), std::move(pieces)}, data);
}

}  // namespace clew::detail
