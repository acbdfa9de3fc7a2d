#include "clew/library.h"

#include "engine/library.h"
#include "os/shelter.h"

namespace clew {

LibraryFiles compile_library(const Model& model, const std::string& path, const LibraryOptions& options) {
  std::map<std::string, Datum> samples;
  for (const auto& [name, value] : options.samples) samples.emplace(name, value.datum({}));
  return os::sheltered([&] { return engine::write_library(ir::clone(model.ir()), path, options, samples); });
}

}  // namespace clew
