// The table of schemas, filled from libonnx as operators are asked for.
#include "ops/registry.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <mutex>
#include <ranges>
#include <set>

#include "ops/libonnx/definitions.h"

namespace clew::ops {
namespace {

constexpr std::string_view microsoft_json =
#include "microsoft_json.inc"
    ;
constexpr std::string_view nchwc_json =
#include "nchwc_json.inc"
    ;
constexpr std::string_view experimental_json =
#include "experimental_json.inc"
    ;

class Registry {
 public:
  Registry() {
    add(parse_schemas(microsoft_json), true);
    add(parse_schemas(nchwc_json), true);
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
      known.emplace_back(std::make_unique<Schema>(std::move(schema)))->is_borrowed = are_borrowed;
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
  using Versions = std::vector<std::unique_ptr<Schema>>;

  static void link(Versions& known) {
    std::ranges::sort(known, {}, [](const auto& entry) { return entry->version; });
    for (size_t i = 1; i < known.size(); ++i) known[i - 1]->superseded_at = known[i]->version;
  }

  Versions& versions(std::string_view domain, std::string_view op) {
    key_.assign(op).append(1, '\0').append(domain);
    const auto [found, is_new] = operators_.try_emplace(key_);
    if (is_new) {
      for (Schema& schema : libonnx_schemas(domain, op))
        found->second.push_back(std::make_unique<Schema>(std::move(schema)));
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
  return schema && node.version != 0 && schema->is_borrowed && !fits(node, *schema) ? nullptr : schema;
}

const AttributeValue* find_attribute(const ir::Node& node, std::string_view name) {
  if (const AttributeValue* given = node.attribute(name)) return given;
  const Schema* schema = find_schema(node);
  const AttributeSchema* declared = schema ? schema->attribute(name) : nullptr;
  return declared && declared->default_value ? &*declared->default_value : nullptr;
}

std::vector<const Schema*> schemas_of(std::string_view domain, int opset) {
  std::set<std::string> names = registry().names(domain);
  names.merge(libonnx_names(domain));
  std::vector<const Schema*> schemas;
  for (const std::string& name : names) {
    const Schema* schema = find_schema(domain, name, opset);
    const bool is_replaced = opset == 0 && domain.empty() && (name == "Scatter" || name == "Upsample");
    if (schema && !schema->is_deprecated && !is_replaced) schemas.push_back(schema);
  }
  return schemas;
}

int newest_opset(std::string_view domain) {
  const int standard = libonnx_newest_opset(domain);
  return standard != 0 ? standard : registry().newest_added(std::string(domain));
}

void register_schemas(std::vector<Schema> schemas) { registry().add(std::move(schemas), false); }

}  // namespace clew::ops
