#include "native/kernel/program.h"

#include <ranges>

namespace clew::native {

std::string fill_in(std::string_view message, std::span<const std::optional<int64_t>> details) {
  std::string text;
  for (size_t i = 0, slot = 0; (slot = message.find("{}")) != std::string_view::npos; ++i) {
    text += message.substr(0, slot);
    text += i < details.size() && details[i] ? std::to_string(details[i].value_or(0)) : "?";
    message.remove_prefix(slot + 2);
  }
  return text + std::string(message);
}

Stage& Program::add_stage(Stage stage) {
  stage.id = static_cast<int>(stages.size());
  return stages.emplace_back(std::move(stage));
}

Buffer& Program::add_buffer(DType type, Place place) { return buffers.emplace_back(type, std::move(place)); }

Buffer& Program::add_constant(Array array) {
  const DType type = array.dtype();
  return add_buffer(type, place::Constant{std::move(array)});
}

Buffer* Program::buffer_of(const Stage& stage) const {
  const auto found = storage.find(&stage);
  return found == storage.end() ? nullptr : found->second.buffer;
}

Expr Program::formula_behind(Expr e) const {
  while (e->op == Op::read && e->divisions <= 2 && can_inline(e->stage()) && !e->stage().pieces[0].value->has_reduce)
    e = definition_of(e);
  return e;
}

std::vector<Stage*> Program::needed_stages() {
  std::vector<Stage*> all, needed;
  std::vector<bool> is_read(stages.size());
  const auto note_reads = [&](const Exprs& roots) {
    for (const Stage* stage : stages_read_by(roots)) is_read[stage->id] = true;
  };
  for_each_statement(body, [&](Statement& statement) { note_reads(exprs_of(statement)); });
  for_each<Compute>(body, [&](Compute& s) { all.push_back(s.stage); });
  for (Stage* stage : std::views::reverse(all)) {
    if (!is_read[stage->id] && !storage.contains(stage)) continue;
    needed.push_back(stage);
    note_reads(stage->values());
  }
  std::ranges::reverse(needed);
  return needed;
}

}  // namespace clew::native
