#include "ops/sizes.h"

#include <algorithm>

namespace clew::ops {
namespace {

using List = std::vector<KnownSize>;

/// So that the work for one value is bounded, however its producers branch and join.
constexpr int kMostVisits = 256;

class Reader {
 public:
  std::optional<List> read(const ir::Value& value) {
    const auto dims = value.type.dims();
    if (value.type.dtype() != DType::int64 || !value.type.has_rank() || dims.size() > 1) return {};
    const int64_t length = dims.empty() ? 1 : dims[0].size;
    if (length < 0 || std::cmp_greater(length, max_rank)) return {};
    List list;
    if (value.constant && !value.constant.is_borrowed()) {
      for (const int64_t number : value.constant.as<int64_t>()) list.push_back({number});
    } else if (value.producer && value.producer->version == 0 && ++visits_ <= kMostVisits) {
      list = result_of(*value.producer);
    }
    return std::ssize(list) == length ? list : List(length);
  }

 private:
  List operand(const ir::Node& node, size_t i) {
    return node.input(i) ? read(*node.inputs[i]).value_or(List()) : List();
  }
  std::optional<int64_t> number(const ir::Node& node, size_t i) {
    const List list = operand(node, i);
    return list.size() == 1 ? list[0].number : std::nullopt;
  }

  static List between(const List& list, int64_t start, int64_t end) {
    const auto place = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + std::ssize(list) : i, 0, list.size()); };
    return {list.begin() + place(start), list.begin() + std::max(place(start), place(end))};
  }

  /// Empty if nothing is known.
  List result_of(const ir::Node& node) {
    List list;
    if (node.is("Shape")) {
      for (const Dim& dim : node.inputs[0]->type.dims())
        list.push_back({dim.is_fixed() ? std::optional(dim.size) : std::nullopt, dim.name});
      return between(list, node.get<int64_t>("start"), node.get<int64_t>("end", max_rank));
    }
    if (node.is("Identity") || node.is("Cast") || node.is("Reshape") || node.is("Squeeze") || node.is("Unsqueeze"))
      return operand(node, 0);
    if (node.is("Slice")) {
      const auto start = number(node, 1), end = number(node, 2);
      return start && end && (!node.input(4) || number(node, 4) == 1) ? between(operand(node, 0), *start, *end) : list;
    }
    if (node.is("Concat")) {
      for (size_t i = 0; i < node.inputs.size(); ++i) std::ranges::copy(operand(node, i), std::back_inserter(list));
    } else if (node.is("Gather")) {
      const List from = operand(node, 0);
      for (const KnownSize& index : operand(node, 1)) {
        const bool is_inside = index.number && *index.number >= -std::ssize(from) && *index.number < std::ssize(from);
        list.push_back(is_inside ? from[(*index.number + std::ssize(from)) % std::ssize(from)] : KnownSize());
      }
    } else if (node.is("Add") || node.is("Sub") || node.is("Mul") || node.is("Div")) {
      if (const auto a = number(node, 0), b = number(node, 1); a && b) list.push_back({combined(node, *a, *b)});
    }
    return list;
  }

  static std::optional<int64_t> combined(const ir::Node& node, int64_t a, int64_t b) {
    if (node.is("Div")) return b > 0 ? std::optional(a / b) : std::nullopt;
    int64_t result = 0;
    const bool overflows = node.is("Add")   ? __builtin_add_overflow(a, b, &result)
                           : node.is("Sub") ? __builtin_sub_overflow(a, b, &result)
                                            : __builtin_mul_overflow(a, b, &result);
    return overflows ? std::nullopt : std::optional(result);
  }

  int visits_ = 0;
};

bool is_true(const ir::Value* condition, const ir::Value* assumed) {
  while (condition->producer && condition->producer->is("Identity")) condition = condition->producer->inputs[0];
  const Array& constant = condition->constant;
  return condition == assumed || (constant && constant.size() == 1 && constant.integer_at(0) != 0);
}

}  // namespace

std::optional<std::vector<KnownSize>> sizes_in(const ir::Value& value) { return Reader().read(value); }

bool is_counted(const ir::Node& loop) {
  const ir::Graph& body = loop.region("body");
  return loop.input(0) && (!loop.input(1) || is_true(loop.inputs[1], nullptr)) &&
         is_true(body.outputs[0], body.inputs[1]);
}

}  // namespace clew::ops
