// The native back end: compiles a model through LLVM and runs it in this process.
#pragma once

#include <memory>

#include "ir/session.h"
#include "native/host.h"

namespace clew::native {

/// The model has no borrowed weights. Compiles at once if the inputs' declared types say enough, and
/// otherwise on the first call. A later call compiles again only if it breaks something that the code relies on.
std::shared_ptr<const ir::Runnable> compile(ir::Model model, Host host);

/// As `compile`, for a host that says how many pieces of state there are.
std::unique_ptr<ir::Session> open_session(ir::Model model, Host host);

}  // namespace clew::native
