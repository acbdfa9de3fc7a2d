// The table of schemas, filled from libonnx as operators are asked for.
#include "formats/operators/registry.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <climits>
#include <mutex>
#include <ranges>
#include <set>

#include "formats/onnx/protos.h"

namespace clew::formats {
namespace {

constexpr std::string_view microsoft_json =
#include "microsoft_json.inc"
    ;
constexpr std::string_view experimental_json =
#include "experimental_json.inc"
    ;

struct Entry : Schema {
  const onnx::OpSchema* original = nullptr;
  int superseded_at = INT_MAX;
  bool is_borrowed = false;
};

AttributeSchema::Kind kind_of(onnx::AttributeProto::AttributeType proto_type) {
  using enum AttributeSchema::Kind;
  switch (proto_type) {
    case onnx::AttributeProto::INT: return integer;
    case onnx::AttributeProto::FLOAT: return real;
    case onnx::AttributeProto::STRING: return string;
    case onnx::AttributeProto::TENSOR: return tensor;
    case onnx::AttributeProto::TYPE_PROTO: return type;
    case onnx::AttributeProto::INTS: return integers;
    case onnx::AttributeProto::FLOATS: return reals;
    case onnx::AttributeProto::STRINGS: return strings;
    case onnx::AttributeProto::TENSORS: return tensors;
    case onnx::AttributeProto::GRAPH: return graph;
    default: return other;
  }
}

Parameter convert(const onnx::OpSchema::FormalParameter& formal, const onnx::OpSchema& schema) {
  Parameter parameter{.name = formal.GetName(),
                      .doc = formal.GetDescription(),
                      .arity = static_cast<Parameter::Arity>(formal.GetOption()),
                      .is_homogeneous = formal.GetIsHomogeneous(),
                      .min_count = formal.GetMinArity()};
  for (const auto& constraint : schema.typeConstraintParams()) {
    if (constraint.type_param_str != formal.GetTypeStr()) continue;
    parameter.type_variable = constraint.type_param_str;
    for (const std::string& type : constraint.allowed_type_strs) parameter.allowed.push_back(parse_schema_type(type));
  }
  if (parameter.type_variable.empty()) parameter.allowed = {parse_schema_type(formal.GetTypeStr())};
  return parameter;
}

/// Rules for first outputs whose shapes libonnx does not always find.
std::vector<std::string> extra_shape_rules(const std::string& op) {
  static const std::map<std::string, std::vector<std::string>> rules = {
      {"CenterCropPad", {"?input_data"}},
      // An axis of 0 is present too, and no axis is -100.
      {"Compress", {"axis + 100 => ?input", "?"}},
      {"FeatureVectorizer", {"?, ?"}},
      {"GroupNormalization", {"X"}},
      {"Imputer", {"X"}},
      {"LinearRegressor", {"?, targets"}},
      {"MaxUnpool", {"?X"}},
      {"MeanVarianceNormalization", {"X"}},
      {"MelWeightMatrix", {"?, ?"}},
      {"Normalizer", {"X"}},
      {"Pad", {"?data"}},
      {"Reshape", {"?(shape[0])"}},
      {"Resize", {"?X"}},
      {"STFT", {"signal[0], ?, ?, 2"}},
      {"SVMRegressor", {"?, 1"}},
      {"Scaler", {"X"}},
      {"Slice", {"?data"}},
      {"Split", {"input[:axis], ?, input[axis:][1:]"}},
      {"Squeeze", {"axes[0] => ?(data.rank - axes[0])"}},
      {"Tile", {"?input"}},
      {"Unsqueeze", {"?(data.rank + axes[0])"}},
  };
  if (op.starts_with("Reduce")) return {"keepdims => ?data", "axes[0] => ?(data.rank - axes[0])"};
  if (op.ends_with("Window")) return {"?"};
  const auto found = rules.find(op);
  return found == rules.end() ? std::vector<std::string>() : found->second;
}

std::unique_ptr<Entry> convert(const onnx::OpSchema& original) {
  auto entry = std::make_unique<Entry>();
  entry->original = &original;
  entry->domain = original.domain();
  const std::string& name = entry->name = original.Name();
  entry->doc = original.doc() ? original.doc() : "";
  entry->version = original.since_version();
  entry->is_deprecated = original.deprecated();
  entry->has_function_body = original.HasFunction() || original.HasContextDependentFunction();
  // libonnx's own flag is also set for control flow and for all that expands to it.
  entry->is_random = name.starts_with("Random") || name == "Bernoulli" || name == "Multinomial" || name == "Dropout";
  for (const auto& input : original.inputs()) entry->inputs.push_back(convert(input, original));
  for (const auto& output : original.outputs()) entry->outputs.push_back(convert(output, original));
  if (!entry->outputs.empty()) entry->outputs[0].shape_rules = extra_shape_rules(name);
  for (const auto& [key, attribute] : original.attributes()) {
    entry->attributes.push_back({key, attribute.description, kind_of(attribute.type), attribute.required});
    if (attribute.default_value.has_type())
      entry->attributes.back().default_value = from_proto(attribute.default_value);
  }
  std::ranges::sort(entry->attributes, {}, &AttributeSchema::name);
  return entry;
}

class Registry {
 public:
  Registry() {
    add(parse_schemas(microsoft_json), true);
    std::vector<Schema> experimental = parse_schemas(experimental_json);
    for (Schema& schema : experimental) schema.is_deprecated = true;
    add(std::move(experimental), true);
  }

  const Schema* find(std::string_view domain, std::string_view op, int opset) {
    const std::scoped_lock lock(mutex_);
    for (const auto& entry : std::views::reverse(versions(domain, op))) {
      if (opset == 0 ? !entry->is_deprecated : entry->version <= opset) return entry.get();
    }
    return nullptr;
  }

  void add(std::vector<Schema> schemas, bool are_borrowed) {
    const std::scoped_lock lock(mutex_);
    for (Schema& schema : schemas) {
      Versions& known = versions(schema.domain, schema.name);
      if (std::ranges::any_of(known, [&](const auto& entry) { return entry->version == schema.version; })) continue;
      newest_[schema.domain] = std::max(newest_[schema.domain], schema.version);
      known.emplace_back(std::make_unique<Entry>(std::move(schema)))->is_borrowed = are_borrowed;
      link(known);
    }
  }

  /// Of the operators that were added or asked for.
  std::set<std::string> names(std::string_view domain) {
    const std::scoped_lock lock(mutex_);
    std::set<std::string> result;
    for (const auto& [key, known] : operators_) {
      if (!known.empty() && known[0]->domain == domain) result.insert(known[0]->name);
    }
    return result;
  }

  int newest_added(const std::string& domain) {
    const std::scoped_lock lock(mutex_);
    const auto found = newest_.find(domain);
    return found == newest_.end() ? 0 : found->second;
  }

 private:
  using Versions = std::vector<std::unique_ptr<Entry>>;

  static void link(Versions& known) {
    std::ranges::sort(known, {}, [](const auto& entry) { return entry->version; });
    for (size_t i = 1; i < known.size(); ++i) known[i - 1]->superseded_at = known[i]->version;
  }

  Versions& versions(std::string_view domain, std::string_view op) {
    key_.assign(op).append(1, '\0').append(domain);
    const auto [found, is_new] = operators_.try_emplace(key_);
    if (is_new) {
      const auto at = [&](int opset) {
        return onnx::OpSchemaRegistry::Schema(std::string(op), opset, std::string(domain));
      };
      for (const auto* original = at(INT_MAX); original; original = at(original->since_version() - 1)) {
        found->second.push_back(convert(*original));
      }
      link(found->second);
    }
    return found->second;
  }

  std::mutex mutex_;
  /// Kept between lookups, so that they do not allocate.
  std::string key_;
  boost::unordered_flat_map<std::string, Versions> operators_;
  std::map<std::string, int> newest_;
};

Registry& registry() {
  // Never destroyed, since static objects may use operators while the program ends.
  static auto& instance = *new Registry;
  return instance;
}

}  // namespace

const Schema* find_schema(std::string_view domain, std::string_view op, int opset) {
  return registry().find(domain, op, opset);
}

const Schema* find_schema(const ir::Node& node) {
  const Schema* schema = find_schema(node.domain, node.op, node.version);
  return schema && node.version != 0 && is_borrowed(*schema) && !fits(node, *schema) ? nullptr : schema;
}

std::vector<const Schema*> schemas_of(std::string_view domain, int opset) {
  std::set<std::string> names = registry().names(domain);
  for (const onnx::OpSchema& original : onnx::OpSchemaRegistry::get_all_schemas()) {
    if (original.domain() == domain) names.insert(original.Name());
  }
  std::vector<const Schema*> schemas;
  for (const std::string& name : names) {
    const Schema* schema = find_schema(domain, name, opset);
    const bool is_replaced = opset == 0 && domain.empty() && (name == "Scatter" || name == "Upsample");
    if (schema && !schema->is_deprecated && !is_replaced) schemas.push_back(schema);
  }
  return schemas;
}

int newest_opset(std::string_view domain) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(std::string(domain));
  return found == ranges.end() ? registry().newest_added(std::string(domain)) : found->second.second;
}

void register_schemas(std::vector<Schema> schemas) { registry().add(std::move(schemas), false); }

const onnx::OpSchema* onnx_schema(const Schema& schema) { return static_cast<const Entry&>(schema).original; }

bool is_borrowed(const Schema& schema) { return static_cast<const Entry&>(schema).is_borrowed; }

int superseded_at(const Schema& schema) { return static_cast<const Entry&>(schema).superseded_at; }

}  // namespace clew::formats
