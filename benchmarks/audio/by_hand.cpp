// The effects in C++ and Eigen, with every size known to the compiler.
#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <memory>

#include "effects.h"

namespace audio::by_hand {
namespace {

template <int Size>
using Vector = Eigen::Vector<float, Size>;
template <int Rows, int Columns>
using Matrix = Eigen::Matrix<float, Rows, Columns>;

/// Reads [rows, columns, matrices], and moves on.
template <class... Matrices>
void take(const float*& weights, auto& first, Matrices&... others) {
  for (int row = 0; row < first.rows(); ++row) {
    for (int column = 0; column < first.cols(); ++column) {
      first(row, column) = *weights++;
      ((others(row, column) = *weights++), ...);
    }
  }
}

template <int Inputs, int Channels, int Outputs>
struct LayerArray {
  struct Layer {
    Matrix<Channels, Channels> oldest, middle, newest, residual;
    Vector<Channels> bias, mixin, residual_bias;
    std::vector<Vector<Channels>> ring;
    size_t dilation;
  };

  explicit LayerArray(const float*& weights) {
    take(weights, rechannel);
    size_t dilation = 1;
    for (Layer& layer : layers) {
      take(weights, layer.oldest, layer.middle, layer.newest);
      take(weights, layer.bias), take(weights, layer.mixin);
      take(weights, layer.residual), take(weights, layer.residual_bias);
      layer.ring.assign(std::bit_ceil(2 * dilation + 1), Vector<Channels>::Zero());
      layer.dilation = dilation;
      dilation *= 2;
    }
    take(weights, head);
  }

  /// Three short loops are faster than one, whose chain of dependent steps would be too long to overlap.
  void run_layers(std::span<const float> dry, size_t time) {
    for (Layer& layer : layers) {
      Vector<Channels>* const ring = layer.ring.data();
      const size_t mask = layer.ring.size() - 1, dilation = layer.dilation;
      for (size_t t = 0; t < dry.size(); ++t) {
        ring[(time + t) & mask] = x[t];
        z[t] = layer.oldest.lazyProduct(ring[(time + t - 2 * dilation) & mask]) +
               layer.middle.lazyProduct(ring[(time + t - dilation) & mask]) + layer.newest.lazyProduct(x[t]) +
               layer.bias + layer.mixin * dry[t];
      }
      for (size_t t = 0; t < dry.size(); ++t) z[t] = z[t].array().tanh();
      for (size_t t = 0; t < dry.size(); ++t) {
        sum[t] += z[t];
        x[t] += layer.residual.lazyProduct(z[t]) + layer.residual_bias;
      }
    }
  }

  Matrix<Channels, Inputs> rechannel;
  std::array<Layer, wavenet_depth> layers;
  Matrix<Outputs, Channels> head;
  std::array<Vector<Channels>, largest_block> x, z, sum;
};

struct WaveNet {
  explicit WaveNet(const float* weights) : wide(weights), narrow(weights), head_bias(weights[0]), scale(weights[1]) {}

  [[gnu::flatten]] void process(std::span<const float> in, std::span<float> out) {
    for (size_t t = 0; t < in.size(); ++t) {
      wide.x[t] = wide.rechannel * in[t];
      wide.sum[t].setZero();
    }
    wide.run_layers(in, time);
    for (size_t t = 0; t < in.size(); ++t) {
      narrow.x[t] = narrow.rechannel.lazyProduct(wide.x[t]);
      narrow.sum[t] = wide.head.lazyProduct(wide.sum[t]);
    }
    narrow.run_layers(in, time);
    for (size_t t = 0; t < in.size(); ++t) out[t] = scale * (narrow.head.dot(narrow.sum[t]) + head_bias);
    time += in.size();
  }

  LayerArray<1, 16, 8> wide;
  LayerArray<16, 8, 1> narrow;
  float head_bias, scale;
  size_t time = 0;
};

struct Lstm {
  static constexpr int size = lstm_hidden;

  explicit Lstm(const float* weights) : from_hidden(weights) {
    weights += from_hidden.size();
    take(weights, from_input), take(weights, bias), take(weights, head);
  }

  [[gnu::flatten]] void process(std::span<const float> in, std::span<float> out) {
    for (size_t t = 0; t < in.size(); ++t) {
      Vector<lstm_gates> gates = bias + from_input * in[t];
      gates.noalias() += from_hidden * hidden;
      // Eigen's tanh is faster than its logistic function.
      gates.head<3 * size>() = 0.5F + 0.5F * (0.5F * gates.head<3 * size>().array()).tanh();
      cell = gates.segment<size>(2 * size).array() * cell.array() +
             gates.head<size>().array() * gates.tail<size>().array().tanh();
      hidden = gates.segment<size>(size).array() * cell.array().tanh();
      out[t] = head.dot(hidden);
    }
  }

  Matrix<lstm_gates, size> from_hidden;
  Vector<lstm_gates> from_input, bias;
  Vector<size> head, hidden = Vector<size>::Zero(), cell = Vector<size>::Zero();
};

template <class Network>
Effect effect_of(std::span<const float> weights) {
  return [network = std::make_shared<Network>(weights.data())](auto in, auto out) { network->process(in, out); };
}

}  // namespace

Effect wavenet(std::span<const float> weights) { return effect_of<WaveNet>(weights); }
Effect lstm(std::span<const float> weights) { return effect_of<Lstm>(weights); }

// The loops below work on copies of their state, which can stay in registers since no output can alias them.

Effect biquads(const Biquads& filters) {
  return [filters, kept = std::array<std::array<float, 2>, Biquads().size()>{}](auto in, auto out) mutable {
    const Biquads cascade = filters;
    auto state = kept;
    for (size_t t = 0; t < in.size(); ++t) {
      float x = in[t];
      for (size_t i = 0; i < cascade.size(); ++i) {
        const auto& [b0, b1, b2, a1, a2] = cascade[i];
        const float y = b0 * x + state[i][0];
        state[i] = {b1 * x + state[i][1] - a1 * y, b2 * x - a2 * y};
        x = y;
      }
      out[t] = x;
    }
    kept = state;
  };
}

Effect short_delay() {
  return [line = std::vector<float>(short_line), kept = std::pair(0, 0.0F)](auto in, auto out) mutable {
    auto [at, low] = kept;
    for (size_t t = 0; t < in.size(); ++t) {
      const float y = line[at < short_lag ? at + short_line - short_lag : at - short_lag];
      low += smoothing * (y - low);
      line[at] = in[t] + feedback * low;
      out[t] = y;
      if (++at == short_line) at = 0;
    }
    kept = {at, low};
  };
}

Effect long_delay() {
  return [line = std::vector<float>(long_line), kept = 0](auto in, auto out) mutable {
    int at = kept;
    for (size_t t = 0; t < in.size(); ++t) {
      const float y = line[at];
      line[at] = in[t] + feedback * y;
      out[t] = y;
      if (++at == long_line) at = 0;
    }
    kept = at;
  };
}

Effect long_delay_by_blocks() {
  return [line = std::vector<float>(long_line), at = size_t{0}](auto in, auto out) mutable {
    while (!in.empty()) {
      const size_t count = std::min(in.size(), long_line - at);
      float* const run = &line[at];
      for (size_t t = 0; t < count; ++t) {
        const float y = run[t];
        run[t] = in[t] + feedback * y;
        out[t] = y;
      }
      at = (at + count) % long_line;
      in = in.subspan(count), out = out.subspan(count);
    }
  };
}

}  // namespace audio::by_hand
