// Runs one operator at once, or records it.
#include "clew/call.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "clew/ops/attribute_list.h"
#include "clew/ops/special.h"
#include "clew/trace.h"
#include "engine/engine.h"
#include "frontend/location.h"
#include "frontend/quant/words.h"
#include "frontend/shorthand.h"
#include "frontend/tracer.h"
#include "ops/schema.h"
#include "ops/traits.h"
#include "os/locks.h"
#include "quant/operators.h"
#include "types/lattice.h"

namespace clew::detail {
namespace {

using frontend::Access;
using frontend::fail_at;
using Inputs = std::span<const Value* const>;
using Outputs = std::span<const Output>;
using Data = boost::container::small_vector<Datum, 8>;

/// BatchNormalization gives all its outputs when it trains, and may not be asked for them otherwise.
Operator settle_outputs(Operator op, const std::vector<Attribute>& attributes, Outputs& outputs) {
  if (op.name != "BatchNormalization" || !op.domain.empty()) return op;
  const auto mode = std::ranges::find(attributes, "training_mode", &Attribute::name);
  if (mode == attributes.end() || mode->value == AttributeValue(int64_t{0})) outputs = outputs.first(1);
  op.required_outputs = outputs.size();
  return op;
}

void check_result(const Operator& op, Type declared, Type actual, Location where) {
  if (agree_but_for_shapes(declared, actual)) return;
  fail_at(where, "{} gives {} here, but the call declares {}: name the type, as in {}<...>(...)", op.name,
          without_shapes(actual).str(), declared.str(), op.name);
}

void record(frontend::Tracer& tracer, const Operator& op, Inputs inputs, std::vector<Attribute> attributes,
            Outputs outputs, Location where) {
  ir::Node call{.domain = std::string(op.domain),
                .op = std::string(op.name),
                .version = op.version,
                .attributes = std::move(attributes)};
  call.inputs.reserve(inputs.size());
  for (const Value* input : inputs) call.inputs.push_back(input ? tracer.use(*input, where) : nullptr);
  for (const Output& output : outputs) call.outputs.push_back(tracer.graph().add_value(output.type));
  const ir::Node& node = tracer.add_node(std::move(call), where);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Type& type = node.outputs[i]->type;
    check_result(op, outputs[i].type, type, where);
    if (!type) type = outputs[i].type;
    *outputs[i].value = tracer.wrap(node.outputs[i]);
  }
}

/// Only a whole model can say an old version, or the result types of an operator that has no inference.
bool needs_model(const Operator& op) {
  return op.version != 0 || !(op.domain.empty() || op.domain == "ai.onnx.ml" || op.domain == "com.microsoft" ||
                              op.domain == quant::domain);
}

void run_as_model(const Operator& op, Inputs inputs, const std::vector<Attribute>& attributes, Outputs outputs,
                  Location where) {
  std::vector<Value> given;
  for (const Value* input : inputs) {
    if (input) given.push_back(*input);
  }
  const auto body = [&](const Value* next) {
    std::vector<const Value*> traced;
    for (const Value* input : inputs) traced.push_back(input ? next++ : nullptr);
    record(*frontend::current_tracer(), op, traced, attributes, outputs, where);
    NamedLeaves results;
    for (const Output& output : outputs) results.values.push_back(*output.value);
    return results;
  };
  const std::vector<Value> results = frontend::located(where, [&] { return record_and_run(given, body); });
  for (size_t i = 0; i < outputs.size(); ++i) *outputs[i].value = results[i];
}

const ops::Schema* find_schema(std::string_view domain, std::string_view op, int version = 0) {
  const os::Busy busy;
  return ops::find_schema(domain, op, version);
}

/// How many outputs a run must give if the first `wanted` are to be right and consistent with the rest.
size_t outputs_to_run(const engine::OperatorCall& call, size_t wanted, size_t all) {
  const ops::Schema* schema = find_schema(call.domain, call.op);
  if (!schema || schema->traits.is_random || wanted == 0) return all;
  const auto has_input = [&](size_t i) { return i < call.inputs.size() && call.inputs[i]; };
  const bool updates_cache = ops::updates_cache(*schema, has_input, [&](size_t i) { return i < wanted; });
  while (updates_cache && wanted < all && schema->outputs[wanted].is_cache) ++wanted;
  return wanted;
}

/// The optional outputs of an eager call, which are computed only if they are read.
class Deferred {
 public:
  Deferred(const engine::OperatorCall& call, size_t outputs, Location where)
      : domain_(call.domain),
        op_(call.op),
        attributes_(call.attributes.begin(), call.attributes.end()),
        options_(frontend::eager_options()),
        where_(where),
        outputs_(outputs) {
    for (const Datum& input : call.inputs) inputs_.push_back(input.is_tensor() ? input.array().snapshot() : input);
  }

  const Datum& read(size_t position) {
    const std::scoped_lock lock(mutex_);
    if (!outputs_[position]) {
      const engine::OperatorCall call{domain_, op_, attributes_, inputs_};
      std::vector<Datum> results(outputs_to_run(call, position + 1, outputs_.size()));
      frontend::located(where_, [&] { engine::run_operator(call, results, *options_); });
      outputs_[position] = results[position];
    }
    return outputs_[position];
  }

 private:
  std::string domain_, op_;
  std::vector<Attribute> attributes_;
  std::vector<Datum> inputs_;
  std::shared_ptr<const CompileOptions> options_;
  Location where_;
  os::Mutex mutex_;
  std::vector<Datum> outputs_;
};

void run(const Operator& op, Inputs inputs, std::span<const Attribute> attributes, Outputs outputs, Location where) {
  Data data;
  for (const Value* input : inputs) input ? data.emplace_back(input->datum(where)) : data.emplace_back();
  const engine::OperatorCall call{op.domain, op.name, attributes, {data.data(), data.size()}};
  const bool has_optional = op.required_outputs < outputs.size();
  Data results(has_optional ? outputs_to_run(call, op.required_outputs, outputs.size()) : outputs.size());
  frontend::located(where,
                    [&] { engine::run_operator(call, {results.data(), results.size()}, *frontend::eager_options()); });
  for (size_t i = 0; i < results.size(); ++i) {
    const Type declared = outputs[i].type;
    if (declared && !(results[i].is_tensor() && results[i].array().dtype() == declared.dtype())) {
      check_result(op, declared, results[i].type(), where);
    }
    Access::set(*outputs[i].value, std::move(results[i]));
  }
  if (results.size() == outputs.size()) return;
  const auto deferred = std::make_shared<Deferred>(call, outputs.size(), where);
  for (size_t i = results.size(); i < outputs.size(); ++i) {
    *outputs[i].value = Access::make({.deferred = [deferred, i]() -> const Datum& { return deferred->read(i); }});
  }
}

Value list_value(DType dtype, std::span<const Term> entries) {
  if (std::ranges::none_of(entries, &Term::tensor)) {
    boost::container::small_vector<Scalar, 8> scalars;
    for (const Term& entry : entries) scalars.push_back(entry.literal);
    const int64_t count = std::ssize(entries);
    return Value(
        make_array(dtype, {&count, 1}, {scalars.data(), scalars.size()}, count == 0 ? Location() : entries[0].where));
  }
  std::vector<Value> parts;
  for (const Term& entry : entries) {
    parts.push_back(entry.tensor ? *entry.tensor : Value(make_array(dtype, entry.literal, entry.where)));
  }
  return frontend::Shorthand{entries[0].where}.join(parts);
}

}  // namespace

void apply(const Operator& declared, List<const Value*> all_inputs, std::vector<Attribute> attributes,
           List<Output> all_outputs, Location where) {
  Inputs inputs = all_inputs;
  while (!inputs.empty() && !inputs.back()) inputs = inputs.first(inputs.size() - 1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && !inputs[i]->has_value())
      fail_at(where, "{}: input {} is used before it has a value", declared.name, i);
    if (inputs[i] && frontend::is_quantized(*inputs[i])) {
      const Value loaded = QuantTensor(*inputs[i]).unpack(where);
      std::vector<const Value*> read(inputs.begin(), inputs.end());
      std::ranges::replace(read, inputs[i], &loaded);
      return apply(declared, read, std::move(attributes), all_outputs, where);
    }
  }
  Outputs outputs = all_outputs;
  const Operator op = settle_outputs(declared, attributes, outputs);
  if (frontend::Tracer* tracer = frontend::current_tracer()) {
    record(*tracer, op, inputs, std::move(attributes), outputs, where);
  } else if (needs_model(op)) {
    run_as_model(op, inputs, attributes, outputs, where);
  } else {
    run(op, inputs, attributes, outputs, where);
  }
}

Argument::Argument(DType dtype, const Scalar& scalar, Location where) : Argument(make_array(dtype, scalar, where)) {}
Argument::Argument(DType dtype, std::span<const Term> entries) : owned_(list_value(dtype, entries)), value_(&*owned_) {}
Argument::Argument(Array array) : owned_(Value(std::move(array))), value_(&*owned_) {}
Argument::~Argument() = default;

std::vector<Attribute> with_element(std::vector<Attribute> attributes, const char* name, DType element, DType implied) {
  if (element != implied) attributes.push_back({name, static_cast<int64_t>(element)});
  return attributes;
}

void AttributeList::append(const char* name, AttributeValue value) { attributes_.push_back({name, std::move(value)}); }

bool register_schemas(std::string_view json) {
  const os::Busy busy;
  engine::register_schemas(json);
  return true;
}

void fill(const Value* shape, const AnyTensor& value, Value& result, Location where) {
  const Array& element = value.array(where);
  if (element.size() != 1)
    fail_at(where, "ConstantOfShape: the value must have one element, but is {}", value.type().str());
  const int64_t one = 1;
  apply({.name = "ConstantOfShape"}, {shape}, {{"value", element.snapshot().reshaped({&one, 1})}}, {result}, where);
}

std::vector<Value> split(const Value& input, const Value* sizes, int64_t axis, int64_t count, Location where) {
  std::vector<Attribute> attributes{{"axis", axis}};
  if (!sizes) attributes.push_back({"num_outputs", count});
  if (sizes && count == 0 && sizes->type().dims().size() == 1) count = sizes->type().dims()[0].size;
  if (count <= 0) fail_at(where, "Split: the number of parts is not known: set num_outputs, or give a list of sizes");
  std::vector<Value> parts(static_cast<size_t>(count));
  apply({.name = "Split", .required_outputs = parts.size()}, {&input, sizes}, std::move(attributes),
        std::vector<Output>(parts.begin(), parts.end()), where);
  return parts;
}

}  // namespace clew::detail

namespace clew {

Values call_operator(const std::string& name, const std::vector<Value>& inputs, const CallOptions& options,
                     Location where) {
  const std::string domain = options.domain == "ai.onnx" ? "" : options.domain;
  const bool is_typed = std::ranges::all_of(options.outputs, [](Type type) { return static_cast<bool>(type); });
  if (!detail::find_schema(domain, name, options.version) && (domain.empty() || !is_typed)) {
    frontend::fail_at(where, "the operator '{}' is unknown{}", name,
                      domain.empty() ? "" : " in " + domain + ": give the types of its outputs");
  }
  if (options.outputs.empty()) frontend::fail_at(where, "{}: a call needs at least one output", name);
  std::vector<const Value*> addresses;
  addresses.reserve(inputs.size());
  for (const Value& input : inputs) addresses.push_back(detail::if_given(input));
  std::vector<Value> results(options.outputs.size());
  std::vector<detail::Output> outputs;
  outputs.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i) outputs.emplace_back(results[i], options.outputs[i]);
  detail::apply({domain, name, options.version, results.size()}, addresses, options.attributes, outputs, where);
  return Values(std::move(results));
}

}  // namespace clew
