// RNN, GRU and LSTM: one product for the inputs of all the steps, then a loop that carries the state.
#include "native/lower/activations.h"
#include "native/lower/loop.h"
#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// The lists of parameters have entries only for the functions that take them.
std::vector<Activation> activations_of(const Call& c, const std::vector<std::string>& names) {
  auto alphas = c.node.get<std::vector<float>>("activation_alpha"),
       betas = c.node.get<std::vector<float>>("activation_beta");
  std::vector<Activation> activations;
  for (const std::string& name : names) activations.push_back(activation_named(name, alphas, betas));
  return activations;
}

/// DynamicQuantizeLSTM has its weights transposed, and their scales and zero points after the inputs of LSTM.
bool is_quantized(const Call& c) { return is_integer(c[1].type()); }

/// `x` times the weights of one direction in input 1 or 2, from the row `first` on.
Builder::Formula times_weights(const Call& c, Lazy x, size_t input, Expr direction, Expr first) {
  const Lazy weights = c[input];
  if (!is_quantized(c)) {
    return [=](Indices at) {
      return fold(Op::add, x.type(), {weights.dim(2)}, [&](Indices k) {
        return x(with(at, at.size() - 1, k[0])) * weights({direction, first + at.back(), k[0]});
      });
    };
  }
  const auto own = [&](size_t i) {
    const Lazy all =
        c.shaped(i, "a weight, scale or zero point", with(Exprs(std::max<size_t>(c[i].rank(), 1)), 0, weights.dim(0)));
    return c.b.map({all.shape().begin() + 1, all.shape().end()},
                   [&](Indices at) { return all(concat(Exprs{direction}, at)); });
  };
  return c.as("com.microsoft.DynamicQuantizeMatMul", {x, own(input), own(6 + 2 * input), own(7 + 2 * input)});
}

/// One step in one direction. States have the shape [batch, hidden], and are indexed by `at`.
struct Step {
  const Call& c;
  Expr direction, hidden, time;
  /// [time, batch, gates · hidden], with the input's bias.
  Lazy projected;
  std::span<const Activation> activations;

  Expr input(int gate, Indices at) const { return projected({time, at[0], hidden * gate + at[1]}); }

  /// A state times the recurrent weights of some gates, with their bias, and with the input if that is wanted.
  Lazy gates(Lazy state, int first, int count, bool adds_input = true) const {
    const auto product = times_weights(c, state, 2, direction, hidden * first);
    return c.b.map({state.dim(0), hidden * count}, [&](Indices at) {
      Expr sum = product(at);
      if (c.has(3)) sum = sum + c[3]({direction, projected.dim(2) + hidden * first + at[1]});
      return adds_input ? sum + input(first, at) : sum;
    });
  }
  Expr gate(Lazy gates, int number, Indices at) const { return gates({at[0], hidden * number + at[1]}); }

  Expr activate(size_t function, Expr x) const {
    const float* clip = c.node.find<float>("clip");
    return activations[function](clip ? clamp(x, like(x, -*clip), like(x, *clip)) : x);
  }
};

Lazies simple_cell(const Step& s, const Lazies& state) {
  return {each(s.c.b, s.gates(state[0], 0, 1), [&](Expr sum) { return s.activate(0, sum); })};
}

Lazies gated_cell(const Step& s, const Lazies& state) {
  Builder& b = s.c.b;
  const Lazy h = state[0], gates = s.gates(h, 0, 2);
  const auto reset = [&](Indices at) { return s.activate(0, s.gate(gates, 1, at)); };
  const bool resets_late = s.c.flag("linear_before_reset");
  const Lazy third =
      s.gates(resets_late ? h : b.map(h.shape(), [&](Indices at) { return reset(at) * h(at); }), 2, 1, false);
  return {b.map(h.shape(), [&](Indices at) {
    const Expr update = s.activate(0, s.gate(gates, 0, at));
    const Expr candidate = s.activate(1, s.input(2, at) + (resets_late ? reset(at) * third(at) : third(at)));
    return (1 - update) * candidate + update * h(at);
  })};
}

Lazies memory_cell(const Step& s, const Lazies& state) {
  const Call& c = s.c;
  if (c.has(7)) c.shaped(7, "P", {c[1].dim(0), s.hidden * 3});
  const Lazy gates = s.gates(state[0], 0, 4), before = state[1];
  const auto gate = [&](int number, Lazy memory, Indices at) {
    const Expr sum = s.gate(gates, number, at);
    return s.activate(0, c.has(7) ? sum + c[7]({s.direction, s.hidden * number + at[1]}) * memory(at) : sum);
  };
  const Lazy memory = c.b.map(before.shape(), [&](Indices at) {
    const Expr input = gate(0, before, at), forget = c.flag("input_forget") ? 1 - input : gate(2, before, at);
    return forget * before(at) + input * s.activate(1, s.gate(gates, 3, at));
  });
  return {c.b.map(before.shape(), [&](Indices at) { return gate(1, memory, at) * s.activations[2](memory(at)); }),
          memory};
}

struct Cell {
  int gates;
  size_t states;
  std::vector<std::string> activations;
  Lazies (*advance)(const Step&, const Lazies&);
};

class Layer {
 public:
  Layer(const Call& c, const Cell& cell)
      : c_(c),
        b_(c.b),
        cell_(cell),
        direction_(c.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == 2 ? 2 : 1),
        x_(from_layout(c.shaped(0, "X", Exprs(3)))),
        steps_(x_.dim(0)),
        batch_(x_.dim(1)),
        hidden_(b_.as_shape({c.node.attribute("hidden_size")
                                 ? Expr(c.integer("hidden_size"))
                                 : c.shaped(2, "R", Exprs(3)).dim(is_quantized(c) ? 1 : 2)})[0]) {
    const Expr rows = hidden_ * cell.gates;
    const auto weights = [&](Expr depth) {
      return is_quantized(c) ? Exprs{directions_, depth, rows} : Exprs{directions_, rows, depth};
    };
    c.shaped(1, "W", weights(x_.dim(2)));
    c.shaped(2, "R", weights(hidden_));
    if (c.has(3)) c.shaped(3, "B", {directions_, rows * 2});
    if (c.has(4)) lengths_ = checked_range(b_, c.shaped(4, "sequence_lens", {batch_}), steps_, "length");
    std::vector<std::string> names;
    for (size_t i = 0; i < directions_; ++i)
      names.insert(names.end(), cell.activations.begin(), cell.activations.end());
    activations_ = activations_of(c, c.node.get("activations", names));
    if (activations_.size() < names.size())
      fail("there must be {} activations, but there are {}", names.size(), activations_.size());
  }

  Lazies results() const {
    std::vector<Lazies> parts(1 + cell_.states);
    for (size_t direction = 0; direction < directions_; ++direction) {
      const Lazies swept = sweep(direction);
      for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(swept[i]);
    }
    const Lazy y = concatenate(b_, parts[0], 1);
    Lazies results{c_.flag("layout") ? transpose(b_, y, std::array<int64_t, 4>{2, 0, 1, 3}) : y};
    for (size_t i = 1; i < parts.size(); ++i) results.push_back(from_layout(concatenate(b_, parts[i], 0)));
    return results;
  }

 private:
  Lazy from_layout(Lazy x) const { return c_.flag("layout") ? transpose(b_, x, std::array<int64_t, 3>{1, 0, 2}) : x; }
  Expr is_within(Expr time, Expr row) const { return lengths_ ? time < lengths_({row}) : boolean(true); }

  Lazies initial_state(size_t direction) const {
    Lazies state;
    for (size_t i = 0; i < cell_.states; ++i) {
      const Exprs shape = c_.flag("layout") ? Exprs{batch_, directions_, hidden_} : Exprs{directions_, batch_, hidden_};
      const Lazy given =
          c_.has(5 + i) ? from_layout(c_.shaped(5 + i, i == 0 ? "initial_h" : "initial_c", shape)) : Lazy();
      state.push_back(b_.map({batch_, hidden_}, [&](Indices at) {
        return given ? given({direction, at[0], at[1]}) : constant(x_.type(), 0);
      }));
    }
    return state;
  }

  /// Gives Y and then the last states, each with an axis of size 1 for the direction.
  Lazies sweep(size_t direction) const {
    const auto product = times_weights(c_, x_, 1, direction, 0);
    const Lazy projected = b_.map({steps_, batch_, hidden_ * cell_.gates}, [&](Indices at) {
      return c_.has(3) ? product(at) + c_[3]({direction, at[2]}) : product(at);
    });
    const auto time_of = [&](Expr step) { return direction_ == 1 || direction == 1 ? steps_ - 1 - step : step; };
    const auto activations = std::span(activations_).subspan(direction * cell_.activations.size());
    const bool keeps_all = c_.node.output(0) != nullptr;
    const Lazies last =
        lower_loop(b_, steps_, boolean(true), initial_state(direction), [&](Expr step, const Lazies& state) {
          Lazies next = cell_.advance({c_, direction, hidden_, time_of(step), projected, activations}, state);
          // Past its end a sequence keeps its state, so a backward sweep starts there with the first one.
          for (size_t i = 0; lengths_ && i < next.size(); ++i) {
            next[i] = b_.map(state[i].shape(), [&](Indices at) {
              return select(is_within(time_of(step), at[0]), next[i](at), state[i](at));
            });
          }
          return Trip{boolean(true), next, keeps_all ? Lazies{next[0]} : Lazies()};
        });
    const Expr zero = constant(x_.type(), 0);
    Lazies results{b_.map({steps_, 1, batch_, hidden_}, [&](Indices at) {
      return keeps_all ? select(is_within(at[0], at[2]), last.back()({time_of(at[0]), at[2], at[3]}), zero) : zero;
    })};
    for (size_t i = 0; i < cell_.states; ++i) {
      results.push_back(b_.map({1, batch_, hidden_},
                               [&](Indices at) { return select(is_within(0, at[1]), last[i](at.last(2)), zero); }));
    }
    return results;
  }

  const Call& c_;
  Builder& b_;
  const Cell& cell_;
  size_t direction_, directions_;
  Lazy x_, lengths_;
  Expr steps_, batch_, hidden_;
  std::vector<Activation> activations_;
};

auto layer_of(const Cell& cell) {
  return [=](const Call& c) { return Layer(c, cell).results(); };
}

}  // namespace

Operators recurrent_operators() {
  const auto memory_layer = layer_of({4, 2, {"Sigmoid", "Tanh", "Tanh"}, memory_cell});
  return {{"RNN", layer_of({1, 1, {"Tanh"}, simple_cell})},
          {"GRU", layer_of({3, 1, {"Sigmoid", "Tanh"}, gated_cell})},
          {"LSTM", memory_layer},
          {"com.microsoft.DynamicQuantizeLSTM", memory_layer}};
}

}  // namespace clew::native
