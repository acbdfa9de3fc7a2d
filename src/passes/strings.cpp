#include "passes/strings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_map>

#include "ops/registry.h"
#include "ops/schema.h"

namespace clew::passes {
namespace {

using Words = std::vector<std::string>;
using Integers = std::vector<int64_t>;

bool is_string(const ir::Value* value) {
  return value && value->type.is_tensor() && value->type.dtype() == DType::string;
}

bool is_ml(const ir::Node& node, std::string_view op) { return node.domain == ops::ml_domain && node.op == op; }

bool is_any(const ir::Node& node, std::initializer_list<std::string_view> operators) {
  return node.domain.empty() && std::ranges::count(operators, node.op) > 0;
}

/// An attribute that lists what a node's first input may hold or what its first output does, and its twin for numbers.
struct List {
  std::string_view op;
  bool is_of_input;
  std::string_view strings, numbers;
};
constexpr std::array<List, 10> kLists{{
    {"CategoryMapper", true, "cats_strings", "keys_int64s"},
    {"CategoryMapper", false, "cats_strings", "values_int64s"},
    {"LabelEncoder", true, "keys_strings", "keys_int64s"},
    {"LabelEncoder", true, "keys_tensor", "keys_int64s"},
    {"LabelEncoder", false, "values_strings", "values_int64s"},
    {"LabelEncoder", false, "values_tensor", "values_int64s"},
    {"LinearClassifier", false, "classlabels_strings", "classlabels_ints"},
    {"OneHotEncoder", true, "cats_strings", "cats_int64s"},
    {"SVMClassifier", false, "classlabels_strings", "classlabels_ints"},
    {"TreeEnsembleClassifier", false, "classlabels_strings", "classlabels_int64s"},
}};

/// Empty unless the attribute is a list or a tensor of strings.
std::span<const std::string> words_in(const ir::Node& node, std::string_view name) {
  if (const auto* list = std::get_if<Words>(node.attribute(name))) return *list;
  const auto* array = std::get_if<Array>(node.attribute(name));
  return array && array->dtype() == DType::string ? array->as<std::string>() : std::span<const std::string>();
}

/// Null unless that side of the node is strings, and it lists them.
const List* list_of(const ir::Node& node, bool is_of_input) {
  if (!is_string(is_of_input ? node.input(0) : node.output(0))) return nullptr;
  const auto* found = std::ranges::find_if(kLists, [&](const List& list) {
    return is_ml(node, list.op) && list.is_of_input == is_of_input && !words_in(node, list.strings).empty();
  });
  return found == kLists.end() ? nullptr : found;
}

bool spells_integers(const ir::Node& node) {
  const DType from = node.is("Cast") && node.input(0) ? node.input(0)->type.dtype() : DType::undefined;
  return from == DType::int32 || from == DType::int64;
}

/// Whether the node does to numbers what it does to the strings that they stand for, or can be made to.
bool takes_numbers(const ir::Node& node) {
  if (node.version != 0) return false;
  if (is_any(node, {"Equal", "Shape", "Size"}) || spells_integers(node)) return true;
  if (node.is("Cast")) return is_string(node.input(0)) && is_string(node.output(0));
  if (is_ml(node, "ArrayFeatureExtractor") ||
      is_any(node, {"Compress", "Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity",
                    "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze", "Where"})) {
    return std::ranges::all_of(node.outputs, is_string) && is_string(node.input(node.is("Where") ? 1 : 0));
  }
  const bool reads = list_of(node, true) != nullptr, gives = list_of(node, false) != nullptr;
  return (reads || gives) && reads == is_string(node.input(0)) && gives == is_string(node.output(0)) &&
         node.output(0) && node.output(0)->type;
}

std::vector<ir::Value*> strings_at(const ir::Node& node) {
  std::vector<ir::Value*> values = ir::captures(node);
  for (const auto* side : {&node.inputs, &node.outputs}) values.insert(values.end(), side->begin(), side->end());
  std::erase_if(values, [](const ir::Value* value) { return !is_string(value); });
  return values;
}

/// The tensors of strings that meet at nodes. They become numbers all together, or not at all.
class Families {
 public:
  enum Trait : uint8_t {
    has_categories = 1,
    needs_characters = 2,
    loses_unknown_strings = 4,
    needs_unknown_strings = 8
  };

  Families(const ir::Graph& graph, size_t states) {
    for (const auto& node : graph.nodes) {
      const std::vector<ir::Value*> values = strings_at(*node);
      if (values.empty()) continue;
      for (const ir::Value* value : values) join(values[0], value);
      note(values[0],
           (node->domain == ops::ml_domain ? has_categories : 0) | (takes_numbers(*node) ? 0 : needs_characters) |
               (spells_integers(*node) ? loses_unknown_strings : 0) | (node->is("Equal") ? needs_unknown_strings : 0));
    }
    for (const ir::Value* output : graph.outputs) note(output, needs_unknown_strings);
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const ir::Value* state : std::span(*ports).last(states)) note(state, needs_characters);
    }
  }

  bool is_numbered(const ir::Value* value) {
    if (!members_.contains(value)) return false;
    const int traits = members_[head_of(value)].traits, conflict = loses_unknown_strings | needs_unknown_strings;
    return (traits & (has_categories | needs_characters)) == has_categories && (traits & conflict) != conflict;
  }

 private:
  struct Member {
    const ir::Value* above = nullptr;
    int traits = 0;
  };

  const ir::Value* head_of(const ir::Value* value) {
    const ir::Value* head = value;
    while (members_[head].above) head = members_[head].above;
    while (value != head) value = std::exchange(members_[value].above, head);
    return head;
  }
  void note(const ir::Value* value, int traits) {
    if (is_string(value)) members_[head_of(value)].traits |= traits;
  }
  void join(const ir::Value* a, const ir::Value* b) {
    const ir::Value *head = head_of(a), *other = head_of(b);
    if (head == other) return;
    note(head, members_[other].traits);
    members_[other].above = head;
  }

  std::unordered_map<const ir::Value*, Member> members_;
};

class Numbering {
 public:
  explicit Numbering(Words& words) : words_(words) {}

  void convert(ir::Value& value) {
    if (!is_string(&value)) return;
    const std::span<const Dim> dims = value.type.dims();
    value.type =
        value.type.has_rank() ? Type::tensor(DType::int64, {dims.begin(), dims.end()}) : Type::tensor(DType::int64);
    for (Array* array : {&value.constant, &value.default_value}) {
      if (*array) *array = Array::from_integers(DType::int64, array->shape(), numbers_of(array->as<std::string>()));
    }
  }

  /// Its values must still be strings.
  void convert(ir::Node& node) {
    if (node.is("Cast")) node.set("to", static_cast<int64_t>(DType::int64));
    const List *input = list_of(node, true), *output = list_of(node, false);
    if (output && (node.op == "LabelEncoder" || node.op == "CategoryMapper")) {
      const Words named{ops::attribute<std::string>(node, "default_string", std::nullopt)};
      const std::span<const std::string> given = words_in(node, "default_tensor");
      node.set("default_int64", numbers_of(given.empty() ? named : given)[0]);
      remove(node, "default_tensor");
    }
    for (const List* list : {input, output}) {
      if (!list) continue;
      node.set(std::string(list->numbers), numbers_of(words_in(node, list->strings)));
      remove(node, list->strings);
    }
    if (!is_ml(node, "CategoryMapper")) return;
    node.op = "LabelEncoder";
    node.set(input ? "values_int64s" : "keys_int64s", node.get<Integers>("cats_int64s"));
    remove(node, "cats_int64s");
  }

  /// For a Cast of integers to strings, once all the words are known.
  void look_up_spellings(ir::Node& node) const {
    Integers keys, values;
    for (size_t i = 0; i < words_.size(); ++i) {
      int64_t key = 0;
      std::from_chars(words_[i].data(), words_[i].data() + words_[i].size(), key);
      if (std::to_string(key) == words_[i]) keys.push_back(key), values.push_back(static_cast<int64_t>(i));
    }
    if (keys.empty()) keys = {0}, values = {-1};
    node.domain = ops::ml_domain, node.op = "LabelEncoder";
    node.attributes = {{"keys_int64s", keys}, {"values_int64s", values}, {"default_int64", int64_t{-1}}};
  }

 private:
  static void remove(ir::Node& node, std::string_view name) {
    std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  }

  Integers numbers_of(std::span<const std::string> words) {
    Integers numbers;
    for (const std::string& word : words) {
      const auto [entry, is_new] = numbers_.emplace(word, words_.size());
      if (is_new) words_.push_back(word);
      numbers.push_back(entry->second);
    }
    return numbers;
  }

  Words& words_;
  std::unordered_map<std::string, int64_t> numbers_;
};

}  // namespace

NumberedStrings number_strings(ir::Graph& graph, size_t states) {
  if (std::ranges::none_of(graph.nodes, [](const auto& node) { return node->domain == ops::ml_domain; })) return {};
  Families families(graph, states);
  NumberedStrings result;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (families.is_numbered(graph.inputs[i])) result.inputs.push_back({i, *graph.inputs[i]});
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (families.is_numbered(graph.outputs[i])) result.outputs.push_back(i);
  }
  Numbering numbering(result.words);
  std::vector<ir::Value*> values;
  std::vector<ir::Node*> spellers;
  for (const auto& node : graph.nodes) {
    const std::vector<ir::Value*> own = strings_at(*node);
    if (own.empty() || !families.is_numbered(own[0])) continue;
    values.insert(values.end(), own.begin(), own.end());
    if (spells_integers(*node)) spellers.push_back(node.get());
    numbering.convert(*node);
  }
  for (ir::Value* value : values) numbering.convert(*value);
  for (ir::Node* node : spellers) numbering.look_up_spellings(*node);
  return result;
}

}  // namespace clew::passes
