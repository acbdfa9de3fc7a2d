#include <fmt/ranges.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "decoding.h"
#include "support/arguments.h"
#include "support/benchmark.h"
#include "support/text.h"

namespace chat {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Config, num_attention_heads, num_key_value_heads, max_position_embeddings,
                                   rms_norm_eps, rope_theta)

namespace {

struct Settings {
  std::string folder = MODEL_DIR, prompt = "What is a compiler?", save, score, time;
  int64_t bits = 0, max_tokens = 256, threads = 0;
  double temperature = 0;
  bool converse = false, ids = false, profile = false;

  Format format() const {
    if (bits == 0) return {};
    return quant::BlockFormat{.bits = static_cast<int>(bits), .round_activations = true};
  }
  CompileOptions options() const {
    return {.threads = static_cast<int>(threads), .fallback = false, .profile = profile};
  }
};

/// The form of a conversation that SmolLM2 was trained on.
class Dialogue {
 public:
  explicit Dialogue(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {
    add_turn("system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face");
  }

  int64_t end() const { return tokenizer_.special("<|im_end|>"); }

  /// What the model has yet to read before it answers the user.
  Tokens ask(const std::string& question) {
    finish_turn();
    add_turn("user\n" + question);
    finish_turn();
    add_turn("assistant\n");
    return std::exchange(unread_, {});
  }
  /// The last token of an answer that was cut short.
  void add(int64_t token) { unread_.push_back(token); }

 private:
  void add_turn(const std::string& text) {
    add(tokenizer_.special("<|im_start|>"));
    tokenizer_.encode(text, unread_);
  }
  void finish_turn() {
    add(end());
    tokenizer_.encode("\n", unread_);
  }

  const Tokenizer& tokenizer_;
  Tokens unread_;
};

void talk(const Llama& llama, const Tokenizer& tokenizer, const Settings& settings) {
  Stepper step = stepper(llama, settings.options());
  const Tensor<float> temperature = settings.temperature;
  Dialogue dialogue(tokenizer);
  std::string question = settings.prompt;
  do {
    const Tokens prompt = dialogue.ask(question);
    if (settings.ids) fmt::println("{}", fmt::join(prompt, " "));
    Tensor<int64_t> tokens = prompt;
    for (int64_t left = settings.max_tokens; left-- > 0;) {
      tokens = step(tokens, temperature);
      const int64_t token = tokens.item();
      if (settings.ids) fmt::print("{} ", token);
      if (token == dialogue.end()) break;
      if (!settings.ids) std::cout << tokenizer.bytes_of(token) << std::flush;
      if (left == 0) dialogue.add(token);
    }
    std::cout << (settings.converse ? "\n> " : "\n") << std::flush;
  } while (settings.converse && std::getline(std::cin, question));
  if (settings.profile) std::cerr << step.explain();
}

/// Of the tokens after the first, which comes with reading the prompt, and of a prompt as long. The end token stops
/// nothing here.
void time_decoding(const Llama& llama, const Tokens& text, const Settings& settings) {
  const Tensor<int64_t> prompt = text, never = -1;
  const Tensor<float> greedy = 0;
  const auto report = [&](const char* what, const auto& generate) {
    generate(2);
    const double seconds =
        example::best_seconds([&] { generate(1 + settings.max_tokens); }) - example::best_seconds([&] { generate(1); });
    fmt::println("{}: {:.1f} tokens a second", what, static_cast<double>(settings.max_tokens) / seconds);
  };
  Stepper step = stepper(llama, settings.options());
  report("stream", [&](int64_t count) {
    step.reset();
    Tensor<int64_t> tokens = prompt;
    while (count-- > 0) tokens = step(tokens, greedy);
  });
  Tokens repeated;
  while (std::ssize(repeated) < settings.max_tokens) repeated.push_back(text[repeated.size() % text.size()]);
  const Tensor<int64_t> long_prompt = repeated;
  const double reading = example::best_seconds([&] { step.reset(), step(long_prompt, greedy); });
  fmt::println("prompt: {:.1f} tokens a second", static_cast<double>(settings.max_tokens) / reading);
  const Executable file = compile(load(settings.time), settings.options());
  report("file", [&](int64_t count) { file(prompt, Tensor<int64_t>(count), greedy, never); });
}

void run(const Settings& settings) {
  const Config config = nlohmann::json::parse(example::read_text(settings.folder + "/config.json"));
  const Tokenizer tokenizer(settings.folder + "/tokenizer.json");
  const Llama llama(settings.folder + "/model.safetensors", config, settings.format());
  if (!settings.save.empty()) {
    generator(llama, Dialogue(tokenizer).end()).save(settings.save);
  } else if (!settings.score.empty()) {
    Tokens text;
    tokenizer.encode(example::read_text(settings.score), text);
    if (text.size() < 2) throw std::runtime_error(settings.score + ": a perplexity needs two tokens or more");
    if (settings.ids) fmt::println("{}", fmt::join(text, " "));
    fmt::println("Perplexity {:.3f} over {} tokens", perplexity(llama, text, settings.options()), text.size());
  } else if (!settings.time.empty()) {
    time_decoding(llama, Dialogue(tokenizer).ask(settings.prompt), settings);
  } else {
    talk(llama, tokenizer, settings);
  }
}

}  // namespace
}  // namespace chat

int main(int argc, char** argv) {
  chat::Settings s;
  return example::run(argc, argv, "Answers a prompt with SmolLM2.",
                      {{"PROMPT", "What to ask", &s.prompt},
                       {"--converse", "Then take further prompts, a line each, from standard input", &s.converse},
                       {"--bits", "Of each weight, from 2 to 8; 0 for the weights as published", &s.bits},
                       {"--temperature", "0 takes the likeliest token each time; more samples", &s.temperature},
                       {"--max-tokens", "Of one answer", &s.max_tokens},
                       {"--threads", "0 for one a core", &s.threads},
                       {"--ids", "Print the numbers of the tokens, of the input too", &s.ids},
                       {"--profile", "Then list the kernels with their times", &s.profile},
                       {"--model", "The folder of config.json, tokenizer.json and model.safetensors", &s.folder},
                       {"--save", "Only save the whole generation loop as ONNX", &s.save},
                       {"--perplexity", "Only score a text file", &s.score},
                       {"--time", "Only time a stream, its prompt, and a file that --save wrote", &s.time}},
                      [&] { chat::run(s); });
}
