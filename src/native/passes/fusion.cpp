#include "native/passes/fusion.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "native/kernel/bounds.h"
#include "native/kernel/index.h"
#include "native/kernel/reduction.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

/// Bounds the depth of expressions, and with it the depth of recursion in every pass.
constexpr int kMaxChain = 100;
/// Each reshape that does not cancel nests the divisions of an index deeper, and multiplies its coefficients.
constexpr int kMaxDivisions = 2;
/// Slices and pads of open sizes make an index longer instead, and LLVM's time grows faster than its length.
constexpr int kMaxIndexNodes = 64;

/// A place that evaluates an expression.
struct Site {
  /// The stored stage, or null for a statement.
  Stage* stage;
  int id;
  int scope;
  Exprs loops;
  bool allows_reduction;
  int chain = 0;
};

struct Use {
  Expr read;
  Site site;
};

double trips(Indices axes) {
  double product = 1;
  for (const Expr extent : extents_of(axes))
    product *= extent.integer() ? estimate(extent) : std::max(estimate(extent), cost::kLeastOpenTrips);
  return product;
}

double bytes_of(const Stage& stage) { return estimate(product_of(stage.shape)) * bits_of(stage.type) / 8; }

bool is_affine(Expr read) {
  return std::ranges::all_of(read->args, [](Expr index) {
    return std::ranges::all_of(index->axes, [&](Expr axis) { return static_cast<bool>(stride_of(index, axis)); });
  });
}

/// Whether a stage is a product that wants all the registers for its tiles.
bool is_large_product(const Stage& stage) {
  return std::ranges::any_of(reductions_in(stage.values()), [](const Reduction& reduction) {
    return reduction.reuses_all() && trips(reduction.axes()) >= cost::kLeastLoneProduct;
  });
}

class Fusion {
 public:
  Fusion(Program& program, Picker& picker) : program_(program), picker_(picker) {}

  void run() {
    const std::vector<Stage*> stages = program_.needed_stages();
    for (Stage* stage : stages) count_readers(*stage);
    for (Stage* stage : stages) measure(*stage);
    decide(program_.body);
    expand(program_.body);
  }

 private:
  struct Facts {
    std::vector<Stage*> operands;
    int readers = 0;
    double own_cost = 0;
    /// With the cost of the operands that would be inlined along with it.
    double cost = 0;
    /// Of the largest constant that a constant stage is made from.
    double source_bytes = 0;
    /// Whether it is a large product, and whether it is or would bring one along.
    bool is_product = false, brings_product = false;
    std::vector<Use> uses;
    bool is_inlined = false, is_stored = false;
  };

  void count_readers(Stage& stage) {
    Facts& facts = facts_[&stage];
    visit(stage.values(),
          [&](Expr e) { return facts.own_cost += e->op == Op::reduce ? cost::kReduction : cost_of(e), true; });
    facts.operands = stages_read_by(stage.values());
    for (const Stage* operand : facts.operands) ++facts_[operand].readers;
  }

  void measure(Stage& stage) {
    Facts& facts = facts_[&stage];
    facts.cost = facts.own_cost;
    facts.brings_product = facts.is_product = facts.own_cost >= cost::kReduction && is_large_product(stage);
    for (Stage* operand : facts.operands) {
      const Facts& other = facts_[operand];
      facts.source_bytes =
          std::max(facts.source_bytes, operand->pieces.empty() ? bytes_of(*operand) : other.source_bytes);
      if (program_.can_inline(*operand) && (other.readers == 1 || other.cost <= cost::kCheapWork))
        facts.cost += other.cost, facts.brings_product |= other.brings_product;
    }
  }

  void note_reads(Expr root, const Site& site) {
    visit({&root, 1}, [&](Expr e) {
      if (e->op == Op::reduce) {
        Site inner = site;
        inner.allows_reduction = false;
        std::ranges::copy(e->reduced_axes(), std::back_inserter(inner.loops));
        note_reads(e->args[0], inner);
        return false;
      }
      if (e->op == Op::read) {
        std::vector<Use>& uses = facts_[&e->stage()].uses;
        const auto [known, is_new] = seen_.emplace(std::pair(site.id, e->id), uses.size());
        if (is_new) uses.push_back({e, site});
        // One read may stand both inside a reduction and outside it.
        uses[known->second].site.allows_reduction &= site.allows_reduction;
      }
      return e->has_reads;
    });
  }

  /// Whether inlining would compute elements many times over: under a broadcast or a window, or in an inner loop.
  static bool repeats(const Stage& stage, const Use& use) {
    const double distinct = trips({use.read->axes.data(), use.read->axes.size()});
    const double tolerated = stage.pieces[0].value->has_reduce ? 1 : cost::kShortLoop;
    return use.site.scope != stage.scope || trips(use.site.loops) > tolerated * distinct ||
           distinct > cost::kWindowOverlap * trips(stage.pieces[0].axes);
  }

  /// Whether inlining would make indices that are complex already still more so.
  static bool is_too_tangled(Expr read) {
    const auto is_long = [](Expr index) { return !index->has_reads && is_longer_than(index, kMaxIndexNodes); };
    return std::ranges::any_of(read->args, is_long) ||
           (read->divisions >= kMaxDivisions && definition_of(read)->divisions > read->divisions);
  }

  /// A reduction stays out of statements and of other reductions, and is never done twice.
  bool may_inline(const Stage& stage, const std::vector<Use>& uses) const {
    const auto is_too_deep = [](const Use& use) { return use.site.chain > kMaxChain || is_too_tangled(use.read); };
    if (!program_.can_inline(stage) || std::ranges::any_of(uses, is_too_deep)) return false;
    return !stage.pieces[0].value->has_reduce || (uses.size() == 1 && uses[0].site.allows_reduction);
  }

  /// What is stored in a narrow type is widened in registers: weights always, and the rest outside reductions.
  static bool only_widens(Expr value, const std::vector<Use>& uses) {
    if (value->op != Op::cast || value->args[0]->op != Op::read) return false;
    const auto is_outside = [](const Use& use) { return use.site.allows_reduction; };
    return value->args[0]->stage().literal ||
           (bits_of(value->args[0]->type) < bits_of(value->type) && std::ranges::all_of(uses, is_outside));
  }

  /// A scaling of the operand that gives a product its columns, as on the keys of attention. Many rows have it
  /// done as that is packed, and an open number of them may be just one, for which a pass of its own would not pay.
  static bool scales_columns(const Stage& stage, const Facts& facts) {
    const Expr value = stage.pieces[0].value;
    if (value->op != Op::mul || facts.own_cost != 1 || !value->args[1]->axes.empty() || facts.uses.size() != 1 ||
        stage.is_constant)
      return false;
    const auto& [read, site] = facts.uses[0];
    if (!site.stage || site.allows_reduction || site.scope != stage.scope || site.stage->shape.size() < 2) return false;
    const Expr rows = site.loops[site.stage->shape.size() - 2], columns = site.loops[site.stage->shape.size() - 1];
    return read.uses(columns) && !read.uses(rows) && rows->extent && !rows->extent.integer();
  }

  /// A second product is stored, after its epilogue if that makes it narrower.
  bool would_share_registers(const Stage& stage, const Facts& facts) const {
    return (facts.is_product || (facts.brings_product && bits_of(stage.type) < 32)) &&
           std::ranges::any_of(facts.uses, [&](const Use& use) { return sites_with_products_.contains(use.site.id); });
  }

  bool is_better_inlined(const Stage& stage, const Facts& facts) const {
    const Expr value = stage.pieces[0].value;
    const auto any_use = [&](auto holds) { return std::ranges::any_of(facts.uses, holds); };
    if (facts.own_cost == 0 || stage.stays_inline || only_widens(value, facts.uses) || scales_columns(stage, facts))
      return true;
    // Work on constants is stored, to be done only once, unless that would blow the weights up.
    const auto leaves_constants = [](const Use& use) { return !use.site.stage || !use.site.stage->is_constant; };
    const bool stays_small = bytes_of(stage) <= cost::most_precomputed_bytes(facts.source_bytes);
    if (stage.is_constant && any_use(leaves_constants) && stays_small) return false;
    if (any_use([&](const Use& use) { return repeats(stage, use); }) || would_share_registers(stage, facts))
      return false;
    if (facts.uses.size() > 1) return facts.cost <= cost::kCheapWork;
    return !value->has_reduce || is_affine(facts.uses[0].read);
  }

  void decide(Stage& stage) {
    Facts& facts = facts_[&stage];
    const std::vector<Use>& uses = facts.uses;
    if (uses.empty() && !program_.buffer_of(stage)) return;
    facts.is_inlined = may_inline(stage, uses) && picker_.decide(is_better_inlined(stage, facts));
    facts.is_stored = !facts.is_inlined;
    if (facts.is_stored) {
      for (const Piece& piece : stage.pieces) {
        if (facts.is_product) sites_with_products_.insert(sites_);
        note_reads(piece.value, {&stage, sites_++, stage.scope, piece.axes, true});
      }
      return;
    }
    for (Use use : std::vector(uses)) {
      if (use.site.stage) use.site.stage->origins.insert(stage.origins.begin(), stage.origins.end());
      if (facts.is_product) sites_with_products_.insert(use.site.id);
      ++use.site.chain;
      note_reads(definition_of(use.read), use.site);
    }
  }

  /// Readers come first, so that a stage's uses are all known, in terms of the loops that will run them.
  void decide(Block& block) {
    int scope = -1;
    for (const Statement& statement : block) {
      if (const auto* compute = std::get_if<Compute>(&statement)) scope = compute->stage->scope;
    }
    for (Statement& statement : std::views::reverse(block)) {
      for_each_block(statement, [&](Block& inner) { decide(inner); });
      for_each_expr(statement, [&](Expr e) { note_reads(e, {nullptr, sites_++, scope, {}, false}); });
      if (const auto* compute = std::get_if<Compute>(&statement)) decide(*compute->stage);
    }
  }

  void expand(Block& body) {
    Rewriter inliner([&](Expr e, Rewriter& self) -> Expr {
      if (!e->has_reads) return e;
      return e->op == Op::read && facts_[&e->stage()].is_inlined ? self(definition_of(e)) : Expr();
    });
    const std::function<void(Block&)> expand_block = [&](Block& block) {
      std::erase_if(block, [&](const Statement& s) {
        const auto* compute = std::get_if<Compute>(&s);
        return compute && !facts_[compute->stage].is_stored;
      });
      for (Statement& statement : block) {
        for_each_block(statement, expand_block);
        for_each_expr(statement, [&](Expr& e) { e = inliner(e); });
        if (const auto* compute = std::get_if<Compute>(&statement)) {
          for (Piece& piece : compute->stage->pieces) piece.value = inliner(piece.value);
        }
      }
    };
    expand_block(body);
  }

  Program& program_;
  Picker& picker_;
  std::unordered_map<const Stage*, Facts> facts_;
  /// By site and read: which of its stage's uses that is.
  std::map<std::pair<int, uint32_t>, size_t> seen_;
  std::unordered_set<int> sites_with_products_;
  int sites_ = 0;
};

}  // namespace

void inline_stages(Program& program, Picker& picker) { Fusion(program, picker).run(); }

}  // namespace clew::native
