// The tables that describe a model to the runtime's caller.
#pragma once

#include <memory>

#include "native/codegen/contents.h"

namespace clew::native {

/// In this process's memory. They point into the contents, and their variants have no entries and no constants yet.
class Tables {
 public:
  Tables(const Contents& contents, bool reserves);
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;

  const clew_tables& root() const { return root_; }
  /// Of the first processor.
  clew_model& variant(size_t number) { return const_cast<clew_model&>(root_.processors[0].variants[number]); }

 private:
  template <class Row>
  const Row* keep(std::vector<Row> rows);
  template <class Items, class Write>
  auto list(const Items& items, const Write& write);
  const char* text(std::string text);
  const clew_port* port(DType type, std::vector<int64_t> sizes, const std::vector<int64_t>& most);
  clew_parameter parameter(const Contents::Port& given);
  const clew_carry* carries(const CompiledModel& model, const Contents& contents);
  clew_model model(const CompiledModel& compiled, const Contents& contents);
  const int64_t* needs(const Contents& contents);

  clew_tables root_{};
  std::vector<std::shared_ptr<const void>> kept_;
  /// Variants that expect the same of the state share a list, which spares a call that tries several from checking it.
  std::map<std::vector<int64_t>, const clew_carry*> carries_;
};

}  // namespace clew::native
