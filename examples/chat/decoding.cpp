#include "decoding.h"

#include <cmath>

namespace chat {
namespace {

using Ids = Tensor<int64_t>;

/// Sampling draws from this many of the likeliest tokens.
constexpr int64_t kCandidates = 40;

/// From [1, vocabulary] to [1].
Ids choose(const Tensor<float>& logits, const Tensor<float>& temperature) {
  const auto sample = [&]() -> Ids {
    const auto [scores, tokens] = op::TopK(logits, {kCandidates});
    return tokens[0][op::Multinomial<int64_t>(scores / temperature)[0]];
  };
  return If(temperature > 0, sample, [&]() -> Ids { return op::ArgMax(logits, {.axis = 1, .keepdims = 0}); });
}

ScanReturn<Cache, Ids> step(const Llama& llama, const Cache& cache, const Ids& tokens,
                            const Tensor<float>& temperature) {
  const auto [longer, features] = llama(cache, tokens);
  return {longer, choose(llama.logits(features[{-1, new_axis}]), temperature)};
}

struct Reply {
  Cache cache;
  Ids last, tokens;
};

}  // namespace

Stepper stepper(const Llama& llama, const CompileOptions& options) {
  const auto model = trace(std::bind_front(step, std::cref(llama)), llama.any_cache(),
                           Input<int64_t>{"tokens", {"length"}}, Input<float>{"temperature", {}});
  return stream(model, llama.empty_cache(), options);
}

Model generator(const Llama& llama, int64_t end_token) {
  const auto generate = [&](const Ids& prompt, const Ids& most, const Tensor<float>& temperature, const Ids& end) {
    const auto [cache, first] = step(llama, llama.empty_cache(), prompt, temperature);
    const Reply reply = Loop(most - 1, first != end, Reply{cache, first, first}, [&](const Reply& so_far) {
      const auto [longer, next] = step(llama, so_far.cache, so_far.last.shaped({1}), temperature);
      return LoopReturn{next != end, Reply{longer, next, op::Concat({so_far.tokens, next}, {.axis = 0})}};
    });
    return named("tokens", reply.tokens[slice(0, most)].shaped({"count"}));
  };
  return trace(generate, Input<int64_t>{"prompt", {"length"}}, Input<int64_t>{"max_tokens", {}},
               Input<float>{"temperature", {}, 0}, Input<int64_t>{"end_token", {}, end_token});
}

double perplexity(const Llama& llama, const Tokens& text, const CompileOptions& options) {
  const auto score = [&](const Cache& cache, const Ids& tokens) {
    const auto [longer, features] = llama(cache, tokens[slice(0, -1)]);
    const auto loss = op::SoftmaxCrossEntropyLoss(llama.logits(features), tokens[slice(1)], {.reduction = "sum"});
    return ScanReturn<Cache, Tensor<float>>{longer, loss.output};
  };
  auto scorer =
      stream(trace(score, llama.any_cache(), Input<int64_t>{"tokens", {"length"}}), llama.empty_cache(), options);
  // A piece at a time, as the logits of a whole text would take gigabytes.
  constexpr int64_t piece = 128;
  const Ids tokens = text;
  double total = 0;
  for (int64_t start = 0; start + 1 < std::ssize(text); start += piece)
    total += scorer(tokens[slice(start, start + piece + 1)]).item();
  return std::exp(total / static_cast<double>(text.size() - 1));
}

}  // namespace chat
