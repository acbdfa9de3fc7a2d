#include "oracle/judge.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_map>

#include "clew/error.h"
#include "engine/backends.h"
#include "native/backend.h"
#include "native/library/limits.h"
#include "native/prepared.h"

namespace clew::oracle {
namespace {

/// Far wider than a step of bfloat16, which a float that is right to the last bit but one may tip.
bool is_vague(Range x) {
  return !x.is_exact() && (!x.is_finite() || x.high - x.low > std::max(x.magnitude() / 16, 1e-4));
}

std::string describe(Range x) {
  if (!x.has_numbers()) return "NaN";
  const char* or_nan = x.may_be_nan ? " or NaN" : "";
  if (x.low == x.high) return fmt::format("exactly {:.9g}{}", x.low, or_nan);
  if (std::isinf(x.magnitude())) return fmt::format("from {:.9g} to {:.9g}{}", x.low, x.high, or_nan);
  return fmt::format("{:.9g} ± {:.3g}{}", (x.low + x.high) / 2, (x.high - x.low) / 2, or_nan);
}

std::string fault_in(const Array& got, const Tensor& wanted) {
  if (got.dtype() != wanted.type || !std::ranges::equal(got.shape(), wanted.shape))
    return fmt::format("is {}, but must be {}{}", got.type().str(), name_of(wanted.type), wanted.shape);
  int64_t wrong = 0, first = 0;
  for (int64_t i = 0; i < got.size(); ++i) {
    if (!wanted.elements[i].contains(got.real_at(i)) && wrong++ == 0) first = i;
  }
  if (wrong == 0) return {};
  return fmt::format("has {} wrong elements of {}: number {} is {:.9g}, but must be {}", wrong, got.size(), first,
                     got.real_at(first), describe(wanted.elements[first]));
}

void judge_call(const RandomCase& c, const Subject& subject, const std::vector<Datum>& inputs, Verdict& verdict) {
  const std::vector<Tensor> wanted = interpret(c.model, inputs, subject.rules);
  std::vector<std::string> types;
  for (const Datum& input : inputs) types.push_back(input.type().str());
  const std::string call = fmt::format("call {} with ({})", ++verdict.calls, fmt::join(types, ", "));
  std::vector<Datum> got;
  try {
    got = subject.run(inputs);
  } catch (const Error& error) {
    verdict.error = fmt::format("{}: {}", call, error.what());
  }
  for (size_t i = 0; i < got.size() && verdict.fault.empty(); ++i) {
    verdict.elements += wanted[i].size();
    verdict.vague_elements += std::ranges::count_if(wanted[i].elements, is_vague);
    if (const std::string fault = fault_in(got[i].array(), wanted[i]); !fault.empty())
      verdict.fault = fmt::format("{}: {} {}", call, c.model.output_names[i], fault);
  }
}

std::vector<Datum> run_nodes(const ir::Graph& graph, const std::vector<Datum>& given, const CompileOptions& options) {
  std::unordered_map<const ir::Value*, Datum> known{{nullptr, {}}};
  for (size_t i = 0; i < graph.inputs.size(); ++i) known[graph.inputs[i]] = given[i];
  const auto data_of = [&](const std::vector<ir::Value*>& values) {
    std::vector<Datum> data;
    for (const ir::Value* value : values) data.push_back(value && value->constant ? value->constant : known.at(value));
    return data;
  };
  for (const auto& node : graph.nodes) {
    std::vector<Datum> inputs = data_of(node->inputs), outputs(node->outputs.size());
    if (node->regions.empty()) {
      engine::run_operator({node->domain, node->op, node->attributes, inputs}, outputs, options);
    } else {
      std::ranges::copy(data_of(ir::captures(*node)), std::back_inserter(inputs));
      std::vector<Type> types(inputs.size());
      std::ranges::transform(inputs, types.begin(), &Datum::type);
      engine::compile(ir::isolate(*node, types), options)->run(inputs, outputs);
    }
    for (size_t i = 0; i < outputs.size(); ++i) known[node->outputs[i]] = outputs[i];
  }
  return data_of(graph.outputs);
}

template <class Compile>
Subject compiled_by(const ir::Model& model, const CompileOptions& options, const Compile& compile) {
  const auto run = [&model, compile, code = std::shared_ptr<const ir::Runnable>()](const auto& inputs) mutable {
    if (!code) code = compile();
    std::vector<Datum> outputs(model.graph->outputs.size());
    code->run(inputs, outputs);
    return outputs;
  };
  return {run, {.allows_winograd = options.winograd}};
}

}  // namespace

Subject compiled(const ir::Model& model, const CompileOptions& options) {
  return compiled_by(model, options, [&model, options] { return engine::compile(model, options); });
}

Subject scheduled_at_random(const ir::Model& model, const CompileOptions& options, uint64_t seed) {
  return compiled_by(model, options, [&model, options, seed] {
    ir::Model prepared = ir::clone(model);
    native::Host host = engine::prepare_for_native(prepared, options);
    host.schedule_seed = seed;
    host.observe = [](std::string_view /*pass*/, const auto& /*text*/) {};
    return native::compile(std::move(prepared), std::move(host));
  });
}

Subject prepared(const ir::Model& model, const CompileOptions& options, int64_t slack) {
  const auto run = [&model, options, slack](const std::vector<Datum>& inputs) {
    ir::Model ranked = ir::clone(model);
    ir::Preparation preparation;
    for (size_t i = 0; i < inputs.size(); ++i) {
      ir::Value& input = *ranked.graph->inputs[i];
      const Array& given = inputs[i].array();
      if (!input.type.has_rank()) input.type = Type::tensor(given.dtype(), std::vector<Dim>(given.rank()));
      for (size_t axis = 0; axis < given.rank(); ++axis) {
        if (input.type.dims()[axis].is_fixed()) continue;
        int64_t& most = preparation.most[native::name_of_size(input, axis)];
        most = std::max({most, given.shape()[axis] + slack, int64_t{1}});
      }
    }
    const native::Host host = engine::prepare_for_native(ranked, options);
    std::vector<Datum> outputs(model.graph->outputs.size());
    native::open_prepared(ranked, host, preparation)->run(inputs, outputs);
    return outputs;
  };
  return {run, {.allows_winograd = options.winograd}};
}

Subject node_by_node(const ir::Model& model, const CompileOptions& options) {
  return {[&model, options](const auto& inputs) { return run_nodes(*model.graph, inputs, options); },
          {.allows_winograd = false, .rounds_every_node = true}};
}

Verdict judge(const RandomCase& c, const Subject& subject) {
  Verdict verdict;
  try {
    judge_call(c, subject, c.inputs, verdict);
  } catch (const Undefined& error) {
    verdict.fault = fmt::format("the reference refuses the first inputs: {}", error.what());
  }
  for (const std::vector<Datum>& inputs : c.other_inputs) {
    if (verdict.calls > 1 || !verdict.fault.empty() || !verdict.error.empty()) break;
    try {
      judge_call(c, subject, inputs, verdict);
    } catch (const Undefined&) {
      continue;
    }
  }
  return verdict;
}

}  // namespace clew::oracle
