#include "transforms/term.h"

#include <algorithm>
#include <numeric>

#include "ir/own_derivatives.h"
#include "ops/sizes.h"
#include "ops/traits.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::transforms {
namespace {

/// Only lists of axes and the like are worth working out before the model runs.
constexpr int64_t kMostKnown = 256;

using Fold = std::optional<int64_t> (*)(int64_t, int64_t);

Term binary(std::string_view name, const Operand& a, const Operand& b, Fold fold = nullptr) {
  const Term x = a.like(b), y = b.like(a);
  const auto first = fixed(x), second = fixed(y);
  if (const auto result = fold && first && second ? fold(*first, *second) : std::nullopt) {
    const Array& widest = (x.rank() > y.rank() ? x : y).value()->constant;
    return builder().constant(Array::from_integers(x.dtype(), widest.shape(), {&*result, 1}));
  }
  return op(name, {x, y});
}

bool is_none(const Operand& x) { return !x.term && !x.number; }

/// Whether it changes neither the values nor the shape of `other`, where that is its neutral element.
bool is_neutral(const Operand& x, int64_t neutral, const Operand& other) {
  if (x.number) return *x.number == static_cast<double>(neutral);
  return other.term && fixed(x.term) == neutral && x.term.type().dims().size() <= other.term.type().dims().size();
}

bool is_short(const ir::Value* value) {
  int64_t size = 1;
  for (const Dim& dim : value->type.dims()) size *= dim.is_fixed() ? std::min(dim.size, kMostKnown + 1) : 1;
  return size <= kMostKnown;
}

class Evaluation {
 public:
  Array of(const ir::Value* value) {
    if (value->constant) return value->constant;
    if (const auto found = results_.find(value); found != results_.end()) return found->second;
    if (const auto sizes = ops::sizes_in(*value)) {
      Integers numbers;
      for (const ops::KnownSize& size : *sizes) {
        if (size.number) numbers.push_back(*size.number);
      }
      if (numbers.size() == sizes->size())
        return Array::from_integers(DType::int64, Integers(value->type.dims().size(), std::ssize(numbers)), numbers);
    }
    const ir::Node* node = value->producer;
    if (!node || !ops::may_be_folded(*node) || !is_short(value)) return {};
    std::vector<Datum> inputs, outputs(node->outputs.size());
    for (const ir::Value* input : node->inputs) {
      if (!inputs.emplace_back(input ? of(input) : Array()) && input) return {};
    }
    workspace().evaluate(*node, inputs, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) results_[node->outputs[i]] = outputs[i].array();
    return results_[value];
  }

 private:
  std::unordered_map<const ir::Value*, Array> results_;
};

}  // namespace

int64_t Term::rank() const {
  if (type().has_rank()) return std::ssize(type().dims());
  // The cause is the earliest value without one.
  const ir::Value* cause = value_;
  while (cause->producer && cause->producer->regions.empty()) {
    const auto earlier =
        std::ranges::find_if(cause->producer->inputs, [](const ir::Value* x) { return x && !x->type.has_rank(); });
    if (earlier == cause->producer->inputs.end()) break;
    cause = *earlier;
  }
  if (!cause->producer)
    fail("the rank of {} must be known: give each input a shape, and keep the rank of a Loop's state",
         cause->type.str());
  fail("the rank of the result of {} must be known, but depends on sizes or data: pin the sizes that it reads",
       cause->producer->describe());
}

int64_t Term::axis(int64_t given) const {
  if (given < -rank() || given >= rank()) fail("axis {} is out of range for {}", given, type().str());
  return given < 0 ? given + rank() : given;
}

ir::Values values_of(std::span<const Term> terms) {
  ir::Values values;
  for (const Term term : terms) values.push_back(term.value());
  return values;
}

Terms several(size_t outputs, std::string_view name, const Terms& inputs, Attributes attributes) {
  return terms_of(builder().several(outputs, name, values_of(inputs), std::move(attributes)));
}

Term op(std::string_view name, const Terms& inputs, Attributes attributes) {
  return several(1, name, inputs, std::move(attributes))[0];
}

Terms again(const ir::Node& node, const Terms& inputs, const Attributes& changes) {
  ir::Node copy{.domain = node.domain, .op = node.op, .version = node.version, .inputs = values_of(inputs)};
  copy.attributes = node.attributes;
  for (const Attribute& change : changes) copy.set(change.name, change.value);
  for (const ir::Value* output : node.outputs) copy.outputs.push_back(output ? current_graph().add_value() : nullptr);
  return terms_of(builder().add(std::move(copy)).outputs);
}

Term number(DType type, double value) { return builder().real(type, value); }
Term integers(const Integers& values) { return builder().list(values); }
Term cast(Term x, DType type) { return x.dtype() == type ? x : builder().cast(x.value(), type); }

Array known(Term x) { return Evaluation().of(x.value()); }

std::optional<int64_t> fixed(Term x) {
  const Array& array = x.value()->constant;
  return array && is_integer(array.dtype()) && array.size() == 1 ? std::optional(array.integer_at(0)) : std::nullopt;
}

Term Operand::like(const Operand& other) const {
  return number ? transforms::number(other.term.dtype(), *number) : term;
}

Term operator+(const Operand& a, const Operand& b) {
  if (is_none(a) || is_none(b)) return is_none(a) ? b.term : a.term;
  if (is_neutral(b, 0, a)) return a.term;
  if (is_neutral(a, 0, b)) return b.term;
  return binary("Add", a, b, [](int64_t x, int64_t y) { return std::optional(x + y); });
}

Term operator-(const Operand& a, const Operand& b) {
  if (is_none(b) || is_neutral(b, 0, a)) return a.term;
  if (is_none(a)) return -b.term;
  return binary("Sub", a, b, [](int64_t x, int64_t y) { return std::optional(x - y); });
}

Term operator*(const Operand& a, const Operand& b) {
  if (is_neutral(b, 1, a)) return a.term;
  if (is_neutral(a, 1, b)) return b.term;
  return binary("Mul", a, b, [](int64_t x, int64_t y) { return std::optional(x * y); });
}

Term operator/(const Operand& a, const Operand& b) {
  if (is_neutral(b, 1, a)) return a.term;
  return binary("Div", a, b, [](int64_t x, int64_t y) { return y > 0 ? std::optional(x / y) : std::nullopt; });
}

Term operator-(Term x) { return fixed(x) ? 0 - x : op("Neg", {x}); }

Term max(const Operand& a, const Operand& b) {
  return binary("Max", a, b, [](int64_t x, int64_t y) { return std::optional(std::max(x, y)); });
}

Term min(const Operand& a, const Operand& b) {
  return binary("Min", a, b, [](int64_t x, int64_t y) { return std::optional(std::min(x, y)); });
}

Term operator%(const Operand& a, const Operand& b) { return binary("Mod", a, b); }
Term equal(const Operand& a, const Operand& b) { return binary("Equal", a, b); }
Term operator<(const Operand& a, const Operand& b) { return binary("Less", a, b); }
Term operator<=(const Operand& a, const Operand& b) { return binary("LessOrEqual", a, b); }
Term operator&(Term a, Term b) { return a && b ? op("And", {a, b}) : a ? a : b; }

Term where(Term condition, const Operand& yes, const Operand& no) {
  const Term x = yes.like(no), y = no.like(yes);
  // ONNX Runtime's Where takes no bools.
  if (x.dtype() == DType::boolean) return (condition & x) | (~condition & y);
  return op("Where", {condition, x, y});
}

Term stopped(Term x) {
  ir::Node call{.domain = std::string(ir::stopped_domain), .op = "stop_gradient", .inputs = {x.value()}};
  if (ir::Model& model = workspace().model; !model.function_called_by(call)) {
    auto body = std::make_unique<ir::Graph>();
    body->outputs = {ir::Builder(*body)("Identity", {body->add_input({})})};
    model.functions.push_back({call.domain, call.op, std::move(body)});
  }
  call.outputs = {current_graph().add_value(x.type())};
  return builder().add(std::move(call)).outputs[0];
}

Integers range(int64_t first, int64_t last) {
  Integers numbers(std::max<int64_t>(last - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace clew::transforms
