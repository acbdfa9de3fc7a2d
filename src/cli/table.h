// The results of `clew bench`, for people.
#pragma once

#include <array>
#include <map>

#include "results.h"

namespace clew::cli {

/// Prints each row as soon as it is measured.
class Table {
 public:
  Table(std::span<const std::filesystem::path> cases, int threads);

  void add(const Result& result);
  void print_means() const;

 private:
  void print_row(const std::string& name, const std::array<std::string, 5>& cells, const std::string& note) const;

  size_t width_ = 4;
  std::map<std::filesystem::path, std::vector<double>> speedups_;
};

}  // namespace clew::cli
