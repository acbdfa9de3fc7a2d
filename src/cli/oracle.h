// What ONNX Runtime says that a model without test data should give.
#pragma once

#include "cases.h"
#include "clew/options.h"
#include "ir/runnable.h"

namespace clew::cli {

/// The file as its author would run it. ONNX Runtime reads no text, so a model in that form goes through Clew's export.
std::shared_ptr<const ir::Runnable> open_in_ort(const std::filesystem::path& file, const ir::Model& model,
                                                const CompileOptions& options);

/// The outputs of ONNX Runtime with its rewrites off, as some of those change results and some fail. The tolerance
/// suits the coarsest arithmetic in the model. Throws if ONNX Runtime cannot run it, or if its results are random.
Expectations ask_ort(const std::filesystem::path& file, const ir::Model& model, std::vector<Datum> inputs,
                     CompileOptions options);

}  // namespace clew::cli
