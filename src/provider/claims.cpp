#include "provider/claims.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "engine/refusals.h"
#include "ops/registry.h"
#include "provider/import.h"
#include "types/fail.h"

namespace clew::provider {
namespace {

/// The C API has no way to fill an output that holds maps.
bool can_hand_back(Type type) {
  const bool is_container = type.kind() == Type::Kind::optional || type.kind() == Type::Kind::sequence;
  return type.is_tensor() || (is_container && can_hand_back(type.element()));
}

/// The node or one in its bodies, if its operator is unknown or too new. Only the host's own session can run that.
const OrtNode* find_unknown(const Host& host, const OrtNode* node) {
  const std::string domain = ops::canonical_domain(host.domain(node)), op = host.op(node);
  const int version = host.get<int>(host.api->Node_GetSinceVersion, node);
  if (version > ops::newest_opset(domain)) return node;
  if (!ops::find_schema(domain, op) && !ops::find_schema(domain, op, std::max(version, 1))) return node;
  for (const OrtGraph* body : std::views::values(host.bodies(node))) {
    for (const OrtNode* inner : host.nodes(body)) {
      if (const OrtNode* unknown = find_unknown(host, inner)) return unknown;
    }
  }
  return nullptr;
}

/// 1.23 does not tell. A body reads outer values, or has no inputs as a branch does, or starts as a Loop's does.
bool looks_like_a_body(const Host& host, const OrtGraph* graph) {
  const ValueInfos inputs = host.list(host.api->Graph_GetNumInputs, host.api->Graph_GetInputs, graph);
  const auto is_outer = [&](const OrtValueInfo* x) { return host.get<bool>(host.api->ValueInfo_IsFromOuterScope, x); };
  const auto reads_outer = [&](const OrtNode* node) { return std::ranges::any_of(host.operands(node), is_outer); };
  const auto has = [&](size_t i, DType type) { return i < inputs.size() && host.type(inputs[i]).dtype() == type; };
  return inputs.empty() || (has(0, DType::int64) && has(1, DType::boolean)) ||
         std::ranges::any_of(host.nodes(graph), reads_outer);
}

/// Bodies are offered before their If or Loop, which Clew takes whole if it can.
bool should_wait_for_parent(const Host& host, const OrtGraph* graph) {
  if (host.is_before("1.24")) return looks_like_a_body(host, graph);
  const auto* parent = host.get<const OrtNode*>(host.api->Graph_GetParentNode, graph);
  return parent && (claims_only_once(host) || !find_unknown(host, parent));
}

class Chooser {
 public:
  Chooser(const Host& host, const OrtGraph* graph, const CompileOptions& options)
      : host_(host), graph_(graph), options_(options) {
    const std::vector<const OrtNode*> nodes = host.nodes(graph);
    entries_.reserve(nodes.size());
    for (const OrtNode* node : nodes) add(node);
    for (const OrtValueInfo* output : host.list(host.api->Graph_GetNumOutputs, host.api->Graph_GetOutputs, graph)) {
      if (const auto made = results_.find(host.name(output)); made != results_.end()) made->second.is_output = true;
    }
  }

  /// Each round gives up the nodes that its groups cannot have, which may split the groups.
  Claims choose() {
    for (;;) {
      const size_t left_before = left_.size();
      const std::vector<Group> groups = form_groups();
      for (const Group& group : groups) keep_maps_inside(group), check_captures(group);
      for (size_t i = 0; i < groups.size() && left_.size() == left_before; ++i) try_lowering(groups[i]);
      if (left_.size() > left_before) continue;
      Claims claims{.left = left_};
      for (const Group& group : groups) claims.groups.push_back(nodes_of(group));
      return claims;
    }
  }

 private:
  struct Entry {
    const OrtNode* node;
    std::vector<Entry*> sources;
    bool is_claimed = true;
    /// Claimed nodes of one stage form a group, and the host's nodes of that stage run before it.
    int stage = 0;
  };
  struct Result {
    Entry* maker;
    std::vector<Entry*> readers;
    bool is_output = false;
  };
  using Group = std::vector<Entry*>;

  void add(const OrtNode* node) {
    Entry& entry = entries_.emplace_back(node);
    for (const OrtValueInfo* operand : host_.operands(node)) {
      const auto made = results_.find(host_.name(operand));
      if (made == results_.end()) continue;
      entry.sources.push_back(made->second.maker);
      made->second.readers.push_back(&entry);
    }
    for (const OrtValueInfo* output : host_.outputs(node)) {
      if (output) results_[host_.name(output)].maker = &entry;
    }
    const char* owner = host_.get<const char*>(host_.api->Node_GetEpName, node);
    if (owner && *owner) return give_up(entry, fmt::format("{} has it", owner));
    if (const OrtNode* unknown = find_unknown(host_, node)) give_up(entry, "Clew does not know " + host_.op(unknown));
  }

  void give_up(Entry& entry, std::string_view reason) {
    if (!std::exchange(entry.is_claimed, false)) return;
    left_ += fmt::format("\n  {} '{}': {}", host_.op(entry.node),
                         host_.get<const char*>(host_.api->Node_GetName, entry.node), reason);
  }

  std::vector<Group> form_groups() {
    int last = 0;
    for (Entry& entry : entries_) {
      entry.stage = 0;
      for (const Entry* source : entry.sources)
        entry.stage = std::max(entry.stage, source->stage + (source->is_claimed && !entry.is_claimed ? 1 : 0));
      last = std::max(last, entry.stage);
    }
    join_readers();
    std::vector<Group> groups(last + 1);
    for (Entry& entry : entries_) {
      if (entry.is_claimed) groups[entry.stage].push_back(&entry);
    }
    std::erase(groups, Group());
    return groups;
  }

  /// Work on weights alone, and dequantizing, go to the group that reads them, where they fuse or vanish.
  void join_readers() {
    std::unordered_map<const Entry*, bool> is_fixed;
    for (const Entry& entry : entries_) {
      is_fixed[&entry] = std::ranges::all_of(host_.operands(entry.node), [&](const OrtValueInfo* operand) {
        const auto made = results_.find(host_.name(operand));
        return made == results_.end() ? host_.is_constant(operand) : is_fixed[made->second.maker];
      });
    }
    for (Entry& entry : std::views::reverse(entries_)) {
      if (!entry.is_claimed || (!is_fixed[&entry] && host_.op(entry.node) != "DequantizeLinear")) continue;
      int latest = INT_MAX;
      for (const OrtValueInfo* output : host_.outputs(entry.node)) {
        if (!output) continue;
        for (const Entry* reader : result_of(output).readers)
          latest = std::min(latest, reader->stage - (reader->is_claimed ? 0 : 1));
      }
      if (latest != INT_MAX) entry.stage = latest;
    }
  }

  const Result& result_of(const OrtValueInfo* value) const { return results_.at(host_.name(value)); }

  bool leaves_its_group(const OrtValueInfo* value) const {
    if (!value) return false;
    const Result& result = result_of(value);
    return result.is_output || std::ranges::any_of(result.readers, [&](const Entry* reader) {
             return !reader->is_claimed || reader->stage != result.maker->stage;
           });
  }

  void keep_maps_inside(const Group& group) {
    for (Entry* entry : std::views::reverse(group)) {
      for (const OrtValueInfo* output : host_.outputs(entry->node)) {
        if (leaves_its_group(output) && !can_hand_back(host_.type(output)))
          give_up(*entry, "a plugin cannot give a result of its type");
      }
    }
  }

  /// Before 1.27, a fused node lacks the inputs that only its bodies read.
  void check_captures(const Group& group) {
    if (!host_.is_before("1.27")) return;
    std::unordered_set<const OrtValueInfo*> at_hand;
    for (const Entry* entry : group) {
      for (const ValueInfos& values : {host_.inputs(entry->node), host_.outputs(entry->node)})
        at_hand.insert(values.begin(), values.end());
    }
    for (Entry* entry : group) {
      for (const OrtValueInfo* operand : host_.operands(entry->node)) {
        if (!at_hand.contains(operand) && !host_.is_constant(operand))
          give_up(*entry, fmt::format("only its body reads '{}', which needs ONNX Runtime 1.27", host_.name(operand)));
      }
    }
  }

  static std::vector<const OrtNode*> nodes_of(const Group& group) {
    std::vector<const OrtNode*> nodes(group.size());
    std::ranges::transform(group, nodes.begin(), &Entry::node);
    return nodes;
  }

  void give_up_refused(const Group& group, const ValueInfos& outputs) {
    for (const auto& [results, reason] :
         engine::refused_nodes(import_nodes(host_, graph_, nodes_of(group), outputs), options_)) {
      for (const std::string& name : results) {
        if (const auto made = results_.find(name); made != results_.end()) give_up(*made->second.maker, reason);
      }
    }
  }

  void try_lowering(const Group& group) {
    ValueInfos outputs;
    for (const Entry* entry : group) {
      std::ranges::copy_if(host_.outputs(entry->node), std::back_inserter(outputs),
                           [&](const OrtValueInfo* output) { return leaves_its_group(output); });
    }
    try {
      give_up_refused(group, outputs);
    } catch (const Error& error) {
      const size_t left_before = left_.size();
      for (Entry* entry : group) try_alone(*entry);
      if (left_.size() > left_before) return;
      for (Entry* entry : group) give_up(*entry, error.what());
    }
  }

  void try_alone(Entry& entry) {
    ValueInfos outputs = host_.outputs(entry.node);
    std::erase(outputs, nullptr);
    try {
      give_up_refused({&entry}, outputs);
    } catch (const Error& error) {
      give_up(entry, error.what());
    }
  }

  const Host& host_;
  const OrtGraph* graph_;
  const CompileOptions& options_;
  /// In an order of execution.
  std::vector<Entry> entries_;
  std::unordered_map<std::string, Result> results_;
  std::string left_;
};

}  // namespace

Claims choose_claims(const Host& host, const OrtGraph* graph, const CompileOptions& options) {
  return should_wait_for_parent(host, graph) ? Claims() : Chooser(host, graph, options).choose();
}

}  // namespace clew::provider
