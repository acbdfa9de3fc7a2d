#include "oracle/generator/draft.h"

#include "clew/error.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "support/arrays.h"

namespace clew::oracle {

void only_if(bool suits) {
  if (!suits) throw Error("the node does not suit its operands");
}

Item::Item(ir::Value* value) : value(value) {
  only_if(value->type.has_rank() && std::ranges::all_of(value->type.dims(), &Dim::is_fixed));
  for (const Dim& dim : value->type.dims()) shape.push_back(dim.size);
}

Draft::Draft(uint64_t seed)
    : Dice(seed),
      type(chance(8) ? one_of({DType::float16, DType::float16, DType::bfloat16}) : DType::float32),
      is_tame(type == DType::float32 && chance(3)),
      graph_(case_.model.graph.get()),
      inputs_one_in_(one_of<int64_t>({1, 2, 2, 2, 100})) {}

Item Draft::input(const Ints& shape, Data kind) {
  const Array& array = case_.inputs.emplace_back(random_reals(*this, kind, type, shape)).array();
  input_kinds_.push_back(kind);
  return case_.model.graph->add_input(array.type(), "x" + std::to_string(case_.inputs.size()));
}

Item Draft::operand(const Ints& shape, Data kind) {
  only_if(items.empty() || size_of(shape) <= kLargestItem);
  const bool is_input = items.empty() && case_.inputs.empty() ? !chance(12) : chance(inputs_one_in_);
  return is_input ? input(shape, kind) : weight(shape, kind);
}

ir::Value* Draft::integer(int64_t value, DType of) const { return constant(test::integers({}, {value}, of)); }
ir::Value* Draft::list(const Ints& values) const { return constant(test::integers({std::ssize(values)}, values)); }

ir::Value* Draft::node(const char* op, std::vector<ir::Value*> inputs, std::vector<Attribute> attributes,
                       const char* domain) const {
  ir::Node* made = graph_->add_node(op, std::move(inputs), 1, std::move(attributes), domain);
  ops::infer(*made);
  return made->outputs[0];
}

ir::Region Draft::region(const char* name, const std::function<void()>& build) {
  ir::Region made{name, std::make_unique<ir::Graph>()};
  ir::Graph* outer = std::exchange(graph_, made.graph.get());
  const std::vector<Item> visible = items;
  ++depth_;
  build();
  --depth_;
  items = visible;
  graph_ = outer;
  return made;
}

void Draft::grow(int64_t count, const std::function<Item()>& make) {
  for (int64_t tries = 20 * count; count > 0 && tries > 0; --tries) {
    const size_t nodes = graph_->nodes.size();
    try {
      const Item made = make();
      only_if(made.rank() <= 5 && made.size() <= kLargestItem);
      items.push_back(made);
      --count;
    } catch (const Error&) {
      graph_->nodes.resize(nodes);
    }
  }
}

void Draft::loosen_types() {
  const int64_t style = between(0, 3);
  if (style == 0) return;
  ir::for_each_graph(*graph_, [&](ir::Graph& graph) {
    for (const auto& made : graph.nodes) {
      for (ir::Value* output : made->outputs) output->type = Type::tensor(output->type.dtype());
    }
    for (ir::Value* value : graph.inputs) {
      std::vector<Dim> dims(value->type.dims().begin(), value->type.dims().end());
      for (Dim& dim : dims) {
        if (&graph != graph_ || style == 1 || chance(2))
          dim = &graph != graph_ || chance(3) ? Dim() : Dim("n" + std::to_string(dim.size));
      }
      value->type = Type::tensor(value->type.dtype(), dims);
    }
  });
  ops::infer(case_.model);
}

/// Changes one size of the first input, wherever it is open.
std::vector<Datum> Draft::other_inputs() {
  const Sizes first = case_.inputs[0].array().shape();
  const int64_t from = first.empty() ? 1 : first[between(0, std::ssize(first) - 1)];
  const int64_t to = chance(4) ? between(0, 1) : between(from / 2, from + 2);
  std::vector<Datum> inputs;
  for (size_t i = 0; i < case_.inputs.size(); ++i) {
    const Sizes before = case_.inputs[i].array().shape();
    Ints shape(before.begin(), before.end());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == from && !graph_->inputs[i]->type.dims()[axis].is_fixed()) shape[axis] = to;
    }
    inputs.emplace_back(random_reals(*this, i == 0 ? wild({any_data(*this)}) : input_kinds_[i], type, shape));
  }
  return inputs;
}

RandomCase Draft::finish() {
  for (size_t i = 0; i < items.size(); ++i) {
    if (i + 1 < items.size() && !chance(6)) continue;
    case_.model.output_names.push_back("y" + std::to_string(i));
    graph_->outputs.push_back(items[i]);
  }
  loosen_types();
  const auto is_small = [](const Datum& input) { return input.array().size() <= kLargestItem; };
  if (!case_.inputs.empty() && std::ranges::all_of(case_.inputs, is_small))
    case_.other_inputs = {other_inputs(), other_inputs()};
  return std::move(case_);
}

}  // namespace clew::oracle
