// The kernel IR as text, for `clew explain --passes` and for tests. docs/architecture.md shows how to read it.
#pragma once

#include <fmt/format.h>

#include "native/kernel/loops.h"

namespace clew::native {

/// Names things in the order that it meets them, so the same program always gives the same text.
class Printer {
 public:
  explicit Printer(const Program& program);

  /// A part that the expression uses more than once gets a name, which the next line defines under itself.
  std::string operator()(Expr e);
  std::string operator()(Indices list);
  std::string operator()(const Stage& stage);
  std::string operator()(const Buffer& buffer);
  /// Each axis with its extent.
  std::string ranges(Indices axes);
  std::string operators(const std::set<int>& origins) const;

  void line(const std::string& text);
  /// A line, and then what `body` prints, indented under it.
  void under(const std::string& heading, const std::function<void()>& body);
  void print(const Stores& stores);
  void print(const Stage& stage, const Storage& storage);
  /// The inputs, the outputs and the other places that no statement defines.
  void print_interface();

  /// Each kind of work has a `print_work(Printer&, const Work&)`.
  template <class Work>
  void print_block(const BlockOf<Work>& block) {
    for (const StatementOf<Work>& statement : block) {
      match(
          statement, [&](const Work& work) { print_work(*this, work); },
          [&](const BranchOf<Work>& s) {
            under("if " + (*this)(s.condition), [&] { print_block(s.then); });
            if (!s.otherwise.empty()) under("else", [&] { print_block(s.otherwise); });
          },
          [&](const WhileOf<Work>& s) { under("while " + (*this)(s.condition), [&] { print_block(s.body); }); },
          [&](const auto& s) { print(s); });
    }
  }

  const Program& program() const { return program_; }
  std::string take() { return std::move(text_); }

 private:
  void print(const Assign& s);
  void print(const Check& s);
  void print(const Advance& s);
  void print(const External& s);
  void print(const Reserve& s);
  void print(const Fetch& s);
  std::string name(const void* thing, char letter);
  std::string formula(Expr e);
  std::string term(Expr e);
  std::string sum(Expr e);

  const Program& program_;
  std::string text_, indent_;
  std::unordered_map<const void*, std::string> names_;
  std::unordered_map<char, int> counts_;
  /// Of the line being written.
  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, std::string> shared_;
  std::vector<std::string> definitions_;
};

void print_work(Printer& printer, const Compute& compute);
void print_work(Printer& printer, const Kernel& kernel);

template <class Work>
std::string text_of(const Program& program, const BlockOf<Work>& body) {
  Printer printer(program);
  printer.print_interface();
  printer.print_block(body);
  return printer.take();
}

}  // namespace clew::native
