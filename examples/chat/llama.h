// A decoder of the Llama family, such as SmolLM2, whose embedding is also its last projection.
#pragma once

#include <clew/clew.h>

#include <optional>
#include <variant>

namespace chat {

using namespace clew;

/// The sizes that the weights do not show, named as in `config.json`.
struct Config {
  int64_t num_attention_heads, num_key_value_heads, max_position_embeddings;
  float rms_norm_eps, rope_theta;
};

/// Empty for the weights as they are published.
using Format = std::optional<quant::BlockFormat>;

/// A matrix of [outputs, inputs].
class Linear {
 public:
  Linear(const Tensor<bfloat16>& matrix, const Format& format);

  Tensor<float> operator()(const Tensor<float>& x) const;
  Tensor<float> rows(const Tensor<int64_t>& positions) const;

 private:
  std::variant<Tensor<bfloat16>, quant::BlockWeights> weights_;
};

/// Of one layer: [1, heads, tokens so far, head size].
struct KeysAndValues {
  Tensor<float> keys, values;
};
using Cache = std::vector<KeysAndValues>;

class Llama {
 public:
  /// From a safetensors file.
  Llama(const std::string& path, const Config& config, const Format& format);

  /// Reads tokens that follow those in the cache. Gives the longer cache, and [tokens, width] of features.
  ScanReturn<Cache, Tensor<float>> operator()(const Cache& cache, const Tensor<int64_t>& tokens) const;
  /// From features to a score for each token that may come next.
  Tensor<float> logits(const Tensor<float>& features) const { return embedding_(normalise(features, norm_)); }

  Cache empty_cache() const;
  /// Describes a cache of any length to `trace`.
  Cache any_cache() const;

 private:
  struct Checkpoint;
  struct Layer {
    Tensor<float> attention_norm;
    /// Projections of one input are joined, so that each is one product. That of the values stays apart, as its
    /// weights round better by factors of their own.
    Linear query_key, value, output;
    Tensor<float> mlp_norm;
    Linear gate_up, down;
  };

  Llama(const Checkpoint& checkpoint, const Config& config, const Format& format);
  Tensor<float> normalise(const Tensor<float>& x, const Tensor<float>& scale) const;

  Config config_;
  int64_t head_size_;
  Linear embedding_;
  std::vector<Layer> layers_;
  Tensor<float> norm_, cosines_, sines_;
};

}  // namespace chat
