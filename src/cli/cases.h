// ONNX's test-case folders: finding them, reading their data and checking a model against it.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compare.h"
#include "ir/graph.h"

namespace clew::cli {

/// The folders at or under `roots` that hold a model.onnx, each once, in order. Throws if a root has none.
std::vector<std::filesystem::path> find_cases(std::span<const std::filesystem::path> roots);

inline std::filesystem::path model_file(const std::filesystem::path& folder) { return folder / "model.onnx"; }

struct DataSet {
  std::string name;
  /// One for each of the model's inputs; empty where its default holds.
  std::vector<Datum> inputs;
  /// Empty if there is nothing to compare with.
  std::vector<Datum> expected;
};

/// What is expected of a model.
class Expectations {
 public:
  /// Throws if there is no data, or if it does not fit the model. If that has pins, data sets of other sizes are left
  /// out instead, unless all are.
  Expectations(const std::filesystem::path& folder, const ir::Model& model, bool has_pins);
  Expectations(const ir::Model& model, DataSet data_set, Tolerance tolerance)
      : output_names_(model.output_names), tolerance_(tolerance), data_sets_{std::move(data_set)} {}

  const DataSet& first_data_set() const { return data_sets_.front(); }
  /// Says which data sets the pins rule out, if any.
  const std::string& remark() const { return remark_; }
  /// Runs every data set, and describes the first wrong output.
  template <class Runnable>
  std::optional<std::string> check(Runnable& runnable) const {
    for (const DataSet& data_set : data_sets_) {
      std::vector<Datum> outputs(output_names_.size());
      runnable.run(data_set.inputs, outputs);
      if (auto fault = check(data_set, outputs)) return fault;
    }
    return {};
  }
  std::optional<std::string> check(const DataSet& data_set, std::span<const Datum> outputs) const;

 private:
  std::vector<std::string> output_names_;
  Tolerance tolerance_;
  std::vector<DataSet> data_sets_;
  std::string remark_;
};

}  // namespace clew::cli
