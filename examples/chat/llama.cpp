#include "llama.h"

namespace chat {

Linear::Linear(const Tensor<bfloat16>& matrix, const Format& format) : weights_(matrix) {
  if (format) weights_ = quant::BlockWeights::transposed(op::Cast<float>(matrix), *format);
}

Tensor<float> Linear::operator()(const Tensor<float>& x) const {
  if (const auto* blocks = std::get_if<quant::BlockWeights>(&weights_)) return matmul(x, *blocks);
  return op::MatMul(x, op::Transpose(op::Cast<float>(std::get<Tensor<bfloat16>>(weights_))));
}

Tensor<float> Linear::rows(const Tensor<int64_t>& positions) const {
  if (const auto* blocks = std::get_if<quant::BlockWeights>(&weights_)) return blocks->columns(positions);
  return op::Cast<float>(std::get<Tensor<bfloat16>>(weights_)[positions]);
}

/// The members' paths are the names in the file.
struct Llama::Checkpoint {
  struct Module {
    Tensor<bfloat16> weight;
  };
  struct Attention {
    Module q_proj, k_proj, v_proj, o_proj;
  };
  struct Mlp {
    Module gate_proj, up_proj, down_proj;
  };
  struct Block {
    Module input_layernorm, post_attention_layernorm;
    Attention self_attn;
    Mlp mlp;
  };

  Module embed_tokens, norm;
  std::vector<Block> layers;
};

Llama::Llama(const std::string& path, const Config& config, const Format& format)
    : Llama(load_weights<Checkpoint>(path, {}, {.prefix = "model"}), config, format) {}

Llama::Llama(const Checkpoint& checkpoint, const Config& config, const Format& format)
    : config_(config),
      head_size_(checkpoint.norm.weight.size() / config.num_attention_heads),
      embedding_(checkpoint.embed_tokens.weight, format),
      norm_(op::Cast<float>(checkpoint.norm.weight)) {
  for (const auto& [attention_norm, mlp_norm, attention, mlp] : checkpoint.layers) {
    const auto& [query, key, value, output] = attention;
    layers_.push_back({op::Cast<float>(attention_norm.weight),
                       {op::Concat({query.weight, key.weight}, {.axis = 0}), format},
                       {value.weight, format},
                       {output.weight, format},
                       op::Cast<float>(mlp_norm.weight),
                       {op::Concat({mlp.gate_proj.weight, mlp.up_proj.weight}, {.axis = 0}), format},
                       {mlp.down_proj.weight, format}});
  }
  const Tensor<float> channels = op::Cast<float>(op::Range<int64_t>(0, head_size_, 2));
  const Tensor<float> frequencies = 1 / op::Pow(Tensor<float>(config.rope_theta), channels / head_size_);
  const Tensor<float> angles = op::Range<int64_t>(0, config.max_position_embeddings, 1)[{all, new_axis}] * frequencies;
  cosines_ = op::Cos(angles);
  sines_ = op::Sin(angles);
}

Tensor<float> Llama::normalise(const Tensor<float>& x, const Tensor<float>& scale) const {
  // RMSNormalization would need opset 23, at which ONNX Runtime 1.24 has no random operators to sample with.
  return x / op::Sqrt(op::ReduceMean(op::Pow(x, Tensor<float>(2)), {-1}) + config_.rms_norm_eps) * scale;
}

ScanReturn<Cache, Tensor<float>> Llama::operator()(const Cache& cache, const Tensor<int64_t>& tokens) const {
  const Tensor<int32_t> total = op::Cast<int32_t>(cache[0].keys.dim(2) + tokens.dim(0));
  const Tensor<int32_t> last = (total - 1)[new_axis];
  Tensor<float> x = embedding_.rows(tokens)[new_axis];
  Cache longer;
  for (const Layer& layer : layers_) {
    const auto& [keys, values] = cache[longer.size()];
    const Tensor<float> normal = normalise(x, layer.attention_norm);
    const auto attention = op::ms::GroupQueryAttention(
        op::Concat({layer.query_key(normal), layer.value(normal)}, {.axis = -1}), none, none, keys, values, last, total,
        cosines_, sines_,
        {.do_rotary = 1, .kv_num_heads = config_.num_key_value_heads, .num_heads = config_.num_attention_heads});
    longer.push_back({attention.present_key, attention.present_value});
    x = x + layer.output(attention.output);

    const auto halves = op::Split(layer.gate_up(normalise(x, layer.mlp_norm)), {.axis = -1, .num_outputs = 2});
    x = x + layer.down(halves[0] * op::Sigmoid(halves[0]) * halves[1]);
  }
  return {longer, x[0]};
}

Cache Llama::empty_cache() const {
  const auto nothing = Tensor<float>::zeros({1, config_.num_key_value_heads, 0, head_size_});
  return Cache(layers_.size(), {nothing, nothing});
}

Cache Llama::any_cache() const {
  const Input<float> past{"", {1, config_.num_key_value_heads, "past", head_size_}};
  return Cache(layers_.size(), {past, past});
}

}  // namespace chat
