#include "ir/builder.h"

#include <algorithm>

namespace clew::ir {
namespace {

template <class... Regions>
std::vector<Region> regions_of(Regions... each) {
  std::vector<Region> regions;
  (regions.push_back(std::move(each)), ...);
  return regions;
}

/// An axis that is not there is for inference to report.
Type slice_of(const Type& type, int64_t axis) {
  std::vector<Dim> dims(type.dims().begin(), type.dims().end());
  if (axis < 0) axis += std::ssize(dims);
  if (axis < 0 || axis >= std::ssize(dims)) return type;
  dims.erase(dims.begin() + axis);
  return Type::tensor(type.element(), std::move(dims));
}

}  // namespace

Node& Builder::add(Node node) const {
  auto added = std::make_unique<Node>(std::move(node));
  if (added->location.empty()) added->location = location_;
  if (infer_) infer_(*added);
  for (Value* output : added->outputs) {
    if (output) output->producer = added.get();
  }
  return *graph_.nodes.emplace_back(std::move(added));
}

Values Builder::undefined(size_t count) const {
  Values values(count);
  for (Value*& value : values) value = graph_.add_value();
  return values;
}

Values Builder::several(size_t outputs, std::string_view op, Values inputs, Attributes attributes,
                        std::vector<Region> regions) const {
  const size_t dot = op.rfind('.');
  const bool is_standard = dot == std::string_view::npos;
  return add({.domain = std::string(is_standard ? "" : op.substr(0, dot)),
              .op = std::string(is_standard ? op : op.substr(dot + 1)),
              .inputs = std::move(inputs),
              .outputs = undefined(outputs),
              .attributes = std::move(attributes),
              .regions = std::move(regions)})
      .outputs;
}

Value* Builder::operator()(std::string_view op, Values inputs, Attributes attributes) const {
  return several(1, op, std::move(inputs), std::move(attributes))[0];
}

Value* Builder::constant(Array array, std::string name) const {
  return graph_.add_constant(std::move(array), std::move(name));
}

Value* Builder::list(const std::vector<int64_t>& values, DType type) const {
  return constant(Array::from_integers(type, std::array{std::ssize(values)}, values));
}

Value* Builder::like(Value* x, Sizes shape, std::span<const double> values) const {
  const bool is_known = is_real(x->type.dtype());
  Value* numbers = constant(Array::from_reals(is_known ? x->type.dtype() : DType::float64, shape, values));
  return is_known ? numbers : (*this)("CastLike", {numbers, x});
}

Region Builder::region(std::string name, std::span<const Type> inputs, const Body& body) const {
  auto graph = std::make_unique<Graph>();
  for (const Type& type : inputs) graph->add_input(type);
  graph->outputs = body(Builder(*graph, infer_, location_), Values(graph->inputs));
  return {std::move(name), std::move(graph)};
}

Values Builder::branch(Value* condition, const Branch& then, const Branch& otherwise) const {
  const auto arm = [&](const char* name, const Branch& fill) {
    return region(name, {}, [&](const Builder& inside, const Values& /*inputs*/) { return fill(inside); });
  };
  Region first = arm("then_branch", then), second = arm("else_branch", otherwise);
  const size_t outputs = first.graph->outputs.size();
  return several(outputs, "If", {condition}, {}, regions_of(std::move(first), std::move(second)));
}

Values Builder::loop(Value* trips, Value* condition, const Values& state, const Body& body) const {
  Values inputs{trips, condition};
  std::vector<Type> types{Type::tensor(DType::int64, {}), Type::tensor(DType::boolean, {})};
  for (Value* value : state) types.push_back(inputs.emplace_back(value)->type);
  Region trip = region("body", types, body);
  const size_t outputs = std::max<size_t>(trip.graph->outputs.size(), 1) - 1;
  return several(outputs, "Loop", std::move(inputs), {}, regions_of(std::move(trip)));
}

Values Builder::scan(const Values& state, const Values& scanned, const Body& body, Attributes attributes) const {
  const auto given = std::ranges::find(attributes, "scan_input_axes", &Attribute::name);
  auto axes = given == attributes.end() ? std::vector<int64_t>() : std::get<std::vector<int64_t>>(given->value);
  axes.resize(scanned.size());
  Values inputs;
  std::vector<Type> types;
  for (Value* value : state) types.push_back(inputs.emplace_back(value)->type);
  for (size_t i = 0; i < scanned.size(); ++i) types.push_back(slice_of(inputs.emplace_back(scanned[i])->type, axes[i]));
  attributes.push_back({"num_scan_inputs", std::ssize(scanned)});
  Region step = region("body", types, body);
  const size_t outputs = step.graph->outputs.size();
  return several(outputs, "Scan", std::move(inputs), std::move(attributes), regions_of(std::move(step)));
}

}  // namespace clew::ir
