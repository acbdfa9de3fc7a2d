#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "minilm.h"
#include "support/arguments.h"
#include "support/benchmark.h"
#include "support/text.h"
#include "word_piece.h"

namespace embed {
namespace {

using Embedder = TypedModel<Tensor<float>(Batch)>;

struct Settings {
  std::string sentences = EXAMPLE_DIR "/sentences.txt", folder = MODEL_DIR, save, compare;
  int64_t threads = 0;
  bool ids = false;
};

template <class Function>
Embedder trace_for_any_batch(const Function& function) {
  return trace(function,
               Batch{Input<int64_t>{"", {"sentences", "length"}}, Input<int64_t>{"", {"sentences", "length"}}});
}

Batch padded(const std::vector<std::vector<int64_t>>& sentences) {
  const size_t length = std::ranges::max(sentences, {}, &std::vector<int64_t>::size).size();
  std::vector<int64_t> ids, mask;
  for (const std::vector<int64_t>& tokens : sentences) {
    for (size_t i = 0; i < length; ++i) {
      ids.push_back(i < tokens.size() ? tokens[i] : 0);
      mask.push_back(i < tokens.size());
    }
  }
  const Shape shape{std::ssize(sentences), static_cast<int64_t>(length)};
  return {Tensor<int64_t>::copy_of(shape, ids), Tensor<int64_t>::copy_of(shape, mask)};
}

void print_similarities(const std::vector<std::string>& sentences, const Tensor<float>& embeddings) {
  const Tensor<float> cosines = op::MatMul(embeddings, op::Transpose(embeddings));
  for (int64_t i = 0; i < std::ssize(sentences); ++i) {
    fmt::println("{:5.2f}  {}", fmt::join(cosines[i].to_vector(), " "), sentences[i]);
  }
}

/// Times the model beside a published export of its encoder, in alternating rounds.
void compare(const Embedder& written, const Model& encoder, const Batch& batch, int threads) {
  const Embedder loaded = trace_for_any_batch([&](const Batch& each) {
    const auto& [ids, mask] = each;
    return pool(encoder.call_named({{"input_ids", ids}, {"attention_mask", mask}, {"token_type_ids", ids * 0}}), mask);
  });
  struct Way {
    const char* name;
    Compiled<Tensor<float>(Batch)> run;
    double seconds = HUGE_VAL;
  };
  const CompileOptions native{.threads = threads, .fallback = false};
  std::array ways{Way{"written in C++", compile(written, native)}, Way{"loaded", compile(loaded, native)},
                  Way{"loaded, on ONNX Runtime", compile(loaded, {.backend = Backend::ort, .threads = threads})}};
  for (int round = 0; round < 10; ++round) {
    for (Way& way : ways) way.seconds = std::min(way.seconds, example::best_seconds([&] { way.run(batch); }));
  }
  const Tensor<float> expected = ways.back().run(batch);
  fmt::println("{:<24}{:>12}{:>12}", fmt::format("{} tokens", fmt::join(batch.input_ids.shape(), " by ")), "best call",
               "difference");
  for (const Way& way : ways) {
    const float difference = op::ReduceMax(op::Abs(way.run(batch) - expected)).item();
    fmt::println("{:<24}{:>9.2f} ms{:>12.1e}", way.name, 1000 * way.seconds, difference);
  }
}

void run(const Settings& settings) {
  std::vector<std::string> sentences = example::lines_of(example::read_text(settings.sentences));
  std::erase(sentences, "");
  if (sentences.empty()) throw std::runtime_error(settings.sentences + ": there are no sentences");
  const WordPiece tokenizer(settings.folder + "/vocab.txt");
  std::vector<std::vector<int64_t>> tokens(sentences.size());
  std::ranges::transform(sentences, tokens.begin(),
                         [&](const std::string& sentence) { return tokenizer.encode(sentence, MiniLM::max_length); });
  if (settings.ids) {
    for (const std::vector<int64_t>& each : tokens) fmt::println("{}", fmt::join(each, " "));
    return;
  }

  const Embedder model = trace_for_any_batch(load_weights<MiniLM>(settings.folder + "/model.safetensors"));
  if (!settings.save.empty()) model.save(settings.save);
  const auto threads = static_cast<int>(settings.threads);
  if (settings.compare.empty()) {
    print_similarities(sentences, compile(model, {.threads = threads, .fallback = false})(padded(tokens)));
  } else {
    compare(model, load(settings.compare), padded(tokens), threads);
  }
}

}  // namespace
}  // namespace embed

int main(int argc, char** argv) {
  embed::Settings s;
  return example::run(argc, argv, "Prints how alike sentences are in meaning, by all-MiniLM-L6-v2.",
                      {{"FILE", "A sentence a line", &s.sentences},
                       {"--model", "The folder of model.safetensors and vocab.txt", &s.folder},
                       {"--save", "Save the model as ONNX", &s.save},
                       {"--threads", "0 for one a core", &s.threads},
                       {"--ids", "Only print the numbers of the tokens", &s.ids},
                       {"--compare", "Check and time the model against a published ONNX export", &s.compare}},
                      [&] { embed::run(s); });
}
