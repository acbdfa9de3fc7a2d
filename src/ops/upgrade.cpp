// Old versions of operators in terms of the newest. A version without a rule here differs only by what it lacks.
#include "ops/upgrade.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "ir/rewrite.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "ops/registry.h"
#include "types/fail.h"

namespace clew::ops {
namespace {

using ir::Value;
using Ints = std::vector<int64_t>;

/// A rule changes `node` in place, after the nodes that it builds, or sets `results` to stand for its outputs.
struct Rewrite {
  const ir::Builder& b;
  ir::Node& node;
  /// The opset that introduced the node's version.
  int since = 0;
  ir::Values results;

  void become(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes = {}) const {
    node.op = std::move(op);
    node.inputs = std::move(inputs);
    node.attributes = std::move(attributes);
  }

  template <class T>
  std::optional<T> take(std::string_view name) const {
    std::optional<T> value;
    if (const T* found = node.find<T>(name)) value = *found;
    drop(name);
    return value;
  }

  void drop(std::string_view name) const {
    std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  }

  void set_input(size_t i, Value* value) const {
    node.inputs.resize(std::max(node.inputs.size(), i + 1));
    node.inputs[i] = value;
  }

  void ints_to_input(std::string_view name, size_t i) const {
    if (const auto values = take<Ints>(name)) set_input(i, b.list(*values));
  }

  /// The attribute as a scalar of the first input's type.
  Value* real(std::string_view name, float otherwise) const {
    return b.like(node.inputs[0], take<float>(name).value_or(otherwise));
  }

  int64_t rank(size_t i) const {
    if (!node.inputs[i]->type.has_rank()) refuse("the rank of an input is not known");
    return std::ssize(node.inputs[i]->type.dims());
  }

  /// Gives the second input trailing axes, so that its first lines up with `axis` of the first input.
  void align_second_input(int64_t axis) const {
    if (axis < 0) axis += rank(0);
    if (axis < 0 || axis > rank(0)) refuse("its axis is out of range");
    Ints axes(std::max<int64_t>(rank(0) - axis - rank(1), 0));
    std::iota(axes.begin(), axes.end(), rank(1));
    if (!axes.empty()) node.inputs[1] = b("Unsqueeze", {node.inputs[1], b.list(axes)});
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail("{} of opset {} cannot be upgraded: {}", node.describe(), node.version, reason);
  }
};

void too_old(Rewrite& r) { r.refuse("Clew reads opset 6 and later"); }

void explicit_broadcast(Rewrite& r) {
  const auto axis = r.take<int64_t>("axis");
  if (r.take<int64_t>("broadcast").value_or(0) != 0 && axis) r.align_second_input(*axis);
}

void slope_per_channel(Rewrite& r) {
  if (r.rank(1) == 1 && r.rank(0) > 2) r.align_second_input(1);
}

void axes_to_input(Rewrite& r) {
  if (const auto axes = r.take<Ints>("axes"); axes && (!axes->empty() || r.node.is("Unsqueeze"))) {
    r.set_input(1, r.b.list(*axes));
  }
}

/// These once worked on all the axes from `axis` on as if they were one.
void flattening_softmax(Rewrite& r) {
  Value* x = r.node.inputs[0];
  const int64_t axis = r.take<int64_t>("axis").value_or(1);
  if (axis == -1 || (x->type.has_rank() && axis == r.rank(0) - 1)) return;
  Value* flat = r.b(r.node.op, {r.b("Flatten", {x}, {{"axis", axis}})});
  r.become("Reshape", {flat, r.b("Shape", {x})}, {{"allowzero", 1}});
}

void batch_normalization(Rewrite& r) {
  r.drop("is_test");
  // MXNet's converter writes 0 for values that are by channel all the same.
  const bool is_spatial = r.take<int64_t>("spatial").value_or(1) != 0 || r.node.inputs[1]->type.dims().size() == 1;
  if (std::ranges::any_of(r.node.outputs.begin() + 1, r.node.outputs.end(), std::identity())) {
    if (!is_spatial || r.node.output(3) || r.node.output(4)) r.refuse("its statistics for training no longer exist");
    r.node.set("training_mode", 1);
    r.node.outputs.resize(3);
    for (Value*& output : r.node.outputs) {
      if (!output) (output = r.b.graph().add_value())->producer = &r.node;
    }
    return;
  }
  r.node.outputs.resize(1);
  if (is_spatial) return;
  const std::vector<Value*> in = r.node.inputs;
  Value* deviation = r.b("Sqrt", {r.b("Add", {in[4], r.b.like(in[4], r.node.get("epsilon", 1e-5F))})});
  Value* centred = r.b("Sub", {in[0], in[3]});
  r.become("Add", {r.b("Mul", {centred, r.b("Div", {in[1], deviation})}), in[2]});
}

void dropout(Rewrite& r) {
  r.node.attributes.clear();
  Value* mask = r.node.output(1);
  if (!mask || r.since >= 10) return;
  // The mask had the data's type.
  r.results = r.b.several(2, "Dropout", r.node.inputs);
  r.results[1] = r.b("CastLike", {r.results[1], r.node.inputs[0]});
}

/// Nearest neighbours were rounded down on axes that grow and up on axes that shrink.
void asymmetric_resize(Rewrite& r) {
  if (const auto scales = r.take<std::vector<float>>("scales")) {
    r.set_input(1, r.b.constant(Array::copy_of(DType::float32, std::array{std::ssize(*scales)}, scales->data())));
  }
  Value* x = r.node.inputs[0];
  Value* scales = r.node.inputs[1];
  const auto mode = r.node.get<std::string>("mode", "nearest");
  const bool is_nearest = mode == "nearest";
  const auto attributes = [&](const char* rounding) {
    return std::vector<Attribute>{{"mode", mode.ends_with("linear") ? "linear" : mode},
                                  {"coordinate_transformation_mode", "asymmetric"},
                                  {"nearest_mode", rounding}};
  };
  const bool only_grows =
      r.node.is("Upsample") ||
      (scales->constant && std::ranges::all_of(scales->constant.as<float>(), [](float scale) { return scale >= 1; }));
  if (is_nearest && !only_grows) {
    Value* one = r.b.like(scales, 1);
    x = r.b("Resize", {x, nullptr, r.b("Min", {scales, one})}, attributes("ceil"));
    scales = r.b("Max", {scales, one});
  }
  r.become("Resize", {x, nullptr, scales}, attributes("floor"));
}

void resize(Rewrite& r) {
  if (r.since < 11) return asymmetric_resize(r);
  const auto mode = r.node.get<std::string>("coordinate_transformation_mode");
  if (r.since < 13 && mode != "tf_crop_and_resize") r.set_input(1, nullptr);
  if (r.since < 13 && r.node.input(3)) r.set_input(2, nullptr);
  if (mode != "tf_half_pixel_for_nn") return;
  // ONNX has dropped that mode. Its coordinates are those of half_pixel plus a half, which some roundings can take up.
  const auto rounding = r.node.get<std::string>("nearest_mode", "round_prefer_floor");
  if (r.node.get<std::string>("mode", "nearest") != "nearest" || !rounding.ends_with("floor")) return;
  r.node.set("coordinate_transformation_mode", "half_pixel");
  r.node.set("nearest_mode", rounding == "floor" ? "round_prefer_ceil" : "ceil");
}

/// The first Scan had a batch axis. An outer Scan now walks that.
void batched_scan(Rewrite& r) {
  const auto scanned = r.node.get<int64_t>("num_scan_inputs");
  const int64_t carried = std::ssize(r.node.inputs) - 1 - scanned;
  if (scanned < 1 || carried < 0) r.refuse("num_scan_inputs is out of range");
  ir::Builder::Attributes attributes{{"num_scan_inputs", scanned}};
  if (const auto directions = r.take<Ints>("directions")) attributes.push_back({"scan_input_directions", *directions});
  const bool has_lengths = r.node.inputs[0] != nullptr;
  std::erase(r.node.inputs, nullptr);
  const auto one_of_batch = [&](const ir::Builder& b, const ir::Values& given) {
    Value* length = has_lengths ? b("Unsqueeze", {given[0], b.list({0})}) : nullptr;
    ir::Values inputs(given.begin() + (has_lengths ? 1 : 0), given.end());
    for (size_t i = carried; length && i < inputs.size(); ++i) inputs[i] = b("Slice", {inputs[i], b.list({0}), length});
    ir::Values outputs =
        b.several(r.node.outputs.size(), "Scan", inputs, attributes, std::exchange(r.node.regions, {}));
    for (size_t i = carried; length && i < outputs.size(); ++i) {
      Value* rest = b("Sub", {b("Shape", {given.back()}, {{"end", 1}}), length});
      outputs[i] = b("Pad", {outputs[i], b("Concat", {b.list({0}), rest}, {{"axis", 0}}), nullptr, b.list({0})});
    }
    return outputs;
  };
  ir::Region body = r.b.region("body", std::vector<Type>(r.node.inputs.size()), one_of_batch);
  r.node.regions.push_back(std::move(body));
  r.node.set("num_scan_inputs", std::ssize(r.node.inputs));
}

/// The scale and bias had one value for each group, not for each channel.
void group_normalization(Rewrite& r) {
  Value* channels = r.b("Shape", {r.node.inputs[0]}, {{"start", 1}, {"end", 2}});
  Value* group_size = r.b("Div", {channels, r.b.list({r.node.get<int64_t>("num_groups")})});
  for (const size_t i : {1, 2}) {
    Value* column = r.b("Unsqueeze", {r.node.inputs[i], r.b.list({1})});
    r.node.inputs[i] = r.b("Reshape", {r.b("Expand", {column, group_size}), r.b.list({-1})});
  }
}

void split(Rewrite& r) {
  r.ints_to_input("split", 1);
  if (!r.node.input(1)) r.node.set("num_outputs", std::ssize(r.node.outputs));
}

void slice(Rewrite& r) {
  r.ints_to_input("starts", 1);
  r.ints_to_input("ends", 2);
  r.ints_to_input("axes", 3);
}

void pad(Rewrite& r) {
  if (r.since < 2) too_old(r);
  r.ints_to_input("pads", 1);
  if (r.node.attribute("value")) r.set_input(2, r.real("value", 0));
}

void clip(Rewrite& r) {
  r.set_input(1, r.real("min", std::numeric_limits<float>::lowest()));
  r.set_input(2, r.real("max", std::numeric_limits<float>::max()));
}

void dft(Rewrite& r) {
  const int64_t axis = r.take<int64_t>("axis").value_or(1);
  r.set_input(2, r.b.integer(DType::int64, axis));
}

void grid_sample(Rewrite& r) {
  if (const auto mode = r.node.get<std::string>("mode"); mode.starts_with("bi")) r.node.set("mode", mode.substr(2));
}

void label_encoder(Rewrite& r) {
  const auto labels = r.take<std::vector<std::string>>("classes_strings").value_or(std::vector<std::string>());
  Ints numbers(labels.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  if (!r.node.inputs[0]->type) r.refuse("the type of its input is not known");
  const bool encodes = r.node.inputs[0]->type.dtype() == DType::string;
  r.node.set(encodes ? "keys_strings" : "values_strings", labels);
  r.node.set(encodes ? "values_int64s" : "keys_int64s", numbers);
  r.drop(encodes ? "default_string" : "default_int64");
}

// The operators that were experimental until opset 10, and that ONNX Runtime still runs.

void affine(Rewrite& r) { r.become("Add", {r.b("Mul", {r.node.inputs[0], r.real("alpha", 1)}), r.real("beta", 0)}); }

void scaled_activation(Rewrite& r) {
  Value* inner = r.b("Mul", {r.node.inputs[0], r.real("beta", 1)});
  r.become("Mul", {r.b(r.node.is("ScaledTanh") ? "Tanh" : "Softplus", {inner}), r.real("alpha", 1)});
}

void image_scaler(Rewrite& r) {
  Value* x = r.node.inputs[0];
  Value* scale = r.real("scale", 1);
  const auto bias = r.node.get<std::vector<float>>("bias");
  if (bias.empty()) return r.become("Mul", {x, scale});
  const Ints shape{std::ssize(bias), 1, 1};
  r.become("Add", {r.b("Mul", {x, scale}), r.b.like(x, shape, std::vector<double>(bias.begin(), bias.end()))});
}

void crop(Rewrite& r) {
  const auto border = r.node.get<Ints>("border"), size = r.node.get<Ints>("scale");
  const auto is_size = [](int64_t value) { return value >= 0 && value <= INT_MAX; };
  if (border.size() != 4 || (!size.empty() && size.size() != 2) || !std::ranges::all_of(border, is_size) ||
      !std::ranges::all_of(size, is_size)) {
    r.refuse("border must hold four sizes, and scale two");
  }
  const auto end = [&](size_t axis) {
    if (!size.empty()) return border[1 - axis] + size[axis];
    return border[3 - axis] == 0 ? INT64_MAX : -border[3 - axis];
  };
  r.become("Slice", {r.node.inputs[0], r.b.list({border[1], border[0]}), r.b.list({end(0), end(1)}), r.b.list({2, 3})});
}

void mean_variance_normalization(Rewrite& r) {
  Value* x = r.node.inputs[0];
  const Ints axes = r.node.get("axes", r.node.get<int64_t>("across_channels") != 0 ? Ints{0, 1, 2, 3} : Ints{0, 2, 3});
  if (r.node.get<int64_t>("normalize_variance", 1) != 0) return r.become(r.node.op, {x}, {{"axes", axes}});
  r.become("Sub", {x, r.b("ReduceMean", {x, r.b.list(axes)})});
}

struct Rule {
  /// The rule is for the versions before this opset.
  int before;
  void (*apply)(Rewrite&);
};

const Rule* rule_for(const Schema& schema) {
  static const auto rules = [] {
    std::unordered_map<std::string, Rule> table;
    const auto add = [&](std::initializer_list<const char*> ops, int before, void (*apply)(Rewrite&)) {
      for (const char* op : ops) table[op] = {before, apply};
    };
    add({"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less"}, 7, explicit_broadcast);
    add({"BatchNormalization"}, 14, batch_normalization);
    add({"Cast", "Selu", "Tile"}, 6, too_old);
    add({"Clip"}, 11, clip);
    add({"Concat"}, 4, too_old);
    add({"DFT"}, 20, dft);
    add({"Dropout"}, 12, dropout);
    add({"Gemm"}, 7, [](Rewrite& r) { r.drop("broadcast"); });
    add({"GridSample"}, 20, grid_sample);
    add({"GroupNormalization"}, 21, group_normalization);
    add({"GRU", "LSTM", "RNN"}, 7, [](Rewrite& r) { r.drop("output_sequence"); });
    add({"LabelEncoder"}, 2, label_encoder);
    add({"LpPool", "GlobalLpPool"}, 2, too_old);
    add({"Pad"}, 11, pad);
    add({"PRelu"}, 7, slope_per_channel);
    add({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin",
         "ReduceProd", "ReduceSumSquare"},
        18, axes_to_input);
    add({"ReduceSum", "Squeeze", "Unsqueeze"}, 13, axes_to_input);
    add({"Reshape"}, 5, too_old);
    add({"Resize"}, INT_MAX, resize);
    add({"RoiAlign"}, 16, [](Rewrite& r) { r.node.set("coordinate_transformation_mode", "output_half_pixel"); });
    add({"Scan"}, 9, batched_scan);
    add({"Scatter"}, INT_MAX, [](Rewrite& r) { r.node.op = "ScatterElements"; });
    add({"Slice"}, 10, slice);
    add({"Softmax", "LogSoftmax", "Hardmax"}, 13, flattening_softmax);
    add({"Split"}, 18, split);
    add({"TopK"}, 10, [](Rewrite& r) { r.set_input(1, r.b.list({r.take<int64_t>("k").value_or(0)})); });
    add({"Upsample"}, INT_MAX, [](Rewrite& r) { r.since < 7 ? too_old(r) : asymmetric_resize(r); });
    add({"Affine"}, 2, affine);
    add({"Crop"}, 2, crop);
    add({"DynamicSlice"}, 2, [](Rewrite& r) { r.node.op = "Slice"; });
    add({"ImageScaler", "Scale"}, 2, image_scaler);
    add({"MeanVarianceNormalization"}, 9, mean_variance_normalization);
    add({"ParametricSoftplus", "ScaledTanh"}, 2, scaled_activation);
    return table;
  }();
  const auto found = rules.find(schema.name);
  return found == rules.end() || schema.version >= found->second.before ? nullptr : &found->second;
}

bool is_standard(const ir::Node& node) { return node.domain.empty() || node.domain == ml_domain; }

/// A newer ONNX Runtime lets a node leave out a cache that nothing reads. With it, older ones run the node too.
void add_unread_caches(ir::Node& node) {
  const Schema* schema = find_schema(node.domain, node.op, node.version);
  if (!schema || !schema->is_borrowed || !node.output(0)) return;
  for (size_t i = node.outputs.size(); i < schema->outputs.size(); ++i) {
    if (!schema->outputs[i].is_cache || schema->outputs[i].arity != Parameter::Arity::single) return;
    node.outputs.emplace_back(node.outputs[0]->owner->add_value())->producer = &node;
  }
}

/// Moves a node that needs no rewriting to the newest version.
void relabel(ir::Node& node) {
  add_unread_caches(node);
  const Schema* schema = find_schema(node);
  if (!is_standard(node)) {
    if (schema && schema == find_schema(node.domain, node.op)) node.version = 0;
  } else if (!schema || !rule_for(*schema)) {
    std::erase_if(node.attributes, [](const Attribute& attribute) { return attribute.name == "consumed_inputs"; });
    node.version = 0;
  }
}

/// Whether the node was rewritten.
bool rewrite(Rewrite& r) {
  const Schema* schema = is_standard(r.node) ? find_schema(r.node) : nullptr;
  const Rule* rule = schema ? rule_for(*schema) : nullptr;
  if (!rule) return false;
  // A function's own nodes have not been through inference, which checks this.
  std::string fault = signature_fault(r.node, *schema, false) + attribute_fault(r.node, *schema);
  if (fault.empty()) fault = settle_choices(r.node, *schema);
  if (!fault.empty()) r.refuse(fault);
  r.since = schema->version;
  rule->apply(r);
  r.drop("consumed_inputs");
  r.node.version = 0;
  return true;
}

}  // namespace

bool needs_upgrade(const Schema& schema) { return rule_for(schema) != nullptr; }

void upgrade(ir::Model& model) {
  // This comes first, so that shapes and the types that are allowed are those of the newest version.
  for (const ir::Graph* root : ir::roots(model)) {
    ir::for_each_node(*root, [](ir::Node& node) {
      if (node.version != 0) relabel(node);
    });
  }
  infer(model);
  bool changed = false;
  ir::replace_nodes(model, [&](const ir::Builder& b, ir::Node& node) {
    Rewrite step{b, node};
    if (node.version != 0) changed |= rewrite(step);
    return step.results;
  });
  if (changed) infer(model);
}

}  // namespace clew::ops
