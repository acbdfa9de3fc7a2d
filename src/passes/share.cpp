#include "passes/share.h"

#include <algorithm>
#include <bit>
#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <string_view>

#include "ir/walk.h"
#include "ops/traits.h"
#include "types/lattice.h"

namespace clew::passes {
namespace {

using ir::Value;

/// Larger arrays count as equal only if they are one array, so that sharing never reads the weights.
constexpr size_t most_bytes_compared = 4096;

bool is_compared(const Array& array) {
  return array.bytes() <= most_bytes_compared && !array.is_borrowed() && array.dtype() != DType::string;
}

struct ArrayHash {
  size_t operator()(const Array& array) const {
    if (!is_compared(array)) return std::hash<const void*>()(array.identity());
    return std::hash<std::string_view>()({static_cast<const char*>(array.data()), array.bytes()});
  }
};

struct SameArray {
  bool operator()(const Array& a, const Array& b) const {
    return a.identity() == b.identity() || (is_compared(a) && is_compared(b) && a == b);
  }
};

/// Reals count by their bits, so that 0 and -0 differ.
struct AttributeHash {
  size_t operator()(int64_t value) const { return value; }
  size_t operator()(float value) const { return std::bit_cast<uint32_t>(value); }
  size_t operator()(const std::string& value) const { return std::hash<std::string>()(value); }
  size_t operator()(const Array& value) const { return ArrayHash()(value); }
  size_t operator()(Type value) const { return std::hash<Type>()(value); }
  template <class T>
  size_t operator()(const std::vector<T>& values) const {
    size_t seed = 0;
    for (const T& value : values) boost::hash_combine(seed, (*this)(value));
    return seed;
  }
};

class Sharing {
 public:
  void visit(ir::Graph& graph) {
    open_.insert(&graph);
    std::vector<Work> added;
    for (auto& node : graph.nodes) {
      for (Value*& input : node->inputs) rewire(input);
      for (const ir::Region& region : node->regions) visit(*region.graph);
      if (node->is("Identity")) {
        replace(node->outputs[0], node->inputs[0]);
        node.reset();
      } else if (ops::is_pure(*node)) {
        const auto [earlier, is_new] = done_.insert({node.get(), hash(*node), this});
        if (is_new) {
          added.push_back(*earlier);
          continue;
        }
        for (size_t i = 0; i < node->outputs.size(); ++i) replace(node->outputs[i], earlier->node->outputs[i]);
        node.reset();
      }
    }
    std::erase(graph.nodes, nullptr);
    for (Value*& output : graph.outputs) rewire(output);
    open_.erase(&graph);
    // What a region computed is not there for the nodes after it.
    if (open_.empty()) return;
    for (const Work& work : added) done_.erase(work);
  }

 private:
  struct Work {
    const ir::Node* node;
    size_t hash;
    Sharing* sharing;

    friend size_t hash_value(const Work& work) { return work.hash; }
    bool operator==(const Work& other) const {
      return node == other.node || (hash == other.hash && sharing->same(*node, *other.node));
    }
  };

  /// Equal for one value, and for constants that are equal.
  const Value* identity(Value* value) {
    return value && value->constant ? first_equal_.try_emplace(value->constant, value).first->second : value;
  }

  size_t hash(const ir::Node& node) {
    size_t seed = std::hash<std::string>()(node.op);
    for (Value* input : node.inputs) boost::hash_combine(seed, identity(input));
    // A sum, since attributes come in any order.
    for (const Attribute& attribute : node.attributes) seed += std::visit(AttributeHash(), attribute.value);
    return seed;
  }

  bool same(const ir::Node& a, const ir::Node& b) {
    return a.op == b.op && a.domain == b.domain && a.version == b.version &&
           std::ranges::equal(a.inputs, b.inputs, [&](Value* x, Value* y) { return identity(x) == identity(y); }) &&
           std::ranges::equal(a.outputs, b.outputs, [](const Value* x, const Value* y) { return !x == !y; }) &&
           std::ranges::is_permutation(a.attributes, b.attributes);
  }

  void replace(const Value* value, Value* by) {
    if (!value) return;
    replacements_[value] = by;
    if (by->producer && by->owner == value->owner) by->type = refined(by->type, value->type);
  }

  void rewire(Value*& use) {
    if (!use) return;
    use = ir::resolve(replacements_, use);
    // A named weight stays itself, since a user may look for it or replace it.
    if (!use->constant || !use->name.empty()) return;
    Value*& visible = unnamed_.try_emplace(use->constant, use).first->second;
    if (!open_.contains(visible->owner)) visible = use;
    use = visible;
  }

  ir::ValueMap replacements_;
  boost::unordered_flat_set<Work> done_;
  boost::unordered_flat_set<const ir::Graph*> open_;
  boost::unordered_flat_map<Array, Value*, ArrayHash, SameArray> first_equal_, unnamed_;
};

}  // namespace

void share_repeated_work(ir::Model& model) {
  for (ir::Graph* graph : ir::roots(model)) Sharing().visit(*graph);
}

}  // namespace clew::passes
