// Reading and writing ONNX models and test data.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/files.h"
#include "ir/graph.h"

namespace clew::formats {

/// Reads a binary or text model, upgrades its nodes and infers its types.
ir::Model read_model(const std::filesystem::path& path);
/// From the bytes of a binary model. External data is refused.
ir::Model parse_model(const FileBytes& file);
inline ir::Model parse_model(std::string_view bytes) { return parse_model(FileBytes{bytes}); }
/// From the bytes of a binary model, or from text.
ir::Model parse_any_model(std::string_view bytes);
/// From ONNX's text syntax.
ir::Model parse_model_text(std::string_view text);

struct WriteOptions {
  /// The opset of `ai.onnx`; 0 for the oldest, from 18 up, at which the model means the same.
  int opset = 0;
  /// Weights go to a second file once the model would be larger than this. Protobuf's limit is the most that counts.
  size_t external_data_above = (size_t{1} << 31) - 1;
};

/// Writes the model as it stands (see `passes::simplify`), as text if the name ends in `.onnxtxt`. The same model gives
/// the same bytes. Whatever happens, the path holds the whole old model or the whole new one.
void write_model(const ir::Model& model, const std::filesystem::path& path, const WriteOptions& options = {});
/// The bytes of a binary model. Throws if they would pass protobuf's limit of 2 GiB.
std::string serialize_model(const ir::Model& model, const WriteOptions& options = {});
std::string model_text(const ir::Model& model, const WriteOptions& options = {});

/// A model for a runtime in this process, to which the large weights can be handed where they lie.
struct DetachedModel {
  /// Declares the weights as external, and no sizes but those of the inputs.
  std::string bytes;
  std::vector<std::pair<std::string, Array>> weights;
  /// As they are called in `bytes`, where each is distinct.
  std::vector<std::string> input_names, output_names;
};
DetachedModel serialize_detached(const ir::Model& model);

/// The opset that export would stamp for each domain. Throws, naming the operator, if `opset` cannot be honoured.
std::map<std::string, int> choose_opsets(const ir::Model& model, int opset = 0);

/// Runs ONNX's full checker on a binary model, and throws what it finds.
void check_model_file(const std::filesystem::path& path);

/// Reads a `.pb` file, which holds a tensor unless `expected` is a sequence, optional or map.
Datum read_datum(const std::filesystem::path& path, Type expected = {});
void write_datum(const Datum& datum, const std::filesystem::path& path, std::string_view name = {});

}  // namespace clew::formats
