// The ONNX Runtime back end. The library is loaded on first use.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "clew/options.h"
#include "ir/graph.h"
#include "ir/runnable.h"

namespace clew::ort {

/// Takes a snapshot of the weights. Integer division by zero is an `Error`, where ONNX Runtime alone would crash.
std::shared_ptr<const ir::Runnable> compile(const ir::Model& model, const CompileOptions& options);

/// Hands a binary model file to ONNX Runtime untouched, as the peer of a benchmark or the oracle of a test. `model` is
/// what `formats::read_model` gave for it, and only names the inputs and outputs.
std::shared_ptr<const ir::Runnable> open(const std::filesystem::path& path, const ir::Model& model,
                                         const CompileOptions& options);

/// Gives each output the element type and the rank that it lacks, as far as ONNX Runtime finds them on loading the
/// model.
void find_output_types(ir::Model& model, const CompileOptions& options);

/// The library that an empty path stands for, from now on.
void set_default_library(const std::string& path);

/// Such as "1.24.2".
std::string version(const OrtOptions& options = {});
/// The execution providers of this build, such as "CPU".
std::vector<std::string> providers(const OrtOptions& options = {});

}  // namespace clew::ort
