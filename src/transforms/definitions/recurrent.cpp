// RNN, GRU and LSTM: one product for the inputs of all the steps, then a Loop for each direction.
#include <boost/algorithm/string/predicate.hpp>

#include "transforms/definitions/definitions.h"
#include "types/fail.h"

namespace clew::transforms {
namespace {

using Activation = std::function<Term(Term)>;

/// The lists of parameters have entries only for the functions that take them.
std::vector<Activation> activations_of(const Step& s, const std::vector<std::string>& usual) {
  auto alphas = s.node.get<std::vector<float>>("activation_alpha"),
       betas = s.node.get<std::vector<float>>("activation_beta");
  const auto next = [](std::vector<float>& list, float otherwise) {
    if (list.empty()) return otherwise;
    otherwise = list.front();
    list.erase(list.begin());
    return otherwise;
  };
  const auto activation = [&](const std::string& name) -> Activation {
    if (boost::iequals(name, "Affine"))
      return [alpha = next(alphas, 1), beta = next(betas, 0)](Term x) { return x * alpha + beta; };
    if (boost::iequals(name, "ScaledTanh"))
      return [alpha = next(alphas, 1), beta = next(betas, 1)](Term x) { return alpha * tanh(x * beta); };
    for (const std::string_view own :
         ops::words_of("Relu Tanh Sigmoid Softsign Softplus LeakyRelu ThresholdedRelu Elu HardSigmoid")) {
      if (!boost::iequals(name, own)) continue;
      Attributes parameters;
      for (const ops::AttributeSchema& each : ops::find_schema("", own)->attributes)
        parameters.push_back(
            {each.name, next(each.name == "alpha" ? alphas : betas, std::get<float>(*each.default_value))});
      return [=](Term x) { return op(own, {x}, parameters); };
    }
    fail("there is no activation \"{}\"", name);
  };
  std::vector<Activation> activations;
  for (const std::string& name : s.node.get("activations", usual)) activations.push_back(activation(name));
  if (activations.size() < usual.size()) fail("there must be {} activations", usual.size());
  return activations;
}

/// One step in one direction. States have the shape [batch, hidden].
struct Cell {
  const Step& s;
  Term hidden;
  /// For all the gates: the input's share with its bias, the recurrent weights as columns, and their bias if any.
  Term input, weights, bias, peepholes;
  std::span<const Activation> activations;

  Term gates(Term all, int64_t first, int64_t count = 1) const {
    return all ? slice(all, -1, hidden * first, hidden * (first + count)) : all;
  }
  Term recurrent(Term state, int64_t first, int64_t count) const {
    return op("MatMul", {state, gates(weights, first, count)}) + gates(bias, first, count);
  }
  Term activate(size_t function, Term x) const {
    if (const float* clip = s.node.find<float>("clip"))
      x = op("Clip", {x, number(x.dtype(), -*clip), number(x.dtype(), *clip)});
    return activations[function](x);
  }
};

Terms simple_cell(const Cell& c, const Terms& state) { return {c.activate(0, c.input + c.recurrent(state[0], 0, 1))}; }

Terms gated_cell(const Cell& c, const Terms& state) {
  const Term h = state[0], both = c.activate(0, c.gates(c.input, 0, 2) + c.recurrent(h, 0, 2));
  const Term update = c.gates(both, 0), reset = c.gates(both, 1);
  const Term third = c.s.flag("linear_before_reset") ? reset * c.recurrent(h, 2, 1) : c.recurrent(reset * h, 2, 1);
  return {(1 - update) * c.activate(1, c.gates(c.input, 2) + third) + update * h};
}

Terms memory_cell(const Cell& c, const Terms& state) {
  const Term all = c.input + c.recurrent(state[0], 0, 4), before = state[1];
  const auto gate = [&](int64_t number, Term memory) {
    return c.activate(0, c.gates(all, number) + (c.peepholes ? c.gates(c.peepholes, number) * memory : Term()));
  };
  const Term input = gate(0, before), forget = c.s.flag("input_forget") ? 1 - input : gate(2, before);
  const Term memory = forget * before + input * c.activate(1, c.gates(all, 3));
  return {gate(1, memory) * c.activations[2](memory), memory};
}

struct Kind {
  size_t states;
  std::vector<std::string> activations;
  Terms (*advance)(const Cell&, const Terms& state);
};

Term by_layout(const Step& s, Term x) { return s.flag("layout") ? move_axes(x, 1, 0) : x; }

/// Gives Y and then the last states, each with an axis of size 1 for the direction.
Terms sweep(const Step& s, const Kind& kind, int64_t direction, std::span<const Activation> activations) {
  const auto own = [&](size_t i) { return s[i] ? item(s[i], direction) : Term(); };
  const bool is_backward = direction == 1 || s.text("direction") == "reverse";
  const auto in_order = [&](Term rows) { return is_backward ? flip(rows, {0}) : rows; };
  const Term x = by_layout(s, s[0]), steps = size(x, 0), rows = size(s[1], 1), hidden = size(s[2], 2);
  const Term projected = in_order(op("MatMul", {x, transposed(own(1))}) + (s[3] ? slice(own(3), 0, 0, rows) : Term()));
  const Term lengths = s[4] ? unsqueeze(cast(s[4], DType::int64), {1}) : Term();
  Cell cell{s, hidden, {}, transposed(own(2)), s[3] ? slice(own(3), 0, rows, rows * 2) : Term(), own(7), activations};
  Terms initial;
  for (size_t i = 0; i < kind.states; ++i)
    initial.push_back(s[5 + i] ? item(by_layout(s, s[5 + i]), direction) : filled(x.dtype(), {size(x, 1), hidden}, 0));

  const Terms last = repeat(steps, initial, [&](Term trip, const Terms& state) {
    cell.input = gather(projected, trip);
    Terms next = kind.advance(cell, state);
    // Past its end a sequence keeps its state, so a backward sweep starts there with the first one.
    const Term is_within = lengths ? (is_backward ? steps - 1 - trip : trip) < lengths : Term();
    const Term row = is_within ? where(is_within, next[0], 0) : next[0];
    for (size_t i = 0; i < next.size(); ++i)
      next[i] = reshape_like(is_within ? where(is_within, next[i], state[i]) : next[i], initial[i]);
    return joined(next, {row});
  });
  Terms results{reshape(in_order(last.back()), {steps, size(1), size(x, 1), hidden})};
  for (size_t i = 0; i < kind.states; ++i)
    results.push_back(unsqueeze(lengths ? where(lengths > 0, last[i], 0) : last[i], {0}));
  return results;
}

Definition layer_of(const Kind& kind) {
  return [=](const Step& s) {
    const bool has_both = s.text("direction") == "bidirectional";
    const auto activations =
        activations_of(s, has_both ? joined(kind.activations, kind.activations) : kind.activations);
    Terms results = sweep(s, kind, 0, activations);
    if (has_both) {
      const Terms second = sweep(s, kind, 1, std::span(activations).subspan(kind.activations.size()));
      for (size_t i = 0; i < results.size(); ++i) results[i] = concat({results[i], second[i]}, i == 0 ? 1 : 0);
    }
    for (size_t i = 0; i < results.size() && s.flag("layout"); ++i)
      results[i] = move_axes(results[i], i == 0 ? 2 : 1, 0);
    return results;
  };
}

}  // namespace

Rows<Definition> recurrent_definitions() {
  return {{"RNN", layer_of({1, {"Tanh"}, simple_cell})},
          {"GRU", layer_of({1, {"Sigmoid", "Tanh"}, gated_cell})},
          {"LSTM", layer_of({2, {"Sigmoid", "Tanh", "Tanh"}, memory_cell})}};
}

}  // namespace clew::transforms
