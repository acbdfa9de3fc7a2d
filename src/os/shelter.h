// Long work on models, such as compiling, kept apart from the circumstances of the thread that asks for it.
#pragma once

#include <functional>
#include <optional>
#include <type_traits>

namespace clew::os {

/// Runs `work` on this thread, but on a deep stack, in the default floating-point mode, and as `Busy`.
void run_sheltered(const std::function<void()>& work);

/// The same for work that gives a result.
template <class Work>
std::invoke_result_t<Work> sheltered(const Work& work) {
  std::optional<std::invoke_result_t<Work>> result;
  run_sheltered([&] { result.emplace(work()); });
  return std::move(*result);
}

}  // namespace clew::os
