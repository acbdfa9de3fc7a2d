#include "native/kernel/report.h"

#include <fmt/ranges.h>

namespace clew::native {
namespace {

class Report {
 public:
  Report(Program& program, const std::function<std::string(int)>& external) : program_(program), external_(external) {}

  std::string text() {
    const std::string body = describe(program_.body, "");
    return fmt::format("{}{} kernels, {} nodes on ONNX Runtime, {} memory slots\n", body, kernels_, externals_,
                       program_.slots);
  }

 private:
  /// Empty if the block is nothing but scalar work.
  std::string describe(Block& block, const std::string& indent) {
    std::string text;
    const auto nested = [&](std::string_view title, Block& inner) {
      const std::string body = describe(inner, indent + "  ");
      return fmt::format("{}{}{}\n{}", indent, title, body.empty() ? ": scalar code" : "", body);
    };
    for (Statement& statement : block) {
      match(
          statement, [&](Kernel& s) { text += describe(s, indent); }, [&](While& s) { text += nested("loop", s.body); },
          [&](Branch& s) {
            text += nested("if", s.then);
            text += nested("else", s.otherwise);
          },
          [&](External& s) {
            ++externals_;
            text += fmt::format("{}ONNX Runtime: {}\n", indent, external_(s.id));
          },
          [](auto& /*other*/) {});
    }
    return text;
  }

  std::string describe(Kernel& kernel, const std::string& indent) {
    if (kernel.body.size() == 1 && std::holds_alternative<Stores>(kernel.body[0]) && kernel.work->bounds.high <= 4)
      return "";
    std::vector<std::string_view> operators;
    for (const int origin : kernel.origins) {
      if (origin >= 0) operators.emplace_back(program_.origins[origin].op);
    }
    if (operators.empty()) operators.emplace_back("a copy");
    std::string text = fmt::format("{}kernel {}{}: {}\n", indent, kernels_++,
                                   kernel.ranges.empty() ? "" : " (threaded)", fmt::join(operators, " "));
    for (const std::string& note : kernel.notes) text += fmt::format("{}    {}\n", indent, note);
    return text;
  }

  Program& program_;
  const std::function<std::string(int)>& external_;
  int kernels_ = 0, externals_ = 0;
};

}  // namespace

std::string report(Program& program, const std::function<std::string(int id)>& external) {
  return Report(program, external).text();
}

}  // namespace clew::native
