// What is done with a decoder: one step at a time, a whole reply in one model, or scoring a text.
#pragma once

#include <clew/stream.h>

#include "llama.h"
#include "tokenizer.h"

namespace chat {

/// Takes more tokens and a temperature, which is 0 for the likeliest token, and gives the next token as a list of one.
using Stepper = TypedStream<Tensor<int64_t>(Tensor<int64_t>, Tensor<float>)>;

Stepper stepper(const Llama& llama, const CompileOptions& options);

/// The whole generation loop. It takes `prompt`, `max_tokens`, `temperature` and `end_token`, and gives `tokens`.
Model generator(const Llama& llama, int64_t end_token);

/// Of each token but the first, given all those before it.
double perplexity(const Llama& llama, const Tokens& text, const CompileOptions& options);

}  // namespace chat
