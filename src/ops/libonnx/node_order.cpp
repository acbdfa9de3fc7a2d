#include "ops/libonnx/node_order.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <string_view>

#include "types/fail.h"

namespace clew::ops {
namespace {

using Names = std::vector<std::string_view>;

/// Its inputs, and what its regions read from outside.
Names names_read_by(const onnx::NodeProto& node) {
  Names read(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const onnx::GraphProto& graph = attribute.g();
    boost::unordered_flat_set<std::string_view> defined;
    for (const auto& input : graph.input()) defined.insert(input.name());
    for (const auto& initializer : graph.initializer()) defined.insert(initializer.name());
    for (const auto& inner : graph.node()) defined.insert(inner.output().begin(), inner.output().end());
    const auto use = [&](std::string_view name) {
      if (defined.insert(name).second) read.push_back(name);
    };
    for (const auto& inner : graph.node()) std::ranges::for_each(names_read_by(inner), use);
    for (const auto& output : graph.output()) use(output.name());
  }
  return read;
}

}  // namespace

std::vector<const onnx::NodeProto*> in_execution_order(const NodeProtos& nodes) {
  boost::unordered_flat_map<std::string_view, int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].output()) {
      if (!output.empty()) producers.emplace(output, i);
    }
  }
  enum class State : uint8_t { unseen, open, placed };
  std::vector<State> states(nodes.size());
  std::vector<const onnx::NodeProto*> order;
  // A depth-first search with its own stack, since a chain of nodes may be very long.
  std::vector<std::pair<int, Names>> stack;
  const auto enter = [&](int i) {
    states[i] = State::open;
    stack.emplace_back(i, names_read_by(nodes[i]));
  };
  for (int root = 0; root < nodes.size(); ++root) {
    if (states[root] == State::unseen) enter(root);
    while (!stack.empty()) {
      auto& [i, waiting] = stack.back();
      if (waiting.empty()) {
        states[i] = State::placed;
        order.push_back(&nodes[i]);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(waiting.back());
      waiting.pop_back();
      if (producer == producers.end() || states[producer->second] == State::placed) continue;
      if (states[producer->second] == State::open)
        fail("the graph has a cycle through the value '{}'", producer->first);
      enter(producer->second);
    }
  }
  return order;
}

}  // namespace clew::ops
