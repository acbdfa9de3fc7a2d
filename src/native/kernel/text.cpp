#include "native/kernel/text.h"

#include <fmt/ranges.h>

#include <map>

#include "native/kernel/narrow.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

std::string_view spelling(Op op) {
  static const std::map<Op, std::string_view> words{
      {Op::add, "+"},         {Op::sub, "-"},          {Op::mul, "*"},      {Op::div, "/"},    {Op::rem, "%"},
      {Op::product, "*"},     {Op::quotient, "//"},    {Op::bit_and, "&"},  {Op::bit_or, "|"}, {Op::bit_xor, "^"},
      {Op::shift_left, "<<"}, {Op::shift_right, ">>"}, {Op::equal, "=="},   {Op::less, "<"},   {Op::less_equal, "<="},
      {Op::min, "min"},       {Op::max, "max"},        {Op::neg, "neg"},    {Op::abs, "abs"},  {Op::fma, "fma"},
      {Op::bit_not, "not"},   {Op::select, "select"},  {Op::pick, "pick"},  {Op::dot, "dot"},  {Op::sqrt, "sqrt"},
      {Op::floor, "floor"},   {Op::ceil, "ceil"},      {Op::round, "round"}};
  const auto found = words.find(op);
  return found == words.end() ? "" : found->second;
}

bool is_infix(Op op) { return !spelling(op).empty() && std::isalpha(spelling(op)[0]) == 0; }
std::string_view type_name(DType type) { return name_of(declared(type)); }
std::string_view fold_name(Op combiner) {
  return combiner == Op::add ? "sum" : combiner == Op::mul ? "product" : spelling(combiner);
}

std::string constant_text(Expr e) {
  if (const auto real = e.real())
    return e->type == DType::float32 ? fmt::format("{}f", static_cast<float>(*real)) : fmt::format("{}d", *real);
  if (e->type == DType::boolean) return e.is(1) ? "true" : "false";
  return e.integer() ? std::to_string(e->value) : fmt::format("{}_bits({:#x})", type_name(e->type), e->value);
}

std::string place_text(const Place& where) {
  return match(
      where, [](const place::Temporary& /*p*/) { return std::string("temporary"); },
      [](const place::Input& p) { return fmt::format("input {}", p.number); },
      [](const place::Output& p) { return fmt::format("output {}", p.number); },
      [](const place::State& p) {
        constexpr std::array parts{"state", "spare", "sizes", "journal", "journal's positions", "marks"};
        return fmt::format("{} {}", parts.at(p.part), p.number);
      },
      [](const place::Constant& /*p*/) { return std::string("constant"); },
      [](const place::Held& p) { return fmt::format("held {}", p.handle); },
      [](const place::Stack& /*p*/) { return std::string("stack"); },
      [](const place::Local& /*p*/) { return std::string("local"); },
      [](const place::Shared& /*p*/) { return std::string("shared"); },
      [](const place::Mirrored& p) { return fmt::format("mirror {}", p.number); },
      [](const place::Slot& p) { return fmt::format("slot {}", p.number); });
}

void print_loops(Printer& p, const Loops& loops) {
  for (const Loop& loop : loops) {
    match(
        loop, [&](const Stores& s) { p.print(s); }, [&](const Barrier& /*s*/) { p.line("barrier"); },
        [&](const For& s) {
          const std::string axis = p(s.axis), begin = p(s.begin);
          p.under(fmt::format("for {} in {}..{}", axis, begin, p(s.end)), [&] { print_loops(p, s.body); });
        },
        [&](const When& s) {
          p.under("if " + p(s.condition), [&] { print_loops(p, s.then); });
          if (!s.otherwise.empty()) p.under("else", [&] { print_loops(p, s.otherwise); });
        });
  }
}

}  // namespace

Printer::Printer(const Program& program) : program_(program) {
  for (const auto& [symbol, word] : {std::pair(program.workers, "workers"),
                                     {program.worker, "worker"},
                                     {program.entropy, "entropy"},
                                     {program.call_number, "call_number"},
                                     {program.draws, "draws"}})
    names_[symbol.operator->()] = word;
}

std::string Printer::name(const void* thing, char letter) {
  std::string& known = names_[thing];
  if (known.empty()) known = letter + std::to_string(counts_[letter]++);
  return known;
}

std::string Printer::operator()(const Stage& stage) { return fmt::format("t{}", stage.id); }
std::string Printer::operator()(const Buffer& buffer) {
  return name(&buffer, buffer.as<place::Constant>() ? 'c' : 'b');
}

std::string Printer::operator()(Expr e) { return (*this)(Indices(&e, 1)); }

std::string Printer::operator()(Indices list) {
  visit(list, [&](Expr e) {
    for (const Expr arg : e->args) ++uses_[arg];
    return true;
  });
  std::vector<std::string> texts;
  for (const Expr e : list) texts.push_back(formula(e));
  return fmt::to_string(fmt::join(texts, ", "));
}

std::string Printer::term(Expr e) {
  if (uses_[e] < 2 || !is_longer_than(e, 5))
    return e->op == Op::sum || is_infix(e->op) ? "(" + formula(e) + ")" : formula(e);
  if (!shared_.contains(e)) {
    const std::string definition = formula(e);
    shared_[e] = fmt::format("%{}", definitions_.size());
    definitions_.push_back(fmt::format("where {} = {}", shared_[e], definition));
  }
  return shared_[e];
}

std::string Printer::sum(Expr e) {
  std::string text;
  const auto add = [&](int64_t weight, const std::string& factor) {
    const uint64_t size = weight < 0 ? 0 - static_cast<uint64_t>(weight) : weight;
    text += text.empty() ? weight < 0 ? "-" : "" : weight < 0 ? " - " : " + ";
    text += factor.empty() ? std::to_string(size) : size == 1 ? factor : fmt::format("{}*{}", size, factor);
  };
  for (size_t i = 0; i < e->args.size(); ++i) add(e->weights[i], term(e->args[i]));
  if (e->value != 0) add(e->value, "");
  return text;
}

std::string Printer::formula(Expr e) {
  const auto terms = [&](std::string_view between, Indices operands) {
    std::vector<std::string> texts;
    for (const Expr arg : operands) {
      const bool is_bare = between == ", " && (uses_[arg] < 2 || !is_longer_than(arg, 5));
      texts.push_back(is_bare ? formula(arg) : term(arg));
    }
    return fmt::to_string(fmt::join(texts, between));
  };
  const auto call = [&](std::string_view function) {
    return fmt::format("{}({})", function, terms(", ", e->operands()));
  };
  switch (e->op) {
    case Op::constant: return constant_text(e);
    case Op::symbol: return name(e.operator->(), e->is_size ? 'n' : 's');
    case Op::axis: return name(e.operator->(), 'i');
    case Op::lane: return fmt::format("lane{}", e->lanes);
    case Op::sum: return sum(e);
    case Op::read:
      return fmt::format("{}{}[{}]", (*this)(e->stage()), e->type == e->stage().type ? "" : ".word_at",
                         terms(", ", e->operands()));
    case Op::load: {
      const std::string buffer = (*this)(e->buffer());
      return fmt::format("{}{}[{}]", buffer, e->type == e->buffer().type ? "" : ".words",
                         terms(e->args.size() > 1 ? " if " : ", ", e->operands()));
    }
    case Op::cast: return call(type_name(e->type));
    case Op::bit_cast: return call(fmt::format("{}_bits", type_name(e->type)));
    case Op::call: return call(e->function());
    case Op::reduce_lanes: return call(fmt::format("{}_of_lanes", fold_name(e->combiner())));
    case Op::reduce: {
      const std::string over = ranges(e->reduced_axes());
      return fmt::format("{}({}: {})", fold_name(e->combiner()), over, terms(", ", e->operands().first(1)));
    }
    default:
      return is_infix(e->op) ? terms(fmt::format(" {} ", spelling(e->op)), e->operands()) : call(spelling(e->op));
  }
}

std::string Printer::ranges(Indices axes) {
  std::vector<std::string> texts;
  for (const Expr axis : axes) {
    texts.push_back(formula(axis));
    if (axis->extent) texts.back() += " < " + (*this)(axis->extent);
  }
  return fmt::to_string(fmt::join(texts, ", "));
}

std::string Printer::operators(const std::set<int>& origins) const {
  std::string text;
  for (const int origin : origins) text += (text.empty() ? "  # " : " ") + program_.origins[origin].op;
  return text;
}

void Printer::line(const std::string& text) {
  text_ += indent_ + text + '\n';
  for (const std::string& definition : definitions_) text_ += indent_ + "    " + definition + '\n';
  uses_.clear(), shared_.clear(), definitions_.clear();
}

void Printer::under(const std::string& heading, const std::function<void()>& body) {
  line(heading);
  indent_ += "  ";
  body();
  indent_.resize(indent_.size() - 2);
}

void Printer::print(const Stores& stores) {
  for (const Store& store : stores.stores) {
    const std::string buffer = (*this)(*store.buffer), position = (*this)(store.position);
    const std::string mask = store.mask ? " if " + (*this)(store.mask) : "";
    line(fmt::format("{}[{}{}] {}= {}", buffer, position, mask, store.atomic ? spelling(*store.atomic) : "",
                     (*this)(store.value)));
  }
  if (!stores.prefetches.empty()) line("prefetch " + (*this)(stores.prefetches));
}

void Printer::print(const Stage& stage, const Storage& storage) {
  const std::string shape = (*this)(stage.shape), strides = (*this)(storage.strides);
  line(fmt::format("{}: {}[{}] in {} ({}{}), strides [{}]", (*this)(stage), type_name(stage.type), shape,
                   (*this)(*storage.buffer), place_text(storage.buffer->place), storage.keeps_contents ? ", kept" : "",
                   strides));
}

void Printer::print_interface() {
  for (const Stage& stage : program_.stages) {
    const auto found = program_.storage.find(&stage);
    if (found != program_.storage.end()) print(stage, found->second);
  }
}

void Printer::print(const Assign& s) {
  const std::string symbol = (*this)(s.symbol);
  line(fmt::format("{} {} {}", symbol, s.is_update ? ":=" : "=", (*this)(s.value)));
}

void Printer::print(const Check& s) {
  const Failure& failure = program_.failures[s.failure];
  line(failure.is_miss ? fmt::format("guess {}  # {}: {}", (*this)(s.condition), failure.node, failure.message)
                       : fmt::format("check {}  # {}", (*this)(s.condition), failure.message));
}

void Printer::print(const Advance& s) { line(fmt::format("advance {} to {}", (*this)(*s.current), (*this)(*s.next))); }

void Printer::print(const Fetch& s) {
  line(s.buffer ? fmt::format("fetch {}{}", (*this)(*s.buffer), s.writes ? " to write" : "") : "wait for checks");
}

void Printer::print(const External& s) {
  const auto list = [&](const std::vector<Stage*>& stages) {
    std::string text;
    for (const Stage* stage : stages) text += (text.empty() ? "" : ", ") + (*this)(*stage);
    return text;
  };
  line(fmt::format("{} = external {}({})", list(s.results), s.id, list(s.operands)));
}

void Printer::print(const Reserve& s) {
  line(fmt::format("reserve {} ({}{}): {}[{}]", (*this)(*s.buffer), place_text(s.buffer->place),
                   s.keeps_contents ? ", kept" : "", type_name(s.buffer->type), (*this)(s.shape)));
}

void print_work(Printer& p, const Compute& compute) {
  const Stage& stage = *compute.stage;
  if (stage.pieces.empty()) p.line(fmt::format("reserve {}", p(stage)));
  for (const Piece& piece : stage.pieces) {
    const bool is_whole = std::ranges::all_of(piece.offset, [](Expr e) { return e.is(0); });
    const std::string axes = p.ranges(piece.axes), offset = is_whole ? "" : fmt::format(" at [{}]", p(piece.offset));
    p.line(fmt::format("{}[{}]{} = {}{}", p(stage), axes, offset, p(piece.value), p.operators(stage.origins)));
  }
}

void print_work(Printer& p, const Kernel& kernel) {
  p.under("kernel" + p.operators(kernel.origins), [&] {
    const Routine& routine = *kernel.routine;
    std::vector<std::string> changes;
    for (size_t i = 0; i < kernel.buffers.size(); ++i) {
      const std::string own = p(*kernel.buffers[i]);
      if (kernel.buffers[i] != routine.buffers[i]) changes.push_back(own + " for " + p(*routine.buffers[i]));
    }
    for (size_t i = 0; i < kernel.symbols.size(); ++i) {
      const std::string own = p(kernel.symbols[i]);
      if (kernel.symbols[i] != routine.symbols[i]) changes.push_back(own + " for " + p(routine.symbols[i]));
    }
    if (!changes.empty()) return p.line(fmt::format("as before, with {}", fmt::join(changes, ", ")));
    if (const auto& grid = routine.grid) {
      const std::string group = p(grid->group), groups = p(grid->groups);
      p.line(fmt::format("on the GPU: group {} < {}, thread {} < {}", group, groups, p(grid->thread), grid->threads));
    }
    for (const Routine::Range& range : routine.ranges) {
      const std::string begin = p(range.begin), end = p(range.end);
      p.line(fmt::format("{}..{} = this thread's share of {}", begin, end, p(range.count)));
    }
    print_loops(p, routine.body);
    p.print_block(routine.procedure);
  });
}

}  // namespace clew::native
