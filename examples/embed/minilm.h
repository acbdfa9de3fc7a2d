// all-MiniLM-L6-v2: a BERT encoder whose tokens are averaged. The members' paths name the weights in the published
// file.
#pragma once

#include <clew/clew.h>

namespace embed {

using namespace clew;

/// Sentences of one length, the shorter ones padded. Both are [sentences, length], and the mask is 0 on padding.
struct Batch {
  Tensor<int64_t> input_ids, attention_mask;
};

struct Linear {
  Tensor<float> weight, bias;

  Tensor<float> operator()(const Tensor<float>& x) const { return op::MatMul(x, op::Transpose(weight)) + bias; }
};

struct Norm {
  Tensor<float> weight, bias;

  Tensor<float> operator()(const Tensor<float>& x) const {
    return op::LayerNormalization(x, weight, bias, {.epsilon = 1e-12}).Y;
  }
};

// NOLINTBEGIN(readability-identifier-naming): the file says "LayerNorm".
struct Embeddings {
  struct Table {
    Tensor<float> weight;
  };
  Table word_embeddings, position_embeddings, token_type_embeddings;
  Norm LayerNorm;

  Tensor<float> operator()(const Tensor<int64_t>& ids) const {
    return LayerNorm(word_embeddings.weight[ids] + token_type_embeddings.weight[0] +
                     position_embeddings.weight[slice(0, ids.dim(1))]);
  }
};

struct Residual {
  Linear dense;
  Norm LayerNorm;

  Tensor<float> operator()(const Tensor<float>& x, const Tensor<float>& skipped) const {
    return LayerNorm(dense(x) + skipped);
  }
};
// NOLINTEND(readability-identifier-naming)

struct SelfAttention {
  static constexpr int64_t heads = 12;
  Linear query, key, value;

  Tensor<float> operator()(const Tensor<float>& x, const Tensor<bool>& mask) const {
    return op::Attention(query(x), key(x), value(x), mask, {.kv_num_heads = heads, .q_num_heads = heads}).Y;
  }
};

struct Layer {
  struct {
    SelfAttention self;
    Residual output;
  } attention;
  struct {
    Linear dense;
  } intermediate;
  Residual output;

  Tensor<float> operator()(const Tensor<float>& x, const Tensor<bool>& mask) const {
    const Tensor<float> attended = attention.output(attention.self(x, mask), x);
    return output(op::Gelu(intermediate.dense(attended)), attended);
  }
};

/// From [sentences, length, width] to the direction of each sentence's mean token.
inline Tensor<float> pool(const Tensor<float>& tokens, const Tensor<int64_t>& mask) {
  const Tensor<float> sum = op::ReduceSum(tokens * mask[{ellipsis, new_axis}], {1}, {.keepdims = 0});
  // Attention needs opset 23, at which ONNX Runtime 1.24 has no LpNormalization.
  return named("embeddings", sum / op::ReduceL2(sum, {1}));
}

struct MiniLM {
  /// The tokens of a sentence that the model was trained to read.
  static constexpr size_t max_length = 256;
  Embeddings embeddings;
  struct {
    std::vector<Layer> layer;
  } encoder;

  /// A unit vector for each sentence.
  Tensor<float> operator()(const Batch& batch) const {
    // ONNX Runtime 1.24 needs a row of the mask for each query.
    const Tensor<bool> counts = batch.attention_mask != 0;
    const Tensor<bool> mask =
        op::Expand(counts[{all, new_axis, new_axis, all}], op::Shape(counts[{all, new_axis, all, new_axis}]));
    Tensor<float> x = embeddings(batch.input_ids);
    for (const Layer& layer : encoder.layer) x = layer(x, mask);
    return pool(named("last_hidden_state", x), batch.attention_mask);
  }
};

}  // namespace embed
