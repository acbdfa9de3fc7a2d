#include "native/kernel/verifier.h"

#include "clew/error.h"
#include "native/kernel/rewrite.h"
#include "native/kernel/text.h"

namespace clew::native {
namespace {

template <class Work>
class Verifier {
 public:
  explicit Verifier(Program& program) : program_(program) {
    for (const Expr symbol : {program.workers, program.worker, program.entropy, program.call_number, program.draws})
      define(symbol);
    for (const Stage* input : program.inputs) {
      if (input) define_sizes(*input);
    }
  }

  void check(BlockOf<Work>& block) {
    for (StatementOf<Work>& statement : block) {
      check(exprs_of(statement), {});
      match(
          statement, [&](Work& work) { check(work); },
          [&](Assign& s) {
            require(s.symbol->op == Op::symbol && s.symbol->type == s.value->type, "an assignment's types", s.value);
            define(s.symbol);
          },
          [&](Check& s) { check_condition(s.condition); },
          [&](BranchOf<Work>& s) { check_condition(s.condition), scoped(s.then), scoped(s.otherwise); },
          [&](WhileOf<Work>& s) { check_condition(s.condition), scoped(s.body); },
          [&](External& s) {
            for (const Stage* result : s.results) define_sizes(*result);
          },
          [&](Reserve& s) { reserved_.insert(s.buffer); }, [&](Stores& s) { check(s); }, [](Advance& /*s*/) {},
          [](Fetch& /*s*/) {});
    }
  }

 private:
  static constexpr bool kHasStages = std::same_as<Work, Compute>;

  void require(bool holds, std::string_view what, Expr where) const {
    if (!holds) throw InternalError(fmt::format("the verifier refuses {}: {}", what, Printer(program_)(where)));
  }

  /// A symbol that is updated may be set in a block and read after it, so symbols never go out of scope.
  void define(Expr symbol) { symbols_.insert(symbol); }
  void define_sizes(const Stage& stage) {
    std::ranges::for_each(stage.shape, [&](Expr size) { define(size); });
  }

  void scoped(BlockOf<Work>& block) {
    check(block);
    if constexpr (kHasStages) for_each<Compute>(block, [&](Compute& s) { computed_.erase(s.stage); });
  }

  void check_condition(Expr e) const { require(e->type == DType::boolean && e->lanes == 1, "a condition", e); }

  void check_buffer(const Buffer& buffer, Expr where) const {
    const bool needs_room = buffer.as<place::Temporary>() || buffer.as<place::Slot>() || buffer.as<place::Mirrored>() ||
                            buffer.as<place::Output>();
    require(kHasStages || !needs_room || reserved_.contains(&buffer), "a buffer that has no room yet", where);
  }

  void check_node(Expr e) const {
    const auto are = [](Indices list, DType type) {
      return std::ranges::all_of(list, [&](Expr x) { return x->type == type; });
    };
    const Indices args = e->operands();
    switch (e->op) {
      case Op::symbol: return require(symbols_.contains(e), "a symbol that is not set", e);
      case Op::read: {
        const Stage& stage = e->stage();
        const bool is_given = program_.storage.contains(&stage);
        require(kHasStages && (is_given || computed_.contains(&stage)), "a stage that is not defined here", e);
        require(is_given || e->type == stage.type, "a word of a stage that has no place", e);
        return require(args.size() == stage.shape.size() && are(args, DType::int64), "a read's indices", e);
      }
      case Op::load: return check_buffer(e->buffer(), e), require(args[0]->type == DType::int64, "a position", e);
      case Op::reduce: return require(!args[0]->has_reduce, "a reduction within another", e);
      case Op::select: return require(args[0]->type == DType::boolean && are(args.subspan(1), e->type), "a choice", e);
      case Op::pick: return require(are(args.subspan(1), e->type), "a choice", e);
      case Op::dot: return require(args[1]->type == DType::int32 && is_integer(args[2]->type), "a dot's words", e);
      case Op::cast:
      case Op::bit_cast:
      case Op::reduce_lanes: return;
      default: return require(args.empty() || are(args, args[0]->type), "operands of different types", e);
    }
  }

  void check(const Exprs& roots, const Exprs& open_axes) const {
    for (const Expr root : roots) {
      for (const Expr axis : root->axes)
        require(std::ranges::count(open_axes, axis) > 0, "an axis outside its loop", root);
    }
    visit(roots, [&](Expr e) {
      for (const Expr arg : e->args)
        require(arg->lanes == 1 || arg->lanes == e->lanes || e->op == Op::reduce_lanes, "unlike lanes", e);
      return check_node(e), true;
    });
  }

  void check(const Stores& stores) const {
    for (const Store& store : stores.stores) {
      check_buffer(*store.buffer, store.position);
      require(store.value->type == store.buffer->type && store.value->lanes <= store.position->lanes, "a store",
              store.value);
    }
  }

  void check(const Compute& compute) {
    const Stage& stage = *compute.stage;
    check(stage.shape, {});
    for (const Piece& piece : stage.pieces) {
      require(piece.value->type == stage.type && piece.axes.size() == stage.shape.size(), "a piece", piece.value);
      check(piece.offset, {});
      check({piece.value}, piece.axes);
    }
    computed_.insert(&stage);
  }

  void check(Kernel& kernel) {
    Routine& routine = *kernel.routine;
    check(kernel.symbols, {});
    for (const Buffer* buffer : kernel.buffers) check_buffer(*buffer, routine.work);
    for (const Routine::Range& range : routine.ranges) check({range.count}, {}), define(range.begin), define(range.end);
    if (routine.grid) define(routine.grid->group), define(routine.grid->thread);
    check(routine.body, {});
    if constexpr (!kHasStages) check(routine.procedure);
  }

  void check(Loops& loops, const Exprs& open_axes) {
    for (Loop& loop : loops) {
      match(
          loop,
          [&](For& s) {
            check({s.begin, s.end}, open_axes);
            Exprs inner = open_axes;
            inner.push_back(s.axis);
            check(s.body, inner);
          },
          [&](When& s) {
            check_condition(s.condition), check({s.condition}, open_axes);
            check(s.then, open_axes), check(s.otherwise, open_axes);
          },
          [&](Stores& s) {
            for (const Store& store : s.stores) check({store.position, store.value}, open_axes);
            check(s);
          },
          [](Barrier& /*s*/) {});
    }
  }

  Program& program_;
  std::unordered_set<Expr> symbols_;
  std::unordered_set<const Stage*> computed_;
  std::unordered_set<const Buffer*> reserved_;
};

}  // namespace

void verify(Program& program) { Verifier<Compute>(program).check(program.body); }
void verify(LoopProgram& program) { Verifier<Kernel>(program.source).check(program.body); }

}  // namespace clew::native
