#include "transforms/expand.h"

#include <algorithm>
#include <map>

#include "ir/rewrite.h"
#include "ir/walk.h"
#include "ops/effects.h"
#include "ops/transformations.h"
#include "transforms/batching/batch.h"
#include "transforms/control.h"
#include "transforms/derivatives/modes.h"
#include "types/fail.h"

namespace clew::transforms {
namespace {

Terms or_zeros(Terms derivatives, const Terms& models) {
  for (size_t i = 0; i < models.size(); ++i) derivatives[i] = derivatives[i] ? derivatives[i] : zeros_like(models[i]);
  return derivatives;
}

/// The function, written into the current graph.
struct Application {
  /// Copies, as the function may also capture the values that it is given.
  Terms arguments;
  size_t first;
  Terms results;

  Application(const ir::Graph& function, const Terms& given) {
    for (const Term x : given) arguments.push_back(op("Identity", {x}));
    first = current_graph().nodes.size();
    results = terms_of(spliced(function, values_of(arguments)));
    // Seeds are fitted to the results, whose ranks may show only now.
    simplify_control(first);
  }
};

/// Makes the call fail unless the seed has the shape that it should.
Term checked(Term seed, Term model) {
  if (!seed.type().is_tensor() || (seed.type().has_rank() && same_shape(seed, model))) return seed;
  // The first two steps fail unless the seed stays as it is when broadcast, and the last unless it has all the
  // elements.
  const Term spread = expand(seed, shape(model));
  return reshape_like(builder().reshape(spread.value(), op("Shape", {seed}).value()), model);
}

Terms jvp(const Step& s, const ir::Graph& function) {
  const Terms x = part(s.inputs(), 0, function.inputs.size());
  Terms seeds = part(s.inputs(), x.size());
  for (size_t i = 0; i < seeds.size(); ++i) seeds[i] = checked(seeds[i], x[i]);
  const Application f(function, x);
  return joined(f.results, or_zeros(push_forward(f.first, f.arguments, seeds, f.results), f.results));
}

Terms vjp(const Step& s, const ir::Graph& function) {
  const Application f(function, part(s.inputs(), 0, function.inputs.size()));
  Terms seeds = part(s.inputs(), f.arguments.size());
  for (size_t i = 0; i < seeds.size(); ++i) seeds[i] = checked(seeds[i], f.results[i]);
  if (seeds.empty()) seeds = {reshape_like(number(f.results[0].dtype(), 1), f.results[0])};
  return joined(f.results, or_zeros(pull_back(f.first, f.arguments, f.results, seeds), f.arguments));
}

Terms vmap(const Step& s, ir::Graph& function) {
  const Term count = size(s[0], 0);
  Mappeds arguments;
  for (const Term x : s.inputs()) {
    // This fails unless the lengths agree.
    arguments.push_back({same_size(x, 0, s[0], 0) ? x : reshape(x, joined({count}, part(shape(x), 1))), true});
  }
  Terms results;
  for (const Mapped& y : batch(function, arguments, count, Draws::own)) results.push_back(for_all_items(y, count));
  return results;
}

/// An identity matrix with a row for each element of some tensors, cut into a batch of seeds for each of them.
struct Basis {
  Terms models, starts{size(0)};

  explicit Basis(Terms tensors) : models(std::move(tensors)) {
    for (const Term x : models) starts.push_back(starts.back() + product(shape(x)));
  }
  Term count() const { return starts.back(); }
  Mappeds seeds() const {
    Mappeds all;
    for (size_t i = 0; i < models.size(); ++i) {
      const Term is_own = equal(iota(count(), 1), iota(product(shape(models[i]))) + starts[i]);
      all.push_back({reshape(cast(is_own, models[i].dtype()), joined({count()}, shape(models[i]))), true});
    }
    return all;
  }
  /// The rows of a batch that belong to one tensor, in its shape.
  Term rows(const Mapped& batch, size_t i) const {
    const Term all = for_all_items(batch, count());
    return reshape(models.size() == 1 ? all : slice(all, 0, starts[i], starts[i + 1]),
                   joined(shape(models[i]), part(shape(all), 1)));
  }

  /// Maps what `derive` writes, from one seed for each tensor, over all the seeds.
  Mappeds sweep(const std::function<Terms(const Terms& seeds)>& derive) const {
    ir::Graph& linear = *workspace().retired.emplace_back(std::make_unique<ir::Graph>());
    {
      const Writing writing(linear);
      for (const Term x : models) linear.add_input(x.type());
      linear.outputs = values_of(derive(terms_of(linear.inputs)));
    }
    return batch(linear, seeds(), count(), Draws::shared);
  }
};

std::optional<int64_t> total_count(const ir::Values& values) {
  int64_t total = 0;
  for (const Term x : values) {
    if (!fixed_count(x)) return {};
    total += *fixed_count(x);
  }
  return total;
}

/// Forward mode takes a sweep for each element of the arguments, and reverse mode one for each of the results.
bool prefers_reverse(const Step& s, const ir::Graph& function) {
  if (const auto* mode = s.node.find<std::string>("mode")) return *mode == "reverse";
  const auto arguments = total_count(function.inputs), results = total_count(function.outputs);
  return results && (!arguments || *results < *arguments);
}

Terms jacobian_by_columns(const Step& s, const ir::Graph& function) {
  const Basis basis(s.inputs());
  const Mappeds columns = basis.sweep([&](const Terms& seeds) {
    const Application f(function, s.inputs());
    return or_zeros(push_forward(f.first, f.arguments, seeds, f.results), f.results);
  });
  Terms blocks;
  for (const Mapped& y : columns) {
    for (size_t i = 0; i < s.node.inputs.size(); ++i) {
      const Term block = basis.rows(y, i);
      blocks.push_back(cast(move_axes(block, 0, block.rank() - s[i].rank(), s[i].rank()), s[i].dtype()));
    }
  }
  return blocks;
}

Terms jacobian_by_rows(const Step& s, const ir::Graph& function) {
  const Application f(function, s.inputs());
  if (f.results.size() == 1 && f.results[0].rank() == 0)
    return or_zeros(pull_back(f.first, f.arguments, f.results, {number(f.results[0].dtype(), 1)}), f.arguments);
  const PullBack adjoints_for = prepare_pull_back(f.first, f.arguments, f.results);
  const Basis basis(f.results);
  const Mappeds rows = basis.sweep([&](const Terms& seeds) { return or_zeros(adjoints_for(seeds), f.arguments); });
  Terms blocks;
  for (size_t i = 0; i < f.results.size(); ++i) {
    for (const Mapped& x : rows) blocks.push_back(basis.rows(x, i));
  }
  return blocks;
}

Terms expansion(const Step& s) {
  ir::Graph& function = s.node.region("body");
  if (s.node.op == "Jvp") return jvp(s, function);
  if (s.node.op == "Vjp") return vjp(s, function);
  if (s.node.op == "Vmap") return vmap(s, function);
  return prefers_reverse(s, function) ? jacobian_by_rows(s, function) : jacobian_by_columns(s, function);
}

/// Inner ones go first.
void expand_in(ir::Graph& graph) {
  const auto rule = [](const ir::Builder& b, ir::Node& node) {
    if (!ops::is_transformation(node)) return ir::Values();
    expand_in(node.region("body"));
    const Writing writing(b.graph());
    const Writing at_line(node);
    const Terms results = expansion({node});
    retire_regions(node);
    return values_of(results);
  };
  ir::replace_nodes(graph, rule);
}

/// Other code only guesses that sizes of one name are equal. The transformations rely on it, so it is checked first.
void check_named_sizes(ir::Graph& root) {
  std::map<std::string, Extent> first;
  auto rest = ir::take_nodes(root);
  for (ir::Value* input : root.inputs) {
    for (const int64_t axis : range(0, std::ssize(input->type.dims()))) {
      const std::string& name = input->type.dims()[axis].name;
      const auto [earlier, is_new] = first.try_emplace(name, Extent{input, axis});
      if (is_new || name.empty()) continue;
      const auto measure = [](const Extent& x) {
        return scalar(op("Shape", {x.value}, {{"start", x.axis}, {"end", x.axis + 1}}));
      };
      const Term a = measure(earlier->second), b = measure({input, axis});
      builder().add(ops::effect(
          true,
          {fmt::format("a derivative or a vmap needs the sizes named '{}' to be equal, but they are ", name), " and ",
           ""},
          values_of(Terms{equal(a, b), a, b})));
    }
  }
  std::ranges::move(rest, std::back_inserter(root.nodes));
}

}  // namespace

void settle_modes(const ir::Graph& graph) {
  ir::for_each_node(graph, [](ir::Node& node) {
    if (ops::is_transformation(node) && node.op == "Jacobian")
      node.set("mode", prefers_reverse({node}, node.region("body")) ? "reverse" : "forward");
  });
}

bool has_transformations(const ir::Graph& graph) {
  bool found = false;
  ir::for_each_node(graph, [&](const ir::Node& node) { found |= ops::is_transformation(node); });
  return found;
}

void expand_transformations(ir::Graph& root, ir::Model& model, const passes::Evaluator& evaluate) {
  Workspace workspace{model, root, evaluate};
  const Writing writing(workspace);
  expand_in(root);
  check_named_sizes(root);
}

}  // namespace clew::transforms
