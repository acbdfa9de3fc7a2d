#include "clew/model_derivatives.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "clew/transforms.h"
#include "frontend/ports.h"
#include "types/fail.h"

namespace clew {
namespace {

using Names = std::vector<std::string>;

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
class Differentiator {
 public:
  Differentiator(const Model& model, Names wrt, Names of)
      : model_(model), of_(std::move(of)), wrt_(std::move(wrt)), inputs_(model.inputs()), outputs_(model.outputs()) {
    if (of_.empty() && outputs_.size() != 1)
      fail("say which output to differentiate, with `of`: {}", fmt::join(frontend::names_of(outputs_), ", "));
    if (of_.empty()) of_ = {outputs_[0].name};
    if (wrt_.empty()) fail("say which inputs or weights to differentiate by, with `wrt`");
    require_reals(outputs_, of_, "output");
    const Values weights = model.weights();
    std::vector<Port> known = inputs_;
    for (const std::string& name : wrt_) {
      if (place_of(inputs_, name) < inputs_.size() || std::ranges::count(weights.names(), name) == 0) continue;
      known.push_back({weight_names_.emplace_back(name), weights[name].type()});
    }
    require_reals(known, wrt_, "input or weight");
  }

  Model gradients() const {
    std::vector<Value> seeds;
    for (const std::string& name : of_)
      seeds.push_back(detail::placeholder(adjoint_name(name), outputs_[place_of(outputs_, name)].type, nullptr));
    return traced(seeds, [&](const std::vector<Value>& given) {
      // The outputs that have seeds come first, and then all of them come along.
      const auto function = [&](const std::vector<Value>& x) {
        const Values all = call(given, x);
        std::vector<Value> results = chosen(all);
        results.insert(results.end(), all.begin(), all.end());
        return results;
      };
      auto [results, adjoints] =
          detail::run_vjp(function, {given.begin() + std::ssize(inputs_), given.end()}, {}, varied(given));
      results.erase(results.begin(), results.begin() + std::ssize(of_));
      for (size_t i = 0; i < adjoints.size(); ++i) results.push_back(named(adjoint_name(wrt_[i]), adjoints[i]));
      return results;
    });
  }

  Model jacobians() const {
    return traced({}, [&](const std::vector<Value>& given) {
      const auto rows = jacobian([&](const std::vector<Value>& x) { return chosen(call(given, x)); })(varied(given));
      const Values all = model_.call(given);
      std::vector<Value> results(all.begin(), all.end());
      for (size_t i = 0; i < of_.size(); ++i) {
        for (size_t j = 0; j < wrt_.size(); ++j)
          results.push_back(named(fmt::format("d{}/d{}", of_[i], wrt_[j]), rows[i][j]));
      }
      return results;
    });
  }

 private:
  /// `body` gets the model's inputs and then the `further` ones. The model's outputs come first among its results.
  template <class Body>
  Model traced(const std::vector<Value>& further, const Body& body) const {
    std::vector<Value> examples;
    for (const Port& port : inputs_) {
      const Value fallback = port.has_default ? model_.weight(port.name) : Value();
      examples.push_back(detail::placeholder(port.name, port.type, nullptr, port.has_default ? &fallback : nullptr));
    }
    examples.insert(examples.end(), further.begin(), further.end());
    const auto with_names = [&](const std::vector<Value>& given) {
      std::vector<Value> results = body(given);
      for (size_t i = 0; i < outputs_.size(); ++i) results[i].set_name(outputs_[i].name);
      return results;
    };
    Model result = trace(with_names, examples);
    result.set_doc(model_.doc());
    for (const auto& [key, value] : model_.metadata()) result.set_metadata(key, value);
    return result;
  }

  /// A model that is a gradient already has "adj_" names.
  std::string adjoint_name(const std::string& of) const {
    std::string name = "adj_" + of;
    for (int order = 2; place_of(inputs_, name) < inputs_.size() || place_of(outputs_, name) < outputs_.size(); ++order)
      name = fmt::format("adj{}_{}", order, of);
    return name;
  }

  std::vector<Value> varied(const std::vector<Value>& given) const {
    std::vector<Value> values;
    for (const std::string& name : wrt_) {
      const size_t place = place_of(inputs_, name);
      values.push_back(place < inputs_.size() ? given[place] : model_.weight(name));
    }
    return values;
  }

  /// With `x` in the place of what is varied.
  Values call(const std::vector<Value>& given, const std::vector<Value>& x) const {
    std::vector<Value> inputs(given.begin(), given.begin() + std::ssize(inputs_)), weights;
    for (size_t i = 0; i < x.size(); ++i) {
      const size_t place = place_of(inputs_, wrt_[i]);
      (place < inputs.size() ? inputs[place] : weights.emplace_back()) = x[i];
    }
    return with_weights(model_, {})(Values(weights, weight_names_), inputs);
  }

  std::vector<Value> chosen(const Values& all) const {
    std::vector<Value> results;
    for (const std::string& name : of_) results.push_back(all[name]);
    return results;
  }

  const Model& model_;
  Names of_, wrt_, weight_names_;
  std::vector<Port> inputs_, outputs_;
};

}  // namespace

Model with_gradients(const Model& model, const Names& wrt, const Names& of) {
  return Differentiator(model, wrt, of).gradients();
}

Model with_jacobians(const Model& model, const Names& wrt, const Names& of) {
  return Differentiator(model, wrt, of).jacobians();
}

}  // namespace clew
