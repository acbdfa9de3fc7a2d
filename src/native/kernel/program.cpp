#include "native/kernel/program.h"

#include <algorithm>
#include <ranges>

#include "native/kernel/arithmetic.h"
#include "native/kernel/rewrite.h"

namespace clew::native {

Statement::Statement(const Statement& other) = default;
Statement::Statement(Statement&& other) noexcept = default;
Statement& Statement::operator=(const Statement& other) = default;
Statement& Statement::operator=(Statement&& other) noexcept = default;
Statement::~Statement() = default;

Buffer::Kind kind_of(const Stage& stage) { return stage.buffer ? stage.buffer->kind : Buffer::Kind::temporary; }

Expr read(Stage& stage, Indices indices) {
  const bool is_constant = kind_of(stage) == Buffer::Kind::constant;
  if (!stage.elements.empty() && std::ranges::count(stage.elements, stage.elements[0]) == std::ssize(stage.elements)) {
    return stage.elements[0];
  }
  if (is_constant || !stage.elements.empty()) {
    const int64_t size = is_constant ? stage.buffer->constant.size() : std::ssize(stage.elements);
    // A position out of range is guarded by a check that fails first.
    const int64_t position = dot(indices, dense_strides(stage.shape)).integer().value_or(-1);
    if (position >= 0 && position < size) {
      if (!is_constant) return stage.elements[position];
      const auto* data = static_cast<const std::byte*>(stage.buffer->constant.data());
      return from_bits(stage.type, data + position * (bits_of(stage.type) / 8));
    }
  }
  return ExprPool::intern(
      {.op = Op::read, .type = stage.type, .target = &stage, .args = {indices.begin(), indices.end()}});
}

std::string fill_in(std::string_view message, std::span<const std::optional<int64_t>> details) {
  std::string text;
  for (size_t i = 0, slot = 0; (slot = message.find("{}")) != std::string_view::npos; ++i) {
    text += message.substr(0, slot);
    text += i < details.size() && details[i] ? std::to_string(details[i].value_or(0)) : "?";
    message.remove_prefix(slot + 2);
  }
  return text + std::string(message);
}

Buffer& Program::add_buffer(DType type, Buffer::Kind kind, int64_t index) {
  return buffers.emplace_back(
      Buffer{.type = type, .kind = kind, .id = static_cast<int>(buffers.size()), .index = index});
}

Buffer& Program::add_constant(Array array) {
  Buffer& buffer = add_buffer(array.dtype(), Buffer::Kind::constant);
  buffer.constant = std::move(array);
  return buffer;
}

void for_each_expr(Statement& statement, const std::function<void(Expr&)>& visitor) {
  const auto each = [&](Exprs& list) { std::ranges::for_each(list, visitor); };
  match(
      statement, [&](Assign& s) { visitor(s.value); },
      [&](Check& s) {
        visitor(s.condition);
        each(s.details);
      },
      [&](Branch& s) { visitor(s.condition); }, [&](While& s) { visitor(s.condition); },
      [&](Reserve& s) { each(s.shape); },
      [&](For& s) {
        visitor(s.begin);
        visitor(s.end);
      },
      [&](Stores& s) {
        for (Store& store : s.stores) {
          visitor(store.position);
          visitor(store.value);
          if (store.mask) visitor(store.mask);
        }
        each(s.prefetches);
      },
      [](auto& /*other*/) {});
}

void for_each_block(Statement& statement, const std::function<void(Block&)>& visitor) {
  match(
      statement,
      [&](Branch& s) {
        visitor(s.then);
        visitor(s.otherwise);
      },
      [&](While& s) { visitor(s.body); }, [&](For& s) { visitor(s.body); }, [&](Kernel& s) { visitor(s.body); },
      [](auto& /*other*/) {});
}

void for_each_statement(Block& block, const std::function<void(Statement&)>& visitor) {
  for (Statement& statement : block) {
    visitor(statement);
    for_each_block(statement, [&](Block& inner) { for_each_statement(inner, visitor); });
  }
}

std::vector<Stage*> needed_stages(Block& block) {
  std::vector<Stage*> all, needed;
  std::unordered_set<const Stage*> are_read;
  const auto note_reads = [&](Expr root) {
    for (const Expr e : collect(root, Op::read)) are_read.insert(&e->stage());
  };
  for_each_statement(block, [&](Statement& statement) {
    for_each_expr(statement, note_reads);
    if (const auto* compute = std::get_if<Compute>(&statement)) all.push_back(compute->stage);
  });
  for (Stage* stage : std::views::reverse(all)) {
    if (!stage->buffer && !are_read.contains(stage)) continue;
    needed.push_back(stage);
    for (const Piece& piece : stage->pieces) note_reads(piece.value);
  }
  std::ranges::reverse(needed);
  return needed;
}

Exprs exprs_in(Block& block) {
  Exprs exprs;
  for_each_statement(block, [&](Statement& s) { for_each_expr(s, [&](Expr e) { exprs.push_back(e); }); });
  for (const Expr reduction : collect(exprs, Op::reduce)) {
    for (const Expr axis : reduction->reduced_axes()) exprs.push_back(axis->extent);
  }
  return exprs;
}

std::vector<Buffer*> buffers_in(Block& block) {
  std::vector<Buffer*> buffers;
  const auto add = [&](Buffer* buffer) {
    if (std::ranges::find(buffers, buffer) == buffers.end()) buffers.push_back(buffer);
  };
  for (const Expr e : collect(exprs_in(block), Op::load)) add(&e->buffer());
  for_each_statement(block, [&](Statement& statement) {
    if (auto* s = std::get_if<Stores>(&statement)) {
      for (const Store& store : s->stores) add(store.buffer);
    }
  });
  return buffers;
}

}  // namespace clew::native
