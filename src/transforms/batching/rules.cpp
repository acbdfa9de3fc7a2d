#include "transforms/batching/rules.h"

#include <algorithm>

#include "transforms/control.h"
#include "transforms/equations.h"

namespace clew::transforms {
namespace {

int64_t shifted(int64_t axis) { return axis < 0 ? axis : axis + 1; }
Integers shifted(Integers axes) {
  for (int64_t& axis : axes) axis = shifted(axis);
  return axes;
}

/// For a rule that needs the other inputs to be shared.
BatchRule of_first(const BatchRule& rule) {
  return [=](const Batch& b) { return b.is_only_first_batched() ? rule(b) : Terms(); };
}

/// The same node, with one input changed.
Terms with_input(const Batch& b, size_t i, Term input, const Attributes& changes = {}) {
  Terms inputs = b.terms();
  inputs.resize(std::max(inputs.size(), i + 1));
  inputs[i] = input;
  return again(b.node, inputs, changes);
}

Terms pointwise(const Batch& b) {
  Terms inputs = b.terms();
  for (size_t i = 0; i < inputs.size() && inputs.size() > 1; ++i) {
    if (b.is_batched(i)) inputs[i] = with_item_rank(inputs[i], b.result().rank());
  }
  if (b.node.is("PRelu")) inputs[0] = b.all(0);
  if (!b.node.is("Clip") || b.is_only_first_batched()) return again(b.node, inputs);
  inputs.resize(3);
  const Term raised = inputs[1] ? max(inputs[0], inputs[1]) : inputs[0];
  return {inputs[2] ? min(raised, inputs[2]) : raised};
}

Terms as_it_is(const Batch& b) { return again(b.node, b.terms()); }
Terms along_axis(const Batch& b) { return again(b.node, b.terms(), {{"axis", b.axis() + 1}}); }

Terms all_along_axis(const Batch& b) {
  Terms inputs;
  for (size_t i = 0; i < b.in.size(); ++i) inputs.push_back(b.all(i));
  return again(b.node, inputs, {{"axis", b.axis() + 1}});
}

Terms reduction(const Batch& b) {
  return with_input(b, 1, integers(shifted(b.reduced_axes())), {{"noop_with_empty_axes", 1}});
}

BatchRule along_input_axis(size_t input) {
  return of_first([=](const Batch& b) {
    return b[input] ? with_input(b, input, scalar(size(b.axes(input, 0)[0] + 1))) : as_it_is(b);
  });
}

Terms reshaping(const Batch& b) {
  if (fixed_count(b.result())) return {reshape(b.term(0), joined({b.count}, shape(b.result())))};
  return with_input(b, 1, concat({b.count, b.term(1)}, 0));
}

Terms flattening(const Batch& b) {
  const Terms item = b.item_shape(0);
  const size_t axis = b.integer("axis") == b[0].rank() ? item.size() : b.axis();
  return {reshape(b.term(0), {b.count, product(part(item, 0, axis)), product(part(item, axis))})};
}

Terms squeezing(const Batch& b) {
  Integers axes = b.constants(1, "the axes");
  for (int64_t axis = 0; !b[1] && axis < b[0].rank(); ++axis) {
    if (!b[0].type().dims()[axis].is_fixed()) return {};
    if (b[0].type().dims()[axis].size == 1) axes.push_back(axis);
  }
  return {b.node.is("Squeeze") ? squeeze(b.term(0), shifted(axes)) : unsqueeze(b.term(0), shifted(axes))};
}

Terms transposing(const Batch& b) {
  Integers reversed = range(0, b[0].rank());
  std::ranges::reverse(reversed);
  return {permute(b.term(0), joined({0}, shifted(b.list("perm", reversed))))};
}

Terms expanding(const Batch& b) { return {op("Expand", {with_item_rank(b.term(0), b.result().rank()), b.term(1)})}; }

Terms slicing(const Batch& b) {
  if (!b[3] && !fixed_count(b[1])) return {};
  return with_input(b, 3, builder().list(shifted(b.axes(3, fixed_count(b[1]).value_or(0))), b[1].dtype()));
}

Terms padding(const Batch& b) { return with_input(b, 3, integers(shifted(b.axes(3, b[0].rank())))); }

Terms resizing(const Batch& b) {
  return again(b.node, b.terms(), {{"axes", shifted(b.list("axes", range(0, b[0].rank())))}});
}

Terms gathering(const Batch& b) {
  const int64_t axis = b.axis();
  if (!b.is_batched(1)) return along_axis(b);
  if (!b.is_batched(0)) return {move_axes(gather(b.term(0), b.term(1), axis), axis, 0)};
  const Term indices = unsqueeze(cast(b.term(1), DType::int64), {-1});
  const Term rows = op("GatherND", {move_axes(b.term(0), axis + 1, 1), indices}, {{"batch_dims", 1}});
  return {move_axes(rows, 1, axis + 1, b[1].rank())};
}

Terms gathering_by_tuples(const Batch& b) {
  const int64_t batch_axes = b.integer("batch_dims");
  if (!b.is_batched(0) && batch_axes == 0) return as_it_is(b);
  return {op("GatherND", {b.all(0), b.all(1)}, {{"batch_dims", batch_axes + 1}})};
}

/// One element or row at a constant place, as `with` writes it, needs no scatter.
Terms replacing_one_row(const Batch& b) {
  const auto place = b.is_batched(1) ? std::nullopt : fixed(b.term(1));
  if (!place || may_fail_on_data(b.node) || b.text("reduction") != "none") return {};
  const Term x = b.all(0), count = size(x, 1), start = *place < 0 ? count + *place : size(*place);
  const Term row = reshape(b.all(2), joined({b.count, size(1)}, part(shape(x), 2)));
  return {concat({slice(x, 1, 0, start), row, slice(x, 1, start + 1, count)}, 1)};
}

Terms scattering_by_tuples(const Batch& b) {
  if (Terms joined_rows = replacing_one_row(b); !joined_rows.empty()) return joined_rows;
  const Term tuples = b.all(1);
  const int64_t last = tuples.rank() - 1;
  const Term items = expand(iota(b.count, last), joined(part(shape(tuples), 0, last), sizes({1})));
  return again(b.node, {b.all(0), concat({items, tuples}, last), b.all(2)});
}

Terms matrix_product(const Batch& b) {
  const int64_t left = b[0].rank(), right = b[1].rank();
  // The items of a vector are the rows of one product.
  if (!b.is_batched(1) && right <= 2) return as_it_is(b);
  if (!b.is_batched(0) && left <= 2 && right == 1)
    return {op("MatMul", {b.term(1), left == 2 ? transposed(b.term(0)) : b.term(0)})};
  Terms factors{left == 1 ? unsqueeze(b.term(0), {-2}) : b.term(0),
                right == 1 ? unsqueeze(b.term(1), {-1}) : b.term(1)};
  for (const size_t i : {0, 1}) {
    if (b.is_batched(i)) factors[i] = with_item_rank(factors[i], std::max<int64_t>({left, right, 2}));
  }
  return {squeeze(op("MatMul", factors), joined(Integers(left == 1 ? 1 : 0, -2), Integers(right == 1 ? 1 : 0, -1)))};
}

Terms contraction(const Batch& b) {
  Equation equation(b);
  const char letter = equation.unused_letter();
  for (size_t i = 0; i < b.in.size(); ++i) equation.inputs[i].insert(0, b.is_batched(i) ? 1 : 0, letter);
  equation.result.insert(0, 1, letter);
  return {equation.apply(b.terms())};
}

/// For an operator with a batch of its own, along the first axis of its first `inputs`. The items join that.
BatchRule into_own_batch(size_t inputs) {
  return [=](const Batch& b) -> Terms {
    if (b.flag("training_mode")) return {};
    Terms operands = b.terms();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (i >= inputs && b.is_batched(i)) return {};
      if (i >= inputs) continue;
      const Terms item = b.item_shape(i);
      operands[i] = reshape(b.all(i), joined({b.count * item[0]}, part(item, 1)));
    }
    Terms results = again(b.node, operands);
    // MaxPool's indices count through the whole input.
    if (b.node.is("MaxPool") && b.node.output(1)) results[1] = results[1] % max(product(b.item_shape(0)), 1);
    for (Term& y : results) y = y ? reshape(y, joined({b.count, b.item_shape(0)[0]}, part(shape(y), 1))) : y;
    return results;
  };
}

/// Items with filters of their own become groups.
Terms convolution(const Batch& b) {
  const Term bias = b.term(2);
  Term y;
  if (!b.is_batched(1) && !b.is_batched(2)) return into_own_batch(1)(b);
  if (!b.is_batched(0) && !b.is_batched(1)) {
    y = again(b.node, {b.term(0), b.term(1)})[0];
  } else if (!b.is_batched(1)) {
    y = into_own_batch(1)({{b.node}, part(b.in, 0, 2), b.count})[0];
  } else {
    const bool shares_image = !b.is_batched(0) && b.node.is("Conv") && b.integer("group") == 1;
    if (!shares_image && fixed(b.count).value_or(0) == 0) return {};
    const Terms image = b.item_shape(0), filters = b.item_shape(1);
    const Term x = shares_image
                       ? b.term(0)
                       : reshape(move_axes(b.all(0), 0, 1), joined({image[0], b.count * image[1]}, part(image, 2)));
    const Term weights = reshape(b.term(1), joined({b.count * filters[0]}, part(filters, 1)));
    y = again(b.node, {x, weights}, {{"group", shares_image ? 1 : b.integer("group") * *fixed(b.count)}})[0];
    const Term channels = b.node.is("Conv") ? filters[0] : filters[1] * b.integer("group");
    y = move_axes(reshape(y, joined({image[0], b.count, channels}, part(shape(y), 2))), 1, 0);
  }
  if (!bias) return {y};
  return {y + with_trailing(b.is_batched(2) ? unsqueeze(bias, {1}) : bias, b[0].rank() + (b.is_batched(2) ? 1 : -1))};
}

Terms random_numbers(const Batch& b) {
  Attributes attributes = b.node.attributes;
  std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "shape"; });
  const Term model = filled(b.result().dtype(), joined({b.count}, sizes(b.list("shape"))), 0);
  return {op(b.node.op + "Like", {model}, attributes)};
}

Terms random_like(const Batch& b) { return b.is_batched(1) || b.is_batched(2) ? Terms() : with_input(b, 0, b.all(0)); }

}  // namespace

Term for_all_items(const Mapped& x, Term count) {
  return x.is_batched ? x.term : expand(x.term, joined({count}, shape(x.term)));
}

Term with_item_rank(Term batched, int64_t rank) { return unsqueeze(batched, range(1, 2 + rank - batched.rank())); }

bool Batch::is_only_first_batched() const {
  return is_batched(0) && std::ranges::none_of(part(in, 1), &Mapped::is_batched);
}

Terms Batch::terms() const {
  Terms all;
  for (const Mapped& x : in) all.push_back(x.term);
  return all;
}

const BatchRule* batch_rule_of(const ir::Node& node) {
  static const BatchRule for_pointwise = pointwise;
  static const Table<BatchRule> table{Rows<BatchRule>{
      {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
       "ReduceSumSquare",
       of_first(reduction)},
      {"ArgMax ArgMin Softmax LogSoftmax Hardmax LpNormalization Split TopK LayerNormalization RMSNormalization",
       of_first(along_axis)},
      {"Concat GatherElements ScatterElements", all_along_axis},
      {"Trilu Det", of_first(as_it_is)},
      {"CumSum CumProd", along_input_axis(1)},
      {"DFT", along_input_axis(2)},
      {"OneHot",
       of_first([](const Batch& b) { return again(b.node, b.terms(), {{"axis", shifted(b.integer("axis"))}}); })},
      {"Reshape", of_first(reshaping)},
      {"Flatten", flattening},
      {"Squeeze Unsqueeze", of_first(squeezing)},
      {"Transpose", transposing},
      {"Expand", of_first(expanding)},
      {"Tile", of_first([](const Batch& b) { return with_input(b, 1, concat({size(1), b.term(1)}, 0)); })},
      {"Slice", of_first(slicing)},
      {"Pad", of_first(padding)},
      {"Resize", of_first(resizing)},
      {"Gather", gathering},
      {"GatherND", gathering_by_tuples},
      {"ScatterND", scattering_by_tuples},
      {"MatMul", matrix_product},
      {"Einsum", contraction},
      {"Conv ConvTranspose", convolution},
      {"AveragePool MaxPool LpPool Col2Im BatchNormalization InstanceNormalization GroupNormalization LRN",
       into_own_batch(1)},
      {"GridSample", into_own_batch(2)},
      {"RandomNormal RandomUniform", random_numbers},
      {"RandomNormalLike RandomUniformLike Bernoulli Dropout", random_like},
  }};
  return is_pointwise(node) ? &for_pointwise : table.find(node);
}

}  // namespace clew::transforms
