#include <fmt/ranges.h>

#include <algorithm>

#include "clew/transforms.h"
#include "commands.h"
#include "frontend/ports.h"
#include "types/fail.h"

namespace clew::cli {
namespace {

size_t place_of(const std::vector<Port>& ports, const std::string& name) {
  return std::ranges::find(ports, name, &Port::name) - ports.begin();
}

void require_reals(const std::vector<Port>& ports, const std::vector<std::string>& names, std::string_view role) {
  for (const std::string& name : names) {
    const size_t place = place_of(ports, name);
    if (place == ports.size())
      fail("the model has no {} named '{}'; it has {}", role, name, fmt::join(frontend::names_of(ports), ", "));
    if (!is_real(ports[place].type.dtype())) fail("'{}' is {}, which has no derivative", name, ports[place].type.str());
    if (std::ranges::count(names, name) > 1) fail("'{}' is listed twice", name);
  }
}

/// A weight that is differentiated stays a weight.
class GradientModel {
 public:
  GradientModel(const Model& model, const GradArguments& arguments)
      : model_(model), of_(arguments.of), inputs_(model.inputs()), outputs_(model.outputs()) {
    if (of_.empty() && outputs_.size() > 1)
      fail("say which output to differentiate, with --of: {}", fmt::join(frontend::names_of(outputs_), ", "));
    if (of_.empty()) of_ = {outputs_[0].name};
    require_reals(outputs_, of_, "output");
    const Values weights = model.weights();
    std::vector<Port> known = inputs_;
    for (const std::string& name : wrt_ = arguments.wrt) {
      if (place_of(inputs_, name) < inputs_.size() || std::ranges::count(weights.names(), name) == 0) continue;
      known.push_back({weight_names_.emplace_back(name), weights[name].type()});
    }
    require_reals(known, wrt_, "input or weight");
  }

  Model make() const {
    std::vector<Value> examples;
    for (const Port& port : inputs_) {
      const Value fallback = port.has_default ? model_.weight(port.name) : Value();
      examples.push_back(detail::placeholder(port.name, port.type, nullptr, port.has_default ? &fallback : nullptr));
    }
    for (const std::string& name : of_)
      examples.push_back(detail::placeholder(adjoint_name(name), outputs_[place_of(outputs_, name)].type, nullptr));
    Model result = trace([&](const std::vector<Value>& given) { return body(given); }, examples);
    result.set_doc(model_.doc());
    for (const auto& [key, value] : model_.metadata()) result.set_metadata(key, value);
    return result;
  }

 private:
  /// A model that is a gradient already has "adj_" names.
  std::string adjoint_name(const std::string& of) const {
    std::string name = "adj_" + of;
    for (int order = 2; place_of(inputs_, name) < inputs_.size() || place_of(outputs_, name) < outputs_.size(); ++order)
      name = fmt::format("adj{}_{}", order, of);
    return name;
  }

  std::vector<Value> body(const std::vector<Value>& given) const {
    std::vector<Value> varied, seeds(given.begin() + std::ssize(inputs_), given.end());
    for (const std::string& name : wrt_) {
      const size_t place = place_of(inputs_, name);
      varied.push_back(place < inputs_.size() ? given[place] : model_.weight(name));
    }
    // The outputs that have seeds come first, and then all of them come along.
    const auto function = [&](const std::vector<Value>& x) {
      std::vector<Value> inputs(given.begin(), given.begin() + std::ssize(inputs_)), weights;
      for (size_t i = 0; i < x.size(); ++i) {
        const size_t place = place_of(inputs_, wrt_[i]);
        (place < inputs.size() ? inputs[place] : weights.emplace_back()) = x[i];
      }
      const Values all = with_weights(model_, {})(Values(weights, weight_names_), inputs);
      std::vector<Value> results;
      for (const std::string& name : of_) results.push_back(all[name]);
      results.insert(results.end(), all.begin(), all.end());
      return results;
    };
    auto [results, adjoints] = detail::run_vjp(function, seeds, {}, varied);
    results.erase(results.begin(), results.begin() + std::ssize(of_));
    for (size_t i = 0; i < results.size(); ++i) results[i].set_name(outputs_[i].name);
    for (size_t i = 0; i < adjoints.size(); ++i) results.push_back(named(adjoint_name(wrt_[i]), adjoints[i]));
    return results;
  }

  const Model& model_;
  std::vector<std::string> of_, wrt_, weight_names_;
  std::vector<Port> inputs_, outputs_;
};

}  // namespace

void grad(const GradArguments& arguments) {
  GradientModel(load(arguments.model), arguments).make().save(arguments.out);
}

}  // namespace clew::cli
