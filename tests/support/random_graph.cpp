#include "support/random_graph.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "clew/error.h"
#include "formats/schema.h"
#include "ir/walk.h"
#include "support/arrays.h"

namespace clew::test {
namespace {

using Shape = std::vector<int64_t>;

int64_t size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

/// A float tensor whose shape the generator knows.
struct Item {
  ir::Value* value;
  Shape shape;
  /// Elements start as small multiples of a half, and stay exact through a couple of products. Only then may a
  /// comparison look at them, as any rounding could tip it.
  int products = 0;

  int64_t rank() const { return std::ssize(shape); }
  bool is_exact() const { return products <= 2; }
};
constexpr int kRounded = 10;

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed), graph_(result_.model.graph.get()) {}

  RandomCase generate() {
    Shape shape(between(0, 9) == 0 ? 0 : between(1, 4));
    do {
      std::ranges::generate(shape, [&] { return size(); });
    } while (size_of(shape) > 20000);
    items_.push_back(input(shape));
    grow(between(1, 12));
    for (size_t i = 0; i < items_.size(); ++i) {
      if (i + 1 < items_.size() && !chance(8)) continue;
      result_.model.output_names.push_back("y" + std::to_string(i));
      graph_->outputs.push_back(items_[i].value);
    }
    loosen_types();
    return std::move(result_);
  }

 private:
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool chance(int64_t one_in) { return between(1, one_in) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> list) {
    return list.begin()[between(0, std::ssize(list) - 1)];
  }
  int64_t size() {
    return chance(40) ? 0 : one_of<int64_t>({1, 1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 17, 31, 32, 33, 64, 70});
  }
  int64_t axis_of(const Item& x) { return between(0, x.rank() - 1); }
  Item pick() { return chance(3) ? items_[between(0, std::ssize(items_) - 1)] : items_.back(); }

  Array data(const Shape& shape) {
    std::vector<double> values(size_of(shape));
    std::ranges::generate(values, [&] { return static_cast<double>(between(-4, 4)) / 2; });
    return floats(shape, values);
  }
  Item input(const Shape& shape) {
    const Array& array = result_.inputs.emplace_back(data(shape)).array();
    return {result_.model.graph->add_input(array.type(), "x" + std::to_string(result_.inputs.size())), shape};
  }
  Item operand(const Shape& shape) {
    if (size_of(shape) > 100000) throw Error("too large");
    return chance(2) ? input(shape) : Item{constant(data(shape)), shape};
  }
  ir::Value* constant(const Array& array) const { return result_.model.graph->add_constant(array); }
  ir::Value* list(const Shape& values) const { return constant(integers({std::ssize(values)}, values)); }

  ir::Value* node(const char* op, std::vector<ir::Value*> inputs, std::vector<Attribute> attributes = {}) const {
    ir::Node* made = graph_->add_node(op, std::move(inputs), 1, std::move(attributes));
    formats::infer(*made);
    return made->outputs[0];
  }
  static Item item(ir::Value* value, int products) {
    Shape shape;
    for (const Dim& dim : value->type.dims()) shape.push_back(dim.size);
    const bool is_known = value->type.has_rank() && std::ranges::all_of(shape, [](int64_t n) { return n >= 0; });
    if (!is_known || shape.size() > 5 || size_of(shape) > 100000) throw Error("not of use");
    return {value, shape, products};
  }
  ir::Value* to_float(ir::Value* value) const { return node("Cast", {value}, {{"to", int64_t{1}}}); }

  Item partner(const Item& x) {
    Item other = items_[between(0, std::ssize(items_) - 1)];
    if (chance(2)) return other;
    Shape shape(x.shape.begin() + between(0, x.rank()), x.shape.end());
    for (int64_t& n : shape) n = n == 1 && chance(2) ? size() : chance(4) ? 1 : n;
    return operand(shape);
  }

  Item elementwise(const Item& x) {
    if (chance(5)) return item(node(one_of({"Neg", "Abs", "Relu"}), {x.value}), x.products);
    if (chance(4)) return item(node(one_of({"Tanh", "Sigmoid", "Erf"}), {x.value}), kRounded);
    const Item y = partner(x);
    if (chance(4) && x.is_exact() && y.is_exact()) {
      return item(node("Where", {node("Less", {x.value, y.value}), x.value, node("Neg", {y.value})}),
                  std::max(x.products, y.products));
    }
    if (chance(3)) return item(node("Mul", {x.value, y.value}), x.products + y.products + 1);
    return item(node(one_of({"Add", "Sub", "Max", "Min"}), {x.value, y.value}), std::max(x.products, y.products));
  }

  ir::Value* reshape(const Item& x) {
    Shape shape = x.shape;
    const int64_t axis = axis_of(x), factor = one_of<int64_t>({1, 2, 3, 4, 16});
    if (axis > 0 && chance(2)) {
      shape[axis - 1] *= shape[axis];
      shape.erase(shape.begin() + axis);
    } else if (shape[axis] % factor == 0 && chance(2)) {
      shape[axis] /= factor;
      shape.insert(shape.begin() + axis + between(0, 1), factor);
    } else {
      std::ranges::shuffle(shape, random_);
    }
    if (size_of(shape) > 0 && chance(2)) shape[between(0, std::ssize(shape) - 1)] = -1;
    return node("Reshape", {x.value, list(shape)}, {{"allowzero", int64_t{size_of(shape) == 0 ? 1 : 0}}});
  }

  ir::Value* view(const Item& x) {
    const int64_t axis = axis_of(x), n = x.shape[axis];
    Shape numbers(x.rank());
    switch (between(0, 6)) {
      case 0:
        std::iota(numbers.begin(), numbers.end(), 0);
        std::ranges::shuffle(numbers, random_);
        return node("Transpose", {x.value}, {{"perm", numbers}});
      case 1: {
        const int64_t step = one_of<int64_t>({1, 1, 2, 3, 5, -1, -2}), low = between(-1, n / 2) - (chance(3) ? n : 0),
                      high = between(n / 2, n + 1);
        return node("Slice", {x.value, list({step > 0 ? low : high}), list({step > 0 ? high : low}), list({axis}),
                              list({step})});
      }
      case 2: {
        if (size_of(x.shape) == 0) throw Error("nothing to pad");
        const std::string mode = one_of({"constant", "constant", "edge", "reflect", "wrap"});
        numbers.resize(2 * x.rank());
        for (size_t i = 0; i < numbers.size(); ++i)
          numbers[i] = chance(2) ? 0 : between(0, std::min<int64_t>(3, x.shape[i % x.rank()] - 1));
        return node("Pad", {x.value, list(numbers), constant(data({}))}, {{"mode", mode}});
      }
      case 3:
        if (n == 0) throw Error("nothing to gather");
        numbers.resize(size());
        std::ranges::generate(numbers, [&] { return between(-n, n - 1); });
        return node("Gather", {x.value, list(numbers)}, {{"axis", axis}});
      case 4:
        std::ranges::generate(numbers, [&] { return chance(2) ? 1 : between(1, 3); });
        return node("Tile", {x.value, list(numbers)});
      case 5:
        numbers = x.shape;
        numbers[axis] = size();
        return node("Concat", {x.value, operand(numbers).value, chance(2) ? node("Neg", {x.value}) : x.value},
                    {{"axis", axis}});
      default: return reshape(x);
    }
  }

  Item reduction(const Item& x) {
    const int64_t axis = axis_of(x), other = axis_of(x);
    const Attribute keepdims{"keepdims", between(0, 1)};
    ir::Value* axes = list(axis == other || chance(2) ? Shape{axis} : Shape{axis, other});
    if (size_of(x.shape) == 0 || chance(4)) return item(node("ReduceSum", {x.value, axes}, {keepdims}), x.products + 1);
    if (x.is_exact() && chance(4)) {
      return item(to_float(node(one_of({"ArgMax", "ArgMin"}), {x.value}, {{"axis", axis}, keepdims})), 1);
    }
    if (x.is_exact() && chance(3))
      return item(node(one_of({"Softmax", "LogSoftmax"}), {x.value}, {{"axis", axis}}), kRounded);
    if (chance(3)) return item(node("Sub", {x.value, node("ReduceMean", {x.value, axes})}), kRounded);
    return item(node(one_of({"ReduceMax", "ReduceMin"}), {x.value, axes}, {keepdims}), x.products);
  }

  Item product(const Item& x) {
    if (size_of(x.shape) == 0) throw Error("ONNX Runtime gets empty products wrong");
    const int64_t width = std::max<int64_t>(size(), 1);
    if (x.rank() > 1 && chance(4)) {
      Shape order(x.rank());
      std::iota(order.begin(), order.end(), 0);
      std::swap(order[x.rank() - 1], order[x.rank() - 2]);
      return item(node("MatMul", {x.value, node("Transpose", {x.value}, {{"perm", order}})}), 2 * x.products + 2);
    }
    if (chance(3))
      return item(node("MatMul", {operand({width, x.shape[std::max<int64_t>(x.rank() - 2, 0)]}).value, x.value}),
                  x.products + 2);
    return item(
        node("MatMul", {x.value, operand(chance(6) ? Shape{x.shape.back()} : Shape{x.shape.back(), width}).value}),
        x.products + 2);
  }

  Item window(const Item& x) {
    if (x.rank() < 3 || size_of(x.shape) == 0) throw Error("not an image");
    Shape taps, strides, pads(2 * (x.rank() - 2));
    for (int64_t i = 0; i < x.rank() - 2; ++i) {
      taps.push_back(between(1, std::min<int64_t>(x.shape[i + 2], 3)));
      strides.push_back(chance(3) ? 2 : 1);
      for (const int64_t side : {i, i + x.rank() - 2}) pads[side] = between(0, taps[i] - 1);
    }
    std::vector<Attribute> attributes{{"kernel_shape", taps}, {"strides", strides}, {"pads", pads}};
    if (chance(3))
      return chance(2) ? item(node("MaxPool", {x.value}, attributes), x.products)
                       : item(node("AveragePool", {x.value}, attributes), kRounded);
    const int64_t groups = std::gcd(x.shape[1], one_of<int64_t>({1, 1, 2, x.shape[1]}));
    const int64_t filters = groups * (groups > 2 ? between(1, 2) : std::max<int64_t>(size(), 1));
    attributes.push_back({"group", groups});
    taps.insert(taps.begin(), {filters, x.shape[1] / groups});
    return item(node("Conv", {x.value, operand(taps).value, operand({filters}).value}, attributes), x.products + 2);
  }

  /// Builds a region, whose own values are out of reach afterwards.
  ir::Region region(const char* name, const std::function<void()>& build) {
    ir::Region made{name, std::make_unique<ir::Graph>()};
    ir::Graph* outer = std::exchange(graph_, made.graph.get());
    const std::vector<Item> visible = items_;
    ++depth_;
    build();
    --depth_;
    items_ = visible;
    graph_ = outer;
    return made;
  }

  /// A few nodes from `x` that end in its shape.
  Item step_from(const Item& x) {
    items_.push_back(x);
    grow(between(0, 3));
    const Item last = items_.back();
    ir::Value* value = last.value;
    if (last.shape != x.shape) value = node("Add", {x.value, node("ReduceSum", {value}, {{"keepdims", int64_t{0}}})});
    return {value, x.shape, last.products + (last.shape != x.shape ? 1 : 0)};
  }

  Item finish_control(ir::Node* made, size_t output, const Shape& shape, int products) const {
    for (ir::Value* value : made->outputs) value->type = Type::tensor(DType::float32);
    made->outputs[output]->type = Type::tensor(DType::float32, {shape.begin(), shape.end()});
    return {made->outputs[output], shape, products};
  }

  Item branch(const Item& x) {
    ir::Value* condition = node("Less", {input({}).value, constant(floats({}, {0}))});
    int products = 0;
    const auto arm = [&] {
      const Item result = step_from(x);
      products = std::max(products, result.products);
      graph_->outputs = {result.value};
    };
    ir::Region then = region("then_branch", arm), otherwise = region("else_branch", arm);
    ir::Node* made = graph_->add_node("If", {condition});
    made->regions.push_back(std::move(then));
    made->regions.push_back(std::move(otherwise));
    return finish_control(made, 0, x.shape, products);
  }

  /// Carries one tensor that is replaced and one that is appended to, and stacks a third.
  Item loop(const Item& x) {
    const int64_t trips = between(1, 3), axis = axis_of(x);
    ir::Region body = region("body", [&] {
      graph_->add_input(Type::tensor(DType::int64, {}));
      ir::Value* goes_on = graph_->add_input(Type::tensor(DType::boolean, {}));
      const Item state{graph_->add_input(x.value->type), x.shape, kRounded};
      ir::Value* log = graph_->add_input(x.value->type);
      ir::Value* next = node("Clip", {step_from(state).value, constant(floats({}, {-2})), constant(floats({}, {2}))});
      graph_->outputs = {goes_on, next, node("Concat", {log, next}, {{"axis", axis}}), state.value};
    });
    ir::Node* made = graph_->add_node(
        "Loop", {constant(integers({}, {trips})), constant(integers({}, {1}, DType::boolean)), x.value, x.value}, 3);
    made->regions.push_back(std::move(body));
    Shape shape = x.shape;
    const int64_t output = between(0, 2);
    if (output == 1) shape[axis] *= trips + 1;
    if (output == 2) shape.insert(shape.begin(), trips);
    return finish_control(made, output, shape, kRounded);
  }

  Item any_node(const Item& x) {
    const int64_t kind = x.rank() == 0 ? 0 : between(0, depth_ < 2 ? 21 : 19);
    if (kind < 6) return elementwise(x);
    if (kind < 12) return item(view(x), x.products);
    if (kind < 15) return reduction(x);
    if (kind < 17) return product(x);
    if (kind < 20) return window(x);
    return kind == 20 ? branch(x) : loop(x);
  }

  void grow(int64_t count) {
    for (int attempts = 0; count > 0 && attempts < 100; ++attempts) {
      const size_t nodes = graph_->nodes.size();
      try {
        items_.push_back(any_node(pick()));
        --count;
      } catch (const Error&) {
        graph_->nodes.resize(nodes);
      }
    }
  }

  void loosen_types() {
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
    formats::infer(result_.model);
  }

  std::mt19937_64 random_;
  RandomCase result_;
  ir::Graph* graph_;
  std::vector<Item> items_;
  int depth_ = 0;
};

}  // namespace

RandomCase random_case(uint64_t seed) { return Generator(seed).generate(); }

}  // namespace clew::test
