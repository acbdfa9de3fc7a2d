#include "transforms/derivatives/tape.h"

#include <algorithm>
#include <unordered_set>

#include "ir/own_derivatives.h"
#include "ir/rewrite.h"
#include "ir/splice.h"
#include "ir/walk.h"
#include "ops/sizes.h"
#include "ops/traits.h"
#include "transforms/steadiness.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::transforms {
namespace {

/// Computing these again takes no longer than storing and loading their results.
constexpr std::string_view kCheap =
    "Abs Add And Cast Clip Concat Equal Flatten Gather Greater GreaterOrEqual Identity Less LessOrEqual Max Min Mul "
    "Neg "
    "Not Or Range Relu Reshape Shape Size Slice Split Squeeze Sub Transpose Unsqueeze Where";
/// Their results are larger than their inputs.
constexpr std::string_view kSpreading = "ConstantOfShape Expand Tile";

/// Bytes. A larger tape leaves the caches, and then takes longer to write and read than cheap operators to repeat.
constexpr double kMostPlainTape = 4 << 20;
/// Repeating those from the state must make the tape this many times smaller.
constexpr double kLeastSaving = 1.5;
/// What an open size, or an open number of trips, is taken to be.
constexpr double kLikelySize = 256;

double likely_bytes(Term x) {
  double bytes = bits_of(x.dtype()) / 8.0;
  for (const Dim& dim : x.type().dims()) bytes *= dim.is_fixed() ? static_cast<double>(dim.size) : kLikelySize;
  return bytes;
}

void drop_unread_nodes(ir::Graph& graph, size_t first) {
  std::unordered_set<const ir::Value*> read(graph.outputs.begin(), graph.outputs.end());
  for (size_t i = graph.nodes.size(); i-- > first;) {
    ir::Node& node = *graph.nodes[i];
    if (ops::has_effect(node) || std::ranges::any_of(node.outputs, [&](ir::Value* y) { return read.contains(y); })) {
      for (const ir::Value* operand : ir::operands_of(node)) read.insert(operand);
    } else {
      retire_regions(node);
      graph.nodes[i].reset();
    }
  }
  std::erase(graph.nodes, nullptr);
}

class Residuals {
 public:
  explicit Residuals(ir::Graph& forward) : forward_(forward) {}
  virtual ~Residuals() = default;

  void bring_in(size_t prologue) {
    ir::Graph& graph = current_graph();
    drop_unread_nodes(graph, prologue);
    for (const auto& node : graph.nodes) {
      if (is_measure(*node) && is_forward(node->inputs[0])) measure_early(*node);
    }
    Terms wanted;
    ir::for_each_use(graph, [&](ir::Value* use) {
      if (is_forward(use)) wanted.emplace_back(use);
    });
    const double bytes = plan(wanted, {});
    if (const Terms few = checkpoints(bytes); !few.empty() && plan(wanted, few) * kLeastSaving > bytes)
      plan(wanted, {});
    auto nodes = ir::take_nodes(graph, prologue);
    for (const Term value : wanted) fetch(value);
    std::ranges::move(nodes, std::back_inserter(graph.nodes));
    ir::replace_uses(graph, fetched_);
  }

 protected:
  bool is_forward(Term x) const { return x && x.value()->owner == &forward_; }
  /// A value that takes no storing; none for any other.
  virtual Term given(Term /*x*/) { return {}; }
  virtual Term stored(Term x) = 0;
  virtual bool is_better_recomputed(Term /*x*/) { return false; }
  /// Values to store and compute others from, if storing this many bytes each time would be too much.
  virtual Terms checkpoints(double /*bytes*/) { return {}; }
  /// A value with the same shape that takes no storing, or else `x`. None if only its shape should be stored.
  virtual Term stand_in_for_shape(Term x) = 0;

 private:
  void measure_early(ir::Node& node) {
    if (const Term other = stand_in_for_shape(node.inputs[0])) return void(node.inputs[0] = other.value());
    measures_.insert(node.inputs[0] = ir::copy_node(node, forward_).outputs[0]);
    node.op = "Identity";
    node.attributes.clear();
  }

  bool is_cheap(const ir::Node& node) {
    const bool is_quick = node.domain == ir::stopped_domain || (node.domain.empty() && ops::lists(kCheap, node.op));
    return is_quick && std::ranges::all_of(node.inputs, [&](Term input) { return is_at_hand(input); });
  }

  bool is_at_hand(Term x) {
    if (!is_forward(x) || x.value()->constant) return true;
    if (const auto found = at_hand_.find(x.value()); found != at_hand_.end()) return found->second;
    const ir::Node* node = x.value()->producer;
    const bool result = given(x) || (node && is_cheap(*node));
    return at_hand_[x.value()] = result;
  }

  bool is_recomputed(Term x) {
    const ir::Node* node = x.value()->producer;
    return node && !is_random(*node) && !measures_.contains(x.value()) &&
           (ops::lists(kSpreading, node->op) || is_better_recomputed(x) || is_cheap(*node));
  }

  /// Supposes that these values will be there, and gives the bytes that are then stored.
  double plan(Terms wanted, const Terms& further) {
    at_hand_.clear();
    for (const Term x : joined(wanted, further)) at_hand_[x.value()] = true;
    std::unordered_set<const ir::Value*> seen;
    double bytes = 0;
    while (!wanted.empty()) {
      const Term x = wanted.back();
      wanted.pop_back();
      if (!is_forward(x) || x.value()->constant || given(x) || !seen.insert(x.value()).second) continue;
      if (is_recomputed(x)) {
        std::ranges::copy(ir::operands_of(*x.value()->producer), std::back_inserter(wanted));
      } else {
        bytes += likely_bytes(x);
      }
    }
    return bytes;
  }

  Term fetch(Term x) {
    if (!is_forward(x)) return x;
    if (const auto found = fetched_.find(x.value()); found != fetched_.end()) return found->second;
    const Term result =
        x.value()->constant ? current_graph().add_constant(x.value()->constant, x.value()->name) : given(x);
    if (!result && is_recomputed(x)) return recompute(*x.value()->producer), fetched_.at(x.value());
    if (!result && !x.type().is_tensor())
      fail("the way back needs {} from its body, which cannot be stored", x.type().str());
    return fetched_[x.value()] = (result ? result : typed_as(stored(x), x.type())).value();
  }

  void recompute(const ir::Node& node) {
    for (const Term operand : ir::operands_of(node)) fetch(operand);
    const ir::Node& copy = ir::copy_node(node, current_graph());
    for (const ir::Region& region : copy.regions) {
      ir::for_each_graph(*region.graph, [](ir::Graph& graph) {
        std::erase_if(graph.nodes, [](const auto& inner) { return inner->outputs.empty(); });
      });
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i]) fetched_.emplace(node.outputs[i], copy.outputs[i]);
    }
  }

  ir::Graph& forward_;
  ir::ValueMap fetched_;
  std::unordered_map<const ir::Value*, bool> at_hand_;
  std::unordered_set<const ir::Value*> measures_;
};

class Tape final : public Residuals {
 public:
  Tape(const Loop& loop, Term trip) : Residuals(loop.body), loop_(loop), trip_(trip), steadiness_(loop) {}

 private:
  /// The position in the state of a value that a trip starts with.
  std::optional<size_t> position_of(Term x) const {
    const size_t i = std::ranges::find(loop_.body.inputs, x.value()) - loop_.body.inputs.begin();
    return i >= 2 && i < loop_.body.inputs.size() ? std::optional(i - 2) : std::nullopt;
  }

  Term given(Term x) override {
    if (x == loop_.trip()) return trip_;
    const auto i = position_of(x);
    return i && loop_.next(*i) == x ? loop_.initial(*i) : Term();
  }

  /// A value that changes its shape is computed again from the state, so that it is not the tape that grows.
  bool is_better_recomputed(Term x) override {
    return steadiness_.keeps_value(x) || (!steadiness_.keeps_shape(x) && !as_prefix(x));
  }

  Terms checkpoints(double bytes) override {
    const auto trips = ops::is_counted(loop_.node) ? fixed(loop_.node.inputs[0]) : std::nullopt;
    const bool is_large = bytes * (trips ? static_cast<double>(*trips) : kLikelySize) > kMostPlainTape;
    return is_large ? part(terms_of(loop_.body.inputs), 2) : Terms();
  }

  Term stand_in_for_shape(Term x) override {
    if (x.is_sequence()) return x;
    if (!steadiness_.keeps_shape(x)) return {};
    const auto i = position_of(x);
    return i ? loop_.initial(*i) : x;
  }

  Term of_this_trip(Term x) const { return gather(loop_.stack(x), trip_); }

  Term in_body(const std::function<Term()>& write) const {
    const Writing writing(loop_.body);
    return write();
  }

  /// The position of state that is only appended to, if `x` is that before or after a trip.
  std::optional<size_t> as_prefix(Term x) const {
    for (size_t i = 0; i < loop_.carried(); ++i) {
      const ir::Node* join = loop_.next(i).value()->producer;
      const bool appends = join && join->is("Concat") && join->inputs[0] == loop_.state(i).value();
      if (appends && (x == loop_.state(i) || x == loop_.next(i))) return i;
    }
    return {};
  }

  Term stored(Term x) override {
    if (steadiness_.keeps_shape(x)) return of_this_trip(x);
    if (const auto i = as_prefix(x)) {
      const auto axis = loop_.next(*i).value()->producer->get<int64_t>("axis");
      return slice(loop_.result(*i), axis, 0, of_this_trip(in_body([&] { return size(x, axis); })));
    }
    // The elements of all trips lie end to end in more state.
    const Term nothing = loop_.constant(Array::allocate(x.dtype(), Integers{0}));
    const size_t i = loop_.add_state(nothing, Type::tensor(x.dtype(), {Dim()}));
    loop_.set_next(i, in_body([&] { return concat({loop_.state(i), flatten(x)}, 0); }));
    const Term start = of_this_trip(in_body([&] { return size(loop_.state(i), 0); }));
    Terms sizes;
    for (const int64_t axis : range(0, x.rank())) {
      const Dim& dim = x.type().dims()[axis];
      sizes.push_back(dim.is_fixed() ? size(dim.size) : of_this_trip(in_body([&] { return size(x, axis); })));
    }
    return reshape(slice(loop_.result(i), 0, start, start + product(sizes)), sizes);
  }

  const Loop& loop_;
  Term trip_;
  Steadiness steadiness_;
};

class Handover final : public Residuals {
 public:
  Handover(ir::Node& node, size_t branch) : Residuals(*node.regions[branch].graph), node_(node), branch_(branch) {}

 private:
  Term stand_in_for_shape(Term /*x*/) override { return {}; }

  /// The other branch gives zeros, of the same shape as far as it can tell that.
  Term stored(Term x) override {
    node_.regions[branch_].graph->outputs.push_back(x.value());
    const Writing writing(*node_.regions[1 - branch_].graph);
    Terms sizes;
    for (const int64_t axis : range(0, x.rank())) {
      const Extent origin = origin_of(x, axis);
      sizes.push_back(origin.dim().is_fixed() || !is_forward(origin.value) ? size(x, axis) : size(0));
    }
    const Term zeros = filled(x.dtype(), sizes, 0);
    current_graph().outputs.push_back(zeros.value());
    return add_output(node_, node_.outputs.size(), either(x.type(), zeros.type()));
  }

  ir::Node& node_;
  size_t branch_;
};

}  // namespace

void read_from_tape(const Loop& forward, Term trip, size_t prologue) { Tape(forward, trip).bring_in(prologue); }
void read_from_branch(ir::Node& forward, size_t branch) { Handover(forward, branch).bring_in(0); }

}  // namespace clew::transforms
