// The oldest opsets at which a model means what it does in the IR.
#include <algorithm>
#include <climits>
#include <cmath>

#include "formats/onnx.h"
#include "ir/splice.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "ops/registry.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

constexpr int oldest_exported_opset = 18;

using Ints = std::vector<int64_t>;

/// With ceil_mode, a last window may start in the padding. Older versions count it and newer ones do not.
bool may_drop_last_window(const ir::Node& node) {
  if (node.get<int64_t>("ceil_mode") == 0) return false;
  const auto kernel = node.get<Ints>("kernel_shape");
  const auto at = [&](const char* name, size_t i, int64_t otherwise) {
    const auto* values = node.find<Ints>(name);
    return static_cast<double>(values && i < values->size() ? (*values)[i] : otherwise);
  };
  for (size_t i = 0; i < kernel.size(); ++i) {
    const double extent = (at("kernel_shape", i, 1) - 1) * at("dilations", i, 1) + 1;
    if (at("strides", i, 1) + at("pads", kernel.size() + i, 0) > extent) return true;
  }
  return false;
}

/// The changes of meaning that schemas' signatures do not show.
int oldest_by_meaning(const ir::Node& node) {
  if (node.is("DFT") || node.is("GridSample")) return 20;
  if (node.is("GroupNormalization")) return 21;
  if (node.is("Pad") && node.get<std::string>("mode") == "wrap") return 19;
  if (node.is("Resize") && node.get<std::string>("coordinate_transformation_mode") == "half_pixel_symmetric") return 19;
  if ((node.is("MaxPool") || node.is("AveragePool") || node.is("LpPool")) && may_drop_last_window(node)) return 22;
  if (node.domain == ops::ml_domain && node.op == "LabelEncoder") {
    // Before version 4, ONNX Runtime matches no key that is NaN.
    const auto is_nan = [](float key) { return std::isnan(key); };
    return std::ranges::any_of(node.get<std::vector<float>>("keys_floats"), is_nan) ? 4 : 2;
  }
  return 0;
}

bool can_be_written_as(const ir::Node& node, const ops::Schema& own, const ops::Schema* older) {
  if (!older || older->is_deprecated) return false;
  const auto survives = [&](const Attribute& attribute) {
    const ops::AttributeSchema* declared = own.attribute(attribute.name);
    return older->attribute(attribute.name) || (declared && declared->default_value == attribute.value);
  };
  return std::ranges::all_of(node.attributes, survives) && ops::signature_fault(node, *older, true).empty();
}

/// Identity, which export adds, takes an element type only from this opset on.
int oldest_for(Type type) {
  if (!type.is_tensor()) return type.element() ? oldest_for(type.element()) : 0;
  if (type.dtype() >= DType::uint2) return 25;
  if (type.dtype() == DType::float8e8m0) return 24;
  if (type.dtype() == DType::float4e2m1) return 23;
  if (type.dtype() >= DType::uint4) return 21;
  return type.dtype() >= DType::float8e4m3fn ? 19 : 0;
}

/// The opsets of one domain that suit every node so far, and what set each end.
struct Range {
  int first = 1, last = INT_MAX;
  std::string needs_first, needs_last;
};

class Chooser {
 public:
  Chooser() { ranges_[""].first = oldest_exported_opset; }

  void add(const ir::Node& node) {
    Range& range = ranges_[node.domain];
    const ops::Schema* own = ops::find_schema(node);
    if (!own && !ops::find_schema(node.domain, node.op) && (node.domain.empty() || node.domain == ops::ml_domain)) {
      fail("{} is not an operator of {}", node.describe(), ops::domain_name(node.domain));
    }
    int first = own ? own->version : node.version;
    int last = own ? own->superseded_at - 1 : node.version;
    if (!own && (node.version == 0 || node.domain.empty())) last = INT_MAX;
    if (own && node.version == 0 && own->original) {
      const int floor = std::max(range.first, oldest_by_meaning(node));
      while (first > floor) {
        const ops::Schema* older = ops::find_schema(node.domain, node.op, first - 1);
        if (!can_be_written_as(node, *own, older)) break;
        first = older->version;
      }
      first = std::max(first, floor);
    }
    if (first > range.first) range = {first, range.last, node.describe(), range.needs_last};
    if (last < range.last) range = {range.first, last, range.needs_first, node.describe()};
  }

  /// For a value that export may pass through Identity or write as a Constant.
  void add(const ir::Value& value) {
    Range& range = ranges_[""];
    if (const int first = oldest_for(value.type); first > range.first) {
      range = {first, range.last, "a value of " + value.type.str(), range.needs_last};
    }
  }

  void add_domain(const std::string& domain) { ranges_[domain]; }

  std::map<std::string, int> choose(int requested) const {
    std::map<std::string, int> opsets;
    for (const auto& [domain, range] : ranges_) {
      const int opset = opsets[domain] = domain.empty() && requested != 0 ? requested : range.first;
      if (opset < range.first) {
        fail("cannot save at opset {}: {} needs opset {} or later", opset, range.needs_first, range.first);
      }
      if (opset > range.last) {
        fail("cannot save at opset {} of {}{}: {} needs opset {} or earlier", opset, ops::domain_name(domain),
             opset == range.first && !range.needs_first.empty() ? ", which " + range.needs_first + " needs" : "",
             range.needs_last, range.last);
      }
    }
    return opsets;
  }

 private:
  std::map<std::string, Range> ranges_;
};

}  // namespace

std::map<std::string, int> choose_opsets(const ir::Model& model, int opset) {
  if (opset != 0 && (opset < oldest_exported_opset || opset > ops::newest_opset(""))) {
    fail("cannot save at opset {}: Clew writes opsets {} to {}", opset, oldest_exported_opset, ops::newest_opset(""));
  }
  Chooser chooser;
  // What a function's nodes need depends on the types that it is called with.
  ir::Model inlined;
  if (!model.functions.empty()) {
    inlined = ir::clone(model);
    ir::inline_calls(inlined);
    ops::infer(inlined);
  }
  ir::Graph& graph = *(model.functions.empty() ? model : inlined).graph;
  ir::for_each_node(graph, [&](const ir::Node& node) { chooser.add(node); });
  ir::for_each_graph(graph, [&](const ir::Graph& each) {
    for (const ir::Value* output : each.outputs) chooser.add(*output);
  });
  for (const ir::Function& function : model.functions) {
    chooser.add_domain(function.domain);
    ir::for_each_node(*function.body, [&](const ir::Node& node) {
      if (!model.function_called_by(node)) chooser.add(node);
    });
    ir::for_each_use(*function.body, [&](const ir::Value* use) {
      if (use->constant) chooser.add(*use);
    });
  }
  return chooser.choose(opset);
}

}  // namespace clew::formats
