// Object code kept on disk between processes. It is disposable: whatever goes wrong here only costs a compilation.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace clew::native {

/// What `compile` gives, or what it gave earlier for the same `source`, which must hold all that the result depends on.
/// The folder is `$CLEW_CACHE_DIR`, or `clew` in the user's cache folder. If that variable is empty, nothing is kept.
std::string cached_object(std::string_view source, const std::function<std::string()>& compile);

}  // namespace clew::native
