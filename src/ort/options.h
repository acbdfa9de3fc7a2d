// Clew's options as those of an ONNX Runtime session.
#pragma once

#include "clew/options.h"
#include "ort/library.h"

namespace clew::ort {

Owned<OrtSessionOptions> session_options(const Library& library, const CompileOptions& options);

}  // namespace clew::ort
