#include "native/kernel/report.h"

#include <fmt/ranges.h>

namespace clew::native {

Report::Report(LoopProgram& program, const std::function<HostWork(int)>& external)
    : clocks_(program.clocks ? program.clocks->as<place::Constant>()->array : Array()), slots_(program.slots) {
  add(program.source, program.body, "", external);
}

void Report::add(const Program& program, BlockOf<Kernel>& block, const std::string& indent,
                 const std::function<HostWork(int)>& external) {
  const auto nested = [&](const char* title, BlockOf<Kernel>& inner) {
    const size_t at = lines_.size();
    lines_.push_back({indent + title});
    add(program, inner, indent + "  ", external);
    if (lines_.size() == at + 1) lines_.back().text += ": scalar code";
  };
  for (StatementOf<Kernel>& statement : block) {
    match(
        statement, [&](Kernel& s) { add(program, s, indent); }, [&](WhileOf<Kernel>& s) { nested("loop", s.body); },
        [&](BranchOf<Kernel>& s) {
          nested("if", s.then);
          if (!s.otherwise.empty()) nested("else", s.otherwise);
        },
        [&](External& s) {
          const HostWork work = external(s.id);
          externals_ += work.is_native ? 0 : 1;
          lines_.push_back({indent + (work.is_native ? "native: " : "ONNX Runtime: ") + work.text});
        },
        [](auto& /*other*/) {});
  }
}

void Report::add(const Program& program, const Kernel& kernel, const std::string& indent) {
  const Routine& routine = *kernel.routine;
  const bool is_scalar =
      routine.body.size() == 1 && std::holds_alternative<Stores>(routine.body[0]) && routine.work->bounds.high <= 4;
  if (is_scalar) return;
  std::vector<std::string_view> operators;
  for (const int origin : kernel.origins) operators.emplace_back(program.origins[origin].op);
  if (operators.empty()) operators.emplace_back("a copy");
  const char* threaded = routine.ranges.empty() ? "" : " (threaded)";
  lines_.push_back(
      {fmt::format("{}kernel {}{}: {}", indent, kernels_++, threaded, fmt::join(operators, " ")), kernel.number});
  for (const std::string& note : routine.notes) lines_.push_back({fmt::format("{}    {}", indent, note)});
}

std::string Report::text() const {
  const bool is_timed = clocks_ && clocks_.integer_at(0) > 0;
  std::string text;
  for (const Line& line : lines_) {
    const double nanoseconds = is_timed && line.kernel >= 0 ? clocks_.real_at(line.kernel + 1) / clocks_.real_at(0) : 0;
    if (is_timed) text += nanoseconds > 0 ? fmt::format("{:9.2f} µs  ", nanoseconds / 1000) : std::string(14, ' ');
    text += line.text + "\n";
  }
  return text + fmt::format("{} kernels, {} nodes on ONNX Runtime, {} memory slots\n", kernels_, externals_, slots_);
}

}  // namespace clew::native
