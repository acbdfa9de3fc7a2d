// A model whose compiling and allocating are all done: the caller of a library, over code in this process.
#pragma once

#include "ir/session.h"
#include "native/host.h"

namespace clew::native {

/// The model is as lowering wants it. The session keeps all the state, which starts as `initial`.
std::unique_ptr<ir::Session> open_prepared(const ir::Model& model, const Host& host,
                                           const ir::Preparation& preparation);

}  // namespace clew::native
