#include "results.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

namespace clew::cli {

void Result::record(std::optional<std::string> fault) {
  if (!fault) return;
  status = Status::fail;
  message = std::move(*fault);
}

Result try_case(const std::filesystem::path& folder, const std::function<void(Result&)>& trial) {
  Result result{.folder = folder};
  try {
    trial(result);
  } catch (const std::exception& error) {
    result.status = Result::Status::error;
    result.message = error.what();
  }
  return result;
}

void print_json(std::span<const Result> results) {
  using Json = nlohmann::ordered_json;
  constexpr std::array statuses{"pass", "fail", "error"};
  Json cases = Json::array();
  for (const Result& result : results) {
    Json& entry = cases.emplace_back();
    entry["path"] = result.folder.string();
    entry["status"] = statuses.at(static_cast<size_t>(result.status));
    entry["message"] = result.message;
    entry["fallback_nodes"] = result.fallback_nodes;
    if (!result.timings) continue;
    entry["native_us"] = 1e6 * result.timings->native_call.count();
    entry["ort_us"] = 1e6 * result.timings->ort_call.count();
    entry["compile_ms"] = 1e3 * result.timings->native_load.count();
    entry["ort_load_ms"] = 1e3 * result.timings->ort_load.count();
    if (!result.profile.empty()) entry["profile"] = result.profile;
  }
  // Paths, and names from a model, need not be UTF-8, and only ASCII is sure not to steer a terminal.
  fmt::println("{}", Json{{"cases", cases}}.dump(1, ' ', true, Json::error_handler_t::replace));
}

}  // namespace clew::cli
