#include "native/loops/needs.h"

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"
#include "native/loops/ranges.h"

namespace clew::native {
namespace {

/// No machine has this much.
constexpr int64_t kMostBytes = int64_t{1} << 40;
/// A longer formula gives way to its bounds.
constexpr int kMaxNodes = 32;

constexpr const char* kWhy = " depends on data, on a sequence, or on a Loop whose trips have no limit";

/// Any number in an interval.
Expr some(Interval range) {
  if (range.low == range.high) return range.low;
  return range.low >= 0 && range.high <= kMaxSize ? new_size(range.low, 0, range.high)
                                                  : new_symbol(DType::int64, range);
}

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
bool is_modest(Interval range) { return range.low > -kMaxSize / 2 && range.high < kMaxSize / 2; }

void widen(int64_t& most, int64_t bytes) { most = std::max(most, bytes); }

/// Calls `visitor(a, b)` for each "a is at most b" that a condition implies.
void for_each_limit(Expr condition, const std::function<void(Expr, Expr)>& visitor) {
  if (condition->op == Op::bit_and)
    for_each_limit(condition->args[0], visitor), for_each_limit(condition->args[1], visitor);
  if (condition->args.size() != 2 || condition->args[0]->type != DType::int64) return;
  const Expr a = condition->args[0], b = condition->args[1];
  if (condition->op == Op::less) visitor(a, max(b, -kMaxSize) - 1);
  if (condition->op == Op::less_equal || condition->op == Op::equal) visitor(a, b);
  if (condition->op == Op::equal) visitor(b, a);
}

/// Runs the program on formulas for its int64 symbols, each of which covers all the values that the symbol may have.
class Estimator {
 public:
  Estimator(LoopProgram& program, int64_t workers) : program_(program) {
    values_[program.source.workers] = workers;
    for (const Stage* input : program.source.inputs) {
      for (const Expr size : input ? input->shape : Exprs()) values_[size] = size;
    }
  }

  Needs run() {
    follow(program_.body);
    // Slots that change places in a loop may each end up with the other's tensor.
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for_each<Advance>(program_.body, [&](const Advance& s) {
        const auto *a = program_.source.buffer_of(*s.current)->as<place::Slot>(),
                   *b = program_.source.buffer_of(*s.next)->as<place::Slot>();
        if (!a || needs_.slots[a->number] == needs_.slots[b->number]) return;
        widen(needs_.slots[a->number], needs_.slots[b->number]),
            widen(needs_.slots[b->number], needs_.slots[a->number]);
        has_grown = true;
      });
    }
    if (is_unlimited_ && needs_.unlimited.empty()) needs_.unlimited = std::string("a size") + kWhy;
    return std::move(needs_);
  }

 private:
  using Values = std::unordered_map<Expr, Expr>;

  /// Whether this is int64 arithmetic that works out its own bounds.
  static bool is_plain(Expr e) {
    constexpr std::array ops{Op::constant, Op::symbol, Op::sum, Op::product,
                             Op::quotient, Op::min,    Op::max, Op::select};
    return e->type == DType::int64 && std::ranges::count(ops, e->op) > 0;
  }

  ValueRange range(Expr e, Rewriter& formula) const {
    return range_of(e, [&](Expr part) -> std::optional<ValueRange> {
      if (const auto found = others_.find(part); found != others_.end()) return found->second;
      if (!is_plain(part)) return {};
      const Interval bounds = formula(part)->bounds;
      return ValueRange{static_cast<double>(bounds.low), static_cast<double>(bounds.high)};
    });
  }

  Rewriter formulas() const {
    return Rewriter([this](Expr part, Rewriter& self) {
      if (const auto found = values_.find(part); found != values_.end()) return found->second;
      if (part->type != DType::int64 || is_plain(part)) return Expr();
      const auto [low, high] = range(part, self);
      return some({low < -kMaxSize ? Interval().low : static_cast<int64_t>(std::min<double>(low, kMaxSize)),
                   high > kMaxSize ? Interval().high : static_cast<int64_t>(std::max<double>(high, -kMaxSize))});
    });
  }

  Expr evaluate(Expr e) const {
    const Expr value = formulas()(e);
    return is_longer_than(value, kMaxNodes) ? some(value->bounds) : value;
  }

  void follow(const Assign& s) {
    Rewriter formula = formulas();
    if (s.symbol->type == DType::int64) {
      assign(s.symbol, evaluate(s.value));
    } else if (!s.is_update) {
      others_[s.symbol] = range(s.value, formula);
    }
  }

  void assign(Expr symbol, Expr value) {
    const Interval own = symbol->bounds;
    if (value->bounds.low < own.low) value = max(value, own.low);
    // A limit that says nothing would only hide what a trip adds.
    values_[symbol] = value->bounds.high > own.high && own.high < kMaxSize ? min(value, own.high) : value;
  }

  void suppose(Expr condition) {
    for_each_limit(condition, [&](Expr symbol, Expr limit) {
      if (symbol->op != Op::symbol || !values_.contains(symbol)) return;
      const Expr value = evaluate(symbol), most = evaluate(limit);
      if (most->bounds.high < value->bounds.high)
        values_[symbol] = some({std::min(value->bounds.low, most->bounds.high), most->bounds.high});
    });
  }

  void reserve(const Reserve& s) {
    double bytes = bits_of(s.buffer->type) / 8.0;
    for (const Expr size : s.shape) bytes *= static_cast<double>(std::max<int64_t>(evaluate(size)->bounds.high, 0));
    is_unlimited_ |= bytes > kMostBytes;
    const auto most = static_cast<int64_t>(std::min<double>(bytes, kMostBytes));
    if (const auto* slot = s.buffer->as<place::Slot>()) widen(needs_.slots[slot->number], most);
    if (const auto* output = s.buffer->as<place::Output>()) widen(needs_.outputs[output->number], most);
    if (const auto* state = s.buffer->as<place::State>())
      widen(needs_.states[Resident::output_index(state->number, state->part)], std::max<int64_t>(most, 1));
  }

  /// Memory is reserved just before the kernel that fills it.
  void blame(const Kernel& kernel) {
    if (is_unlimited_ && needs_.unlimited.empty() && !kernel.origins.empty())
      needs_.unlimited = "a size in " + program_.source.origins[*kernel.origins.rbegin()].description + kWhy;
  }

  std::vector<Expr> carried_by(BlockOf<Kernel>& block) const {
    std::vector<Expr> symbols;
    for_each<Assign>(block, [&](const Assign& s) {
      if (s.is_update && values_.contains(s.symbol) && std::ranges::count(symbols, s.symbol) == 0)
        symbols.push_back(s.symbol);
    });
    return symbols;
  }

  void branch(BranchOf<Kernel>& s) {
    Values before = values_;
    suppose(s.condition), follow(s.then);
    const Values first = std::exchange(values_, before);
    follow(s.otherwise);
    for (const auto& [symbol, a] : first) {
      const Expr b = values_.try_emplace(symbol, a).first->second;
      if (a == b) continue;
      // What each arm adds is kept apart from what there was, for a loop around them to see.
      const Expr base = before.contains(symbol) ? before.at(symbol) : Expr(0);
      const Interval added = hull((a - base)->bounds, (b - base)->bounds), either = hull(a->bounds, b->bounds);
      values_[symbol] = is_modest(added) && !is_modest(either) ? base + some(added) : some(either);
    }
  }

  /// One trip from any start shows what a trip may add to each symbol, and a counter shows how many trips there are.
  void loop(WhileOf<Kernel>& s) {
    const Values before = values_;
    const Exprs symbols = carried_by(s.body);
    Values start;
    for (const Expr symbol : symbols) values_[symbol] = some(symbol->bounds);
    suppose(s.condition);
    for (const Expr symbol : symbols) start[symbol] = values_[symbol];
    const bool was_recording = std::exchange(is_recording_, false);
    follow(s.body);
    is_recording_ = was_recording;
    const Values end = std::exchange(values_, before);

    int64_t trips = kMaxSize;
    const auto step = [&](Expr symbol) { return (end.at(symbol) - start.at(symbol))->bounds; };
    for_each_limit(s.condition, [&](Expr counter, Expr /*limit*/) {
      if (!start.contains(counter) || step(counter).low < 1) return;
      const Interval span = (some(start[counter]->bounds) - some(before.at(counter)->bounds))->bounds;
      trips = std::clamp<int64_t>(span.high, -1, trips - 1) + 1;
    });
    const auto take = [&](int64_t count) {
      for (const Expr symbol : symbols) {
        const Interval added = (some({0, std::max<int64_t>(count, 0)}) * some(hull(step(symbol), {0, 0})))->bounds;
        const Interval either = hull(before.at(symbol)->bounds, end.at(symbol)->bounds);
        const Expr grown = is_modest(added) ? before.at(symbol) + some(added) : some(either);
        values_[symbol] = is_modest(either) && either.high < grown->bounds.high ? some(either) : grown;
      }
    };
    if (is_recording_) take(trips - 1), suppose(s.condition), follow(s.body), values_ = before;
    take(trips);
  }

  void follow(BlockOf<Kernel>& block) {
    for (StatementOf<Kernel>& statement : block) {
      match(
          statement, [&](Assign& s) { follow(s); }, [&](Check& s) { suppose(s.condition); },
          [&](Reserve& s) { is_recording_ ? reserve(s) : void(); }, [&](Kernel& s) { blame(s); },
          [&](BranchOf<Kernel>& s) { branch(s); }, [&](WhileOf<Kernel>& s) { loop(s); }, [](auto& /*other*/) {});
    }
  }

  LoopProgram& program_;
  Values values_;
  /// The symbols of other types.
  std::unordered_map<Expr, ValueRange> others_;
  Needs needs_;
  bool is_recording_ = true, is_unlimited_ = false;
};

}  // namespace

void Needs::cover(const Needs& other) {
  for (const auto list : {&Needs::slots, &Needs::outputs, &Needs::states}) {
    for (const auto& [number, bytes] : other.*list) widen((this->*list)[number], bytes);
  }
  if (unlimited.empty()) unlimited = other.unlimited;
}

Needs needs_of(LoopProgram& program, int64_t workers) { return Estimator(program, workers).run(); }

}  // namespace clew::native
