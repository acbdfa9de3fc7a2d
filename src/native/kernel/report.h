// A scheduled program in words.
#pragma once

#include <string>

#include "native/kernel/loops.h"

namespace clew::native {

/// The user's lines behind these of a program's origins, as in "main.cpp:12-14, 20; net.h:7". Empty if there are none.
std::string source_lines(const Program& program, const std::set<int>& origins);

/// What the host does for an `External` statement.
struct HostWork {
  std::string text;
  bool is_native;
};

/// Lists the kernels within the control flow, with the nodes that each covers and, if profiling, its time so far.
class Report {
 public:
  Report() = default;
  /// `external` describes a call of the host by its id.
  Report(LoopProgram& program, const std::function<HostWork(int id)>& external);

  std::string text() const;

 private:
  struct Line {
    std::string text;
    int kernel = -1;
  };
  void add(const Program& program, BlockOf<Kernel>& block, const std::string& indent,
           const std::function<HostWork(int)>& external);
  void add(const Program& program, const Kernel& kernel, const std::string& indent);

  std::vector<Line> lines_;
  std::string last_line_;
  Array clocks_;
  int kernels_ = 0, externals_ = 0, slots_ = 0;
};

}  // namespace clew::native
