#include "engine/labels.h"

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>

#include "ir/signature.h"

namespace clew::engine {
namespace {

/// Makes the maps of one ZipMap. Their keys are sorted, and of two equal classes the last counts, as on ONNX Runtime.
class Zipper {
 public:
  explicit Zipper(const Array& classes) : type_(Type::map(classes.dtype(), Type::tensor(DType::float32, {}))) {
    classes.dtype() == DType::string ? sort<std::string>(classes) : sort<int64_t>(classes);
  }

  Datum operator()(const Array& scores) const {
    const auto width = static_cast<size_t>(scores.shape().back());
    std::vector<Datum> maps;
    maps.reserve(scores.size() / width);
    for (std::span<const float> row = scores.as<float>(); !row.empty(); row = row.subspan(width)) {
      Array values = Array::allocate(DType::float32, keys_.shape());
      std::ranges::transform(columns_, static_cast<float*>(values.mutable_data()), [&](size_t i) { return row[i]; });
      maps.push_back(Datum::map(keys_, std::move(values)));
    }
    return Datum::sequence(type_, std::move(maps));
  }

 private:
  template <class Key>
  void sort(const Array& classes) {
    std::map<Key, size_t> sorted;
    for (size_t column = 0; const Key& key : classes.as<Key>()) sorted[key] = column++;
    std::vector<Key> keys;
    for (const auto& [key, column] : sorted) keys.push_back(key), columns_.push_back(column);
    keys_ = Array::copy_of(classes.dtype(), std::array{std::ssize(keys)}, keys.data());
  }

  Type type_;
  Array keys_;
  std::vector<size_t> columns_;
};

class LabelledRunnable final : public ir::Runnable {
 public:
  LabelledRunnable(std::shared_ptr<const ir::Runnable> code, Labels labels)
      : code_(std::move(code)), labels_(std::move(labels)) {}

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) const override {
    labels_.run(inputs, outputs, [&](std::span<const Datum> numbers) { code_->run(numbers, outputs); });
  }
  void run_for(ir::Lender& lender, std::span<const Datum> inputs, std::span<Datum> outputs) const override {
    labels_.run(inputs, outputs, [&](std::span<const Datum> numbers) { code_->run_for(lender, numbers, outputs); });
  }
  std::string explain() const override { return code_->explain(); }
  int fallback_nodes() const override { return code_->fallback_nodes(); }
  std::unique_ptr<ir::Session> prepare(const ir::Preparation& preparation) const override {
    labels_.check_has_no_strings();
    return code_->prepare(preparation);
  }

 private:
  std::shared_ptr<const ir::Runnable> code_;
  Labels labels_;
};

class LabelledSession final : public ir::Session {
 public:
  LabelledSession(std::unique_ptr<ir::Session> session, Labels labels)
      : session_(std::move(session)), labels_(std::move(labels)) {}

  void run(std::span<const Datum> inputs, std::span<Datum> outputs) override {
    labels_.run(inputs, outputs, [&](std::span<const Datum> numbers) { session_->run(numbers, outputs); });
  }
  Datum kept(size_t state) const override { return session_->kept(state); }
  std::unique_ptr<ir::Session> another() const override { return with_labels(session_->another(), labels_); }
  std::string explain() const override { return session_->explain(); }
  std::unique_ptr<ir::Session> prepare(const ir::Preparation& preparation) const override {
    labels_.check_has_no_strings();
    return with_labels(session_->prepare(preparation), labels_);
  }
  bool keep(std::span<const Datum> state) override { return session_->keep(state); }
  size_t process(std::span<const detail::HostSpan> spans) override { return session_->process(spans); }
  Sizes output_shape(size_t output) const override { return session_->output_shape(output); }

 private:
  std::unique_ptr<ir::Session> session_;
  Labels labels_;
};

}  // namespace

struct Labels::Lookup {
  boost::unordered_flat_map<std::string, int64_t> numbers;
  std::vector<Zipper> zippers;
};

/// The strings of one call that the model does not know. Their numbers go from -1 down.
struct Labels::Strangers {
  boost::unordered_flat_map<std::string_view, int64_t> numbers;
  std::vector<std::string_view> words;

  int64_t number_of(std::string_view word) {
    const auto [entry, is_new] = numbers.emplace(word, ~std::ssize(words));
    if (is_new) words.push_back(word);
    return entry->second;
  }
};

Labels::Labels(ir::Model& model, size_t states)
    : maps_(passes::bypass_zip_maps(*model.graph, states)), strings_(passes::number_strings(*model.graph, states)) {
  if (empty()) return;
  Lookup lookup;
  for (const std::string& word : strings_.words) lookup.numbers.emplace(word, lookup.numbers.size());
  for (const passes::ZipMap& map : maps_) lookup.zippers.emplace_back(map.classes);
  lookup_ = std::make_shared<const Lookup>(std::move(lookup));
}

void Labels::check_has_no_strings() const {
  if (!strings_.inputs.empty() || !strings_.outputs.empty())
    throw Error("a model that takes or gives strings cannot be prepared, as strings allocate; a library numbers them");
}

std::vector<Datum> Labels::numbered(std::span<const Datum> inputs, Strangers& strangers) const {
  std::vector<Datum> all(inputs.begin(), inputs.end());
  for (const auto& [position, declared] : strings_.inputs) {
    if (position >= inputs.size() || !inputs[position]) continue;
    ir::check_input(declared.name, declared.type, inputs[position]);
    const Array& words = inputs[position].array();
    Array numbers = Array::allocate(DType::int64, words.shape());
    std::ranges::transform(words.as<std::string>(), static_cast<int64_t*>(numbers.mutable_data()),
                           [&](const std::string& word) {
                             const auto found = lookup_->numbers.find(word);
                             return found == lookup_->numbers.end() ? strangers.number_of(word) : found->second;
                           });
    all[position] = std::move(numbers);
  }
  return all;
}

std::vector<Datum> Labels::numbered(std::span<const Datum> inputs) const {
  Strangers strangers;
  return numbered(inputs, strangers);
}

void Labels::run(std::span<const Datum> inputs, std::span<Datum> outputs,
                 const std::function<void(std::span<const Datum>)>& run_on_numbers) const {
  for (const auto& [position, declared] : strings_.inputs) {
    if (position < inputs.size() && !inputs[position] && !declared.default_value)
      ir::check_input(declared.name, declared.type, {});
  }
  Strangers strangers;
  strings_.inputs.empty() ? run_on_numbers(inputs) : run_on_numbers(numbered(inputs, strangers));
  for (const size_t output : strings_.outputs) {
    const Array& numbers = outputs[output].array();
    Array words = Array::allocate(DType::string, numbers.shape());
    auto* next = static_cast<std::string*>(words.mutable_data());
    for (const int64_t number : numbers.as<int64_t>())
      *next++ = number < 0 ? strangers.words[~number] : std::string_view(strings_.words[number]);
    outputs[output] = std::move(words);
  }
  for (size_t i = 0; i < maps_.size(); ++i) {
    Datum& output = outputs[maps_[i].output];
    passes::check_scores(maps_[i], output.array().shape());
    output = lookup_->zippers[i](output.array());
  }
}

std::shared_ptr<const ir::Runnable> with_labels(std::shared_ptr<const ir::Runnable> code, Labels labels) {
  return labels.empty() ? code : std::make_shared<LabelledRunnable>(std::move(code), std::move(labels));
}

std::unique_ptr<ir::Session> with_labels(std::unique_ptr<ir::Session> session, Labels labels) {
  return labels.empty() ? std::move(session) : std::make_unique<LabelledSession>(std::move(session), std::move(labels));
}

}  // namespace clew::engine
