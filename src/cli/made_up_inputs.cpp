#include "made_up_inputs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <set>

#include "ir/printer.h"
#include "made_up_sizes.h"
#include "roles.h"
#include "types/fail.h"

namespace clew::cli {
namespace {

using Ints = std::vector<int64_t>;

/// The rows of the smallest table that the input indexes; 0 if there is none.
int64_t rows_indexed_by(const ir::Value& input) {
  std::set<int64_t> rows;
  for (const auto& [node, position] :
       readers_of(input, {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice"})) {
    const bool is_lookup = node->op.starts_with("Gather") && position == 1 && node->get<int64_t>("axis") == 0;
    const bool is_fused_lookup = node->op.ends_with("EmbedLayerNormalization") && position == 0;
    const ir::Value* table = is_lookup ? node->input(0) : is_fused_lookup ? node->input(2) : nullptr;
    if (table && !table->type.dims().empty() && table->type.dims()[0].is_fixed())
      rows.insert(table->type.dims()[0].size);
  }
  return rows.empty() ? 0 : *rows.begin();
}

/// The strings that the input's encoders know.
std::vector<std::string> words_for(const ir::Value& input) {
  for (const Reader& reader : readers_of(input, {"Identity", "Reshape", "Gather", "Concat"})) {
    for (const char* attribute : {"cats_strings", "keys_strings"}) {
      if (auto words = reader.node->get<std::vector<std::string>>(attribute); !words.empty()) return words;
    }
  }
  return {"word"};
}

class Maker {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): runs must repeat
  explicit Maker(MadeUpSizes sizes) : sizes_(std::move(sizes)) {}

  Datum make(const ir::Value& input) {
    if (input.type.kind() == Type::Kind::optional) return Datum::optional(input.type.element());
    const DType type = input.type.dtype();
    const bool is_plain = type == DType::string || type == DType::boolean || (is_integer(type) && bits_of(type) >= 8) ||
                          (is_real(type) && bits_of(type) >= 16);
    if (!input.type.has_rank() || !is_plain)
      fail("cannot make up the input {:?}, which is {}; give it as NAME=FILE", input.name, input.type.str());

    const Ints shape = sizes_.shape_of(input);
    Array array = Array::allocate(type, shape);
    if (type == DType::string) {
      const std::vector<std::string> words = words_for(input);
      std::generate_n(static_cast<std::string*>(array.mutable_data()), array.size(),
                      [&] { return words[random_() % words.size()]; });
      return array;
    }
    const Rule rule = is_real(type) ? reals_for(input, shape) : integers_for(input, shape);
    std::vector<double> values(array.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = rule(static_cast<int64_t>(i));
    return Array::from_reals(type, shape, values);
  }

 private:
  /// Gives the element at a row-major position.
  using Rule = std::function<double(int64_t)>;

  static Rule always(int64_t value) {
    return [value](int64_t /*position*/) { return static_cast<double>(value); };
  }
  Rule below(int64_t limit) {
    return [this, limit](int64_t /*position*/) { return static_cast<double>(random_() % limit); };
  }

  Rule reals_for(const ir::Value& input, const Ints& shape) {
    // A mask of four axes is added to the scores of attention, and others multiply.
    if (mentions(input.name, "mask")) return always(shape.size() == 4 && mentions(input.name, "att") ? 0 : 1);
    const auto needs_positive = [](const Reader& reader) { return mentions(reader.node->op, "log sqrt pow"); };
    const bool is_positive = std::ranges::any_of(readers_of(input, {"Identity", "Cast", "Mul", "Div"}), needs_positive);
    // None is 0, which a model may divide by.
    return [this, low = is_positive ? 0.0 : -0.5](int64_t /*position*/) {
      return low + (static_cast<double>(random_() % 1024) + 0.5) / 1024;
    };
  }

  Rule integers_for(const ir::Value& input, const Ints& shape) {
    const std::string& name = input.name;
    if (input.type.dtype() == DType::boolean || mentions(name, "mask")) return always(1);
    if (mentions(name, "type segment")) return always(0);
    if (mentions(name, "position") && !shape.empty())
      return
          [first = sizes_.past(), count = shape.back()](int64_t at) { return static_cast<double>(first + at % count); };
    if (const int64_t rows = rows_indexed_by(input)) return below(rows);
    if (name == "sr" || mentions(name, "sample_rate sampling_rate")) return always(16000);
    if (mentions(name, "len") && shape.size() <= 1)
      return always(mentions(name, "past") ? sizes_.past() : sizes_.past() + sizes_.length());
    // Bytes are pixels or codes. For any other integer, 1 is valid most often: as an index, a count or a divisor.
    return bits_of(input.type.dtype()) == 8 ? below(128) : always(1);
  }

  MadeUpSizes sizes_;
  std::mt19937_64 random_;
};

}  // namespace

std::vector<Datum> make_up_inputs(const ir::Graph& graph, const std::vector<Datum>& given, const NamedSizes& pins,
                                  const std::function<void(std::span<const Datum>)>& run) {
  std::string first_fault;
  std::set<std::string> tried;
  for (size_t attempt = 0; attempt < MadeUpSizes::kAttempts; ++attempt) {
    Maker maker(MadeUpSizes(graph, given, pins, attempt));
    std::vector<Datum> inputs = given;
    std::string types;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] || graph.inputs[i]->default_value) continue;
      inputs[i] = maker.make(*graph.inputs[i]);
      types += inputs[i].type().str();
    }
    if (!tried.insert(types).second) continue;
    try {
      run(inputs);
      return inputs;
    } catch (const Error& error) {
      if (types.empty()) throw;
      if (attempt == 0) first_fault = fmt::format("({}): {}", describe_call(graph, inputs), error.what());
    }
  }
  fail("the model does not run on made-up inputs {}. Give inputs as NAME=FILE, or sizes as --pin SIZE=N", first_fault);
}

std::string describe_call(const ir::Graph& graph, std::span<const Datum> inputs) {
  constexpr size_t most = 5;
  std::vector<std::string> parts;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) parts.push_back(ir::plain(graph.inputs[i]->name) + ' ' + inputs[i].type().str());
  }
  const size_t shown = std::min(parts.size(), most);
  return fmt::format("{}{}", fmt::join(std::span(parts).first(shown), ", "),
                     shown < parts.size() ? fmt::format(" and {} more", parts.size() - shown) : "");
}

}  // namespace clew::cli
