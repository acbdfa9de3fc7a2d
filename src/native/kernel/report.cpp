#include "native/kernel/report.h"

#include <fmt/ranges.h>

#include <charconv>
#include <map>

namespace clew::native {
namespace {

std::string as_ranges(const std::set<int64_t>& lines) {
  std::string text;
  for (const int64_t line : lines) {
    if (!lines.contains(line - 1)) {
      text += fmt::format("{}{}", text.empty() ? "" : ", ", line);
    } else if (!lines.contains(line + 1)) {
      text += fmt::format("-{}", line);
    }
  }
  return text;
}

}  // namespace

std::string source_lines(const Program& program, const std::set<int>& origins) {
  std::map<std::string_view, std::set<int64_t>> lines;
  for (const int origin : origins) {
    const std::string_view location = program.origins[origin].location;
    const size_t colon = location.rfind(':');
    if (colon == std::string_view::npos) continue;
    int line = 0;
    std::from_chars(location.begin() + colon + 1, location.end(), line);
    lines[location.substr(0, colon)].insert(line);
  }
  std::string text;
  for (const auto& [path, own] : lines)
    text += fmt::format("{}{}:{}", text.empty() ? "" : "; ", path.substr(path.rfind('/') + 1), as_ranges(own));
  return text;
}

Report::Report(LoopProgram& program, const std::function<HostWork(int)>& external)
    : clocks_(program.clocks ? program.clocks->as<place::Constant>()->array : Array()),
      slots_(program.slots + program.mirrored) {
  add(program.source, program.body, "", external);
  if (!program.source.is_for_a_gpu()) return;
  const auto [steps, uploads, downloads, repeated] = program.host_share;
  last_line_ = fmt::format("{} steps on the CPU; a call copies {} tensors to the GPU and {} back{}\n", steps, uploads,
                           downloads, repeated > 0 ? fmt::format(", {} of them in each trip of a loop", repeated) : "");
}

void Report::add(const Program& program, BlockOf<Kernel>& block, const std::string& indent,
                 const std::function<HostWork(int)>& external) {
  const auto nested = [&](const char* title, BlockOf<Kernel>& inner) {
    const size_t at = lines_.size();
    lines_.push_back({indent + title});
    add(program, inner, indent + "  ", external);
    if (lines_.size() == at + 1)
      lines_.back().text += program.is_for_a_gpu() ? ": scalar code on the CPU" : ": scalar code";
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
  if (is_scalar && !program.is_for_a_gpu()) return;
  std::vector<std::string_view> operators;
  for (const int origin : kernel.origins) operators.emplace_back(program.origins[origin].op);
  if (operators.empty()) operators.emplace_back("a copy");
  const char* where = program.is_for_a_gpu()   ? routine.grid ? " (on the GPU)" : " (on the CPU)"
                      : routine.ranges.empty() ? ""
                                               : " (threaded)";
  std::string text = fmt::format("{}kernel {}{}: {}", indent, kernels_++, where, fmt::join(operators, " "));
  if (const std::string lines = source_lines(program, kernel.origins); !lines.empty()) text += "  at " + lines;
  lines_.push_back({std::move(text), kernel.number});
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
  return text + fmt::format("{} kernels, {} nodes on ONNX Runtime, {} memory slots\n", kernels_, externals_, slots_) +
         last_line_;
}

}  // namespace clew::native
