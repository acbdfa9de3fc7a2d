#include "native/passes/multiply_adds.h"

#include <algorithm>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

using Counts = boost::unordered_flat_map<Expr, int, std::hash<Expr>>;

bool is_real_sum(Expr e) { return (e->op == Op::add || e->op == Op::sub) && is_real(e->type); }

/// How many nodes of an expression take each of its products and reads as an operand.
Counts count_uses(Expr root) {
  Counts uses{{root, 1}};
  visit({&root, 1}, [&](Expr e) {
    for (const Expr arg : e->args) {
      if (arg->op == Op::mul || arg->op == Op::read) ++uses[arg];
    }
    return true;
  });
  return uses;
}

class MultiplyAdds {
 public:
  explicit MultiplyAdds(Program& program) : program_(program) {}

  void run() {
    const std::vector<Stage*> stages = program_.needed_stages();
    for_each_statement(program_.body,
                       [&](Statement& statement) { for_each_expr(statement, [&](Expr e) { count_reads(e); }); });
    for (const Stage* stage : stages) {
      for (const Piece& piece : stage->pieces) count_reads(piece.value);
    }
    for (Stage* stage : stages) {
      for (Piece& piece : stage->pieces) {
        fuse(*stage, piece);
        if (may_be_product(piece.value)) products_.insert(stage);
      }
    }
  }

 private:
  void count_reads(Expr root) {
    for (const Expr read : collect(root, Op::read)) ++reads_[&read->stage()];
  }

  /// Whether some elements may be products that were only moved, chosen or given a sign.
  bool may_be_product(Expr e) {
    const auto any = [&](Indices list) { return std::ranges::any_of(list, [&](Expr x) { return may_be_product(x); }); };
    if (e->op == Op::neg || e->op == Op::abs || e->op == Op::min || e->op == Op::max) return any(e->operands());
    if (e->op == Op::select) return any(e->operands().subspan(1));
    if (e->op != Op::read) return e->op == Op::mul;
    // What a branch or a loop gives could be anything.
    const Stage& stage = e->stage();
    const Buffer* buffer = program_.buffer_of(stage);
    return products_.contains(&stage) || (stage.pieces.empty() && buffer && buffer->as<place::Temporary>());
  }

  /// Whether the one reader of a stage may as well do its work.
  bool can_move(Expr read, const Stage& reader) {
    const Stage& stage = read->stage();
    return reads_[&stage] == 1 && program_.can_inline(stage) && stage.scope == reader.scope &&
           stage.is_constant == reader.is_constant && !stage.pieces[0].value->has_reduce && read->divisions == 0;
  }

  /// The product that a term of a sum is, or that it alone reads through views. Empty if there is none.
  Expr product_behind(Expr term, const Piece& piece, Stage& reader) {
    const bool is_own = term->op == Op::mul;
    std::set<int> origins;
    while (term->op == Op::read && can_move(term, reader)) {
      origins.insert(term->stage().origins.begin(), term->stage().origins.end());
      term = definition_of(term);
    }
    // One that is broadcast is cheaper done once; one of sizes stands in the formula of each of its readers.
    const bool is_broadcast = std::ranges::any_of(piece.axes, [&](Expr a) { return !a.is(0) && !term.uses(a); });
    if (term->op != Op::mul || term->is_size || (is_broadcast && !is_own)) return {};
    reader.origins.merge(origins);
    return term;
  }

  void fuse(Stage& stage, Piece& piece) {
    if (piece.value->is_size || piece.value->op == Op::read) return;
    Counts uses;
    piece.value = Rewriter([&](Expr e, Rewriter& self) -> Expr {
      if (!is_real_sum(e)) return {};
      const bool is_first = may_be_product(e->args[0]);
      if (is_first == may_be_product(e->args[1])) return {};
      if (uses.empty()) uses = count_uses(piece.value);
      const Expr term = e->args[is_first ? 0 : 1];
      const Expr product = uses[term] == 1 ? product_behind(self(term), piece, stage) : Expr();
      if (!product) return {};
      Expr factor = product->args[1], other = self(e->args[is_first ? 1 : 0]);
      if (e->op == Op::sub) (is_first ? other : factor) = -(is_first ? other : factor);
      return fma(product->args[0], factor, other);
    })(piece.value);
  }

  std::unordered_set<const Stage*> products_;
  Program& program_;
  /// By statements and by stages that are needed. Reads at different indices count apart.
  std::unordered_map<const Stage*, int> reads_;
};

}  // namespace

void fuse_multiply_adds(Program& program) { MultiplyAdds(program).run(); }

}  // namespace clew::native
