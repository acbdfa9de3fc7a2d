// The effects with feedback, in Clew.
#include "prepared.h"

namespace audio::in_clew {
namespace {

using namespace clew;
using Real = Tensor<float>;
using Position = Tensor<int64_t>;

struct Cell {
  Real hidden, cell;
};
struct Registers {
  Real first, second;
};
struct Line {
  Real samples;
  Position at;
};
struct FilteredLine {
  Real samples;
  Position at;
  Real low;
};

template <class State>
Effect sample_by_sample(const State& first, const auto& step) {
  return prepared([&](const State& state, const Real& block) { return Scan(state, block, step); }, first);
}

}  // namespace

Effect lstm(std::span<const float> weights) {
  const auto take = [&](int64_t count) {
    const auto taken = weights.first(count);
    weights = weights.subspan(count);
    return Real::copy_of({count}, taken);
  };
  const Real from_hidden = op::Reshape(take(lstm_hidden * lstm_gates), {lstm_hidden, lstm_gates});
  const Real from_input = take(lstm_gates), bias = take(lstm_gates), head = take(lstm_hidden);
  const Real zeros = Real::zeros({lstm_hidden});
  return sample_by_sample(Cell{zeros, zeros}, [&](const Cell& state, const Real& x) {
    const auto gates = op::Split(op::MatMul(state.hidden, from_hidden) + x * from_input + bias, {.num_outputs = 4});
    const Real cell = op::Sigmoid(gates[2]) * state.cell + op::Sigmoid(gates[0]) * op::Tanh(gates[3]);
    const Real hidden = op::Sigmoid(gates[1]) * op::Tanh(cell);
    return ScanReturn{Cell{hidden, cell}, op::MatMul(hidden, head)};
  });
}

Effect biquads(const Biquads& filters) {
  return sample_by_sample(std::vector(filters.size(), Registers{0, 0}), [&](std::vector<Registers> state, Real x) {
    for (size_t i = 0; i < filters.size(); ++i) {
      const auto& [b0, b1, b2, a1, a2] = filters[i];
      const Real y = b0 * x + state[i].first;
      state[i] = {b1 * x + state[i].second - a1 * y, b2 * x - a2 * y};
      x = y;
    }
    return ScanReturn{state, x};
  });
}

Effect short_delay() {
  return sample_by_sample(FilteredLine{Real::zeros({short_line}), 0, 0}, [](const FilteredLine& line, const Real& x) {
    const Real y = line.samples[(line.at + (short_line - short_lag)) % short_line];
    const Real low = line.low + smoothing * (y - line.low);
    return ScanReturn{FilteredLine{line.samples.with(line.at, x + feedback * low), (line.at + 1) % short_line, low}, y};
  });
}

Effect long_delay() {
  return sample_by_sample(Line{Real::zeros({long_line}), 0}, [](const Line& line, const Real& x) {
    const Real y = line.samples[line.at];
    return ScanReturn{Line{line.samples.with(line.at, x + feedback * y), (line.at + 1) % long_line}, y};
  });
}

Effect long_delay_by_blocks() {
  const auto step = [](const Line& line, const Real& x) {
    const Position places = (line.at + op::Range<int64_t>(0, x.dim(0), 1)) % long_line;
    const Real y = line.samples[places];
    return ScanReturn{Line{line.samples.with(places, x + feedback * y), (line.at + x.dim(0)) % long_line}, y};
  };
  return prepared(step, Line{Real::zeros({long_line}), 0});
}

}  // namespace audio::in_clew
