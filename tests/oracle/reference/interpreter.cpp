#include "oracle/reference/interpreter.h"

#include <ranges>
#include <unordered_map>

#include "oracle/reference/operators.h"

namespace clew::oracle {
namespace {

using Tensors = std::vector<Tensor>;

const Operators& operators() {
  static const Operators all = [] {
    Operators table;
    for (const auto family :
         {elementwise_operators, view_operators, reduction_operators, product_operators, window_operators})
      table.merge(family());
    return table;
  }();
  return all;
}

Tensor stored(Tensor x) {
  const DType type = x.type;
  return map(std::move(x), [&](Range element) { return rounded(element, type); });
}

/// The rules leave open whether a region's inputs and outputs round narrow reals, as a model's do.
Tensor across_region(const Tensor& x) {
  Tensor result = map(x, [&](Range element) { return perhaps_rounded(element, x.type); });
  result.is_product = result.is_shared = false;
  return result;
}

Tensor scalar(double value) {
  Tensor x(Ints{});
  x.elements[0] = exactly(value);
  return x;
}

Tensor stack(Tensors slices) {
  require(!slices.empty(), "the shape of an empty stack is not defined");
  for (Tensor& slice : slices) slice.shape.insert(slice.shape.begin(), 1);
  return concat(slices, 0);
}

class Interpreter {
 public:
  Interpreter(const ir::Graph& main, const Rules& rules) : main_(main), rules_(rules) { count_readers(main); }

  Tensors run(const ir::Graph& graph, Tensors inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) define(graph.inputs[i], std::move(inputs[i]));
    for (const auto& node : graph.nodes) {
      Tensors results = evaluate(*node, read(node->inputs));
      for (size_t i = 0; i < results.size(); ++i) {
        Tensor& result = define(node->outputs[i], std::move(results[i]));
        if (rules_.rounds_every_node && &graph == &main_) result = stored(std::move(result));
      }
    }
    return read(graph.outputs);
  }

 private:
  /// A node whose results nobody needs reads nothing.
  void count_readers(const ir::Graph& graph) {
    for (const ir::Value* output : graph.outputs) ++readers_[output];
    for (const auto& node : std::views::reverse(graph.nodes)) {
      if (std::ranges::none_of(node->outputs, [&](const ir::Value* output) { return readers_[output] > 0; })) continue;
      for (const ir::Value* input : node->inputs) ++readers_[input];
      for (const ir::Region& region : node->regions) count_readers(*region.graph);
    }
  }

  Tensor& define(const ir::Value* value, Tensor x) {
    x.type = value->type.dtype();
    x.is_shared |= readers_[value] > 1;
    return known_[value] = std::move(x);
  }

  Tensors read(const std::vector<ir::Value*>& values) const {
    Tensors tensors;
    for (const ir::Value* value : values) {
      tensors.push_back(!value ? Tensor() : value->constant ? Tensor(value->constant) : known_.at(value));
      tensors.back().is_constant |= !value || value->constant;
    }
    return tensors;
  }

  Tensors evaluate(const ir::Node& node, Tensors inputs) {
    if (node.is("If")) return call(node.region(inputs[0].integers()[0] != 0 ? "then_branch" : "else_branch"), {});
    if (node.is("Loop")) return loop(node, inputs);
    if (node.is("Scan")) return scan(node, inputs);
    Tensors results;
    results.push_back(apply(operators().at(node.op), {node, std::move(inputs), rules_.allows_winograd}));
    return results;
  }

  Tensor apply(const Operator& op, Call c) const {
    for (Tensor& input : c.inputs) {
      if (op.reading != Operator::floats || !is_real(input.type)) continue;
      input = map(std::move(input), [](Range x) { return rounded(x); });
      input.is_product = input.is_shared = false;
    }
    Tensor result = op.evaluate(c);
    const auto holds_for_reals = [&](bool Tensor::* trait) {
      return std::ranges::all_of(c.inputs, [&](const Tensor& x) { return x.*trait || !is_real(x.type); });
    };
    result.is_constant = std::ranges::all_of(c.inputs, &Tensor::is_constant);
    if (op.reading == Operator::view) {
      for (const auto trait : {&Tensor::is_product, &Tensor::is_shared, &Tensor::is_quantized})
        result.*trait = holds_for_reals(trait);
    } else if (rules_.slack > 0 && is_real(c.node.outputs[0]->type.dtype()) &&
               !std::ranges::all_of(result.elements, &Range::is_exact)) {
      for (Range& x : result.elements) {
        if (x.is_finite()) x = x + Range{-rules_.slack, rules_.slack} * exactly(1 + x.magnitude());
      }
    }
    return result;
  }

  Tensors call(const ir::Graph& body, Tensors inputs) {
    std::ranges::transform(inputs, inputs.begin(), across_region);
    Tensors outputs = run(body, std::move(inputs));
    std::ranges::transform(outputs, outputs.begin(), across_region);
    return outputs;
  }

  /// Two carried tensors and one that is stacked, for a given number of trips.
  Tensors loop(const ir::Node& node, const Tensors& inputs) {
    Tensors state{inputs[1], inputs[2], inputs[3]}, slices;
    for (int64_t trip = 0; trip < inputs[0].integers()[0] && state[0].integers()[0] != 0; ++trip) {
      state.insert(state.begin(), scalar(trip));
      state = call(node.region("body"), state);
      slices.push_back(state.back());
      state.pop_back();
    }
    return {state[1], state[2], stack(slices)};
  }

  /// One carried tensor, one that is scanned and one that is stacked.
  Tensors scan(const ir::Node& node, const Tensors& inputs) {
    const Tensor& scanned = inputs[1];
    Tensor state = inputs[0];
    Tensors slices;
    for (int64_t step = 0; step < scanned.shape[0]; ++step) {
      Tensor slice = reshape(take(scanned, 0, {step}), {scanned.shape.begin() + 1, scanned.shape.end()});
      slice.type = scanned.type;
      const Tensors results = call(node.region("body"), {state, slice});
      require(results[0].shape == state.shape, "the state changes its shape");
      state = results[0];
      slices.push_back(results[1]);
    }
    return {state, stack(slices)};
  }

  const ir::Graph& main_;
  Rules rules_;
  std::unordered_map<const ir::Value*, int> readers_;
  std::unordered_map<const ir::Value*, Tensor> known_;
};

}  // namespace

Tensors interpret(const ir::Model& model, std::span<const Datum> inputs, const Rules& rules) {
  Tensors given;
  for (const Datum& input : inputs) given.emplace_back(input.array());
  Tensors outputs = Interpreter(*model.graph, rules).run(*model.graph, std::move(given));
  for (Tensor& output : outputs) output = stored(std::move(output));
  return outputs;
}

}  // namespace clew::oracle
