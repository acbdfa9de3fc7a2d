#include "native/passes/tables.h"

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"
#include "native/machine/costs.h"

namespace clew::native {
namespace {

constexpr int64_t kEntries = 256;
/// A longer chain of operators starts again from its last table.
constexpr int kMaxNodes = 256;

bool is_byte(DType type) { return type == DType::uint8 || type == DType::int8; }

class Tables {
 public:
  Tables(Program& program, Block& block) : program_(program), block_(block) {}

  void add() {
    for (Statement& statement : std::exchange(block_, {})) {
      if (const auto* compute = std::get_if<Compute>(&statement)) consider(*compute->stage);
      for_each_block(statement, [&](Block& inner) { Tables(program_, inner).add(); });
      block_.push_back(std::move(statement));
    }
  }

 private:
  /// An element of a stage, as a formula of one read of a byte and of nothing else.
  struct Function {
    Expr byte, formula;
  };

  std::optional<Function> function_of(const Stage& stage) const {
    if (stage.pieces.size() != 1 || stage.is_constant || stage.pieces[0].value->has_reduce) return std::nullopt;
    Expr byte;
    bool is_function = true;
    const Expr formula = Rewriter([&](Expr e, Rewriter& /*self*/) -> Expr {
      if (e->op != Op::read)
        return is_function &= e->op != Op::axis && e->op != Op::symbol && e->op != Op::load, Expr();
      Function own{e, e};
      if (const auto found = functions_.find(&e->stage()); found != functions_.end()) {
        Rewriter place = substitution(e->stage().pieces[0].axes, e->operands());
        own = {place(found->second.byte), place(found->second.formula)};
      }
      is_function &= is_byte(own.byte->type) && (!byte || byte == own.byte) && own.byte->divisions == 0;
      byte = own.byte;
      return own.formula;
    })(stage.pieces[0].value);
    return is_function && byte ? std::optional(Function{byte, formula}) : std::nullopt;
  }

  void consider(Stage& stage) {
    const std::optional<Function> function = function_of(stage);
    if (!function) return;
    if (program_.can_inline(stage) && !is_longer_than(function->formula, kMaxNodes)) functions_[&stage] = *function;
    double operations = 0;
    visit({&function->formula, 1}, [&](Expr e) { return operations += cost_of(e), e != function->byte; });
    if (!is_byte(stage.type) || operations < cost::kLeastTabulatedWork ||
        product_of(stage.shape)->bounds.high < kEntries)
      return;

    const Expr entry = new_axis(kEntries), code = bit_cast(function->byte->type, cast(DType::uint8, entry));
    Rewriter for_entry([&](Expr e, Rewriter& /*self*/) { return e == function->byte ? code : Expr(); });
    Stage& table = program_.add_stage({.type = stage.type,
                                       .shape = {kEntries},
                                       .pieces = {{{0}, {entry}, for_entry(function->formula)}},
                                       .is_constant = true,
                                       .scope = stage.scope,
                                       .origins = stage.origins});
    block_.emplace_back(Compute{&table});
    stage.pieces[0].value = read(table, Exprs{cast(DType::int64, bit_cast(DType::uint8, function->byte))});
  }

  Program& program_;
  Block& block_;
  std::unordered_map<const Stage*, Function> functions_;
};

}  // namespace

void tabulate_functions_of_bytes(Program& program) { Tables(program, program.body).add(); }

}  // namespace clew::native
