#include "results.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

namespace clew::cli {

void Result::record(const std::optional<std::string>& fault) {
  if (!fault) return;
  status = Status::fail;
  remark(*fault);
}

void Result::remark(const std::string& text) { message += (message.empty() || text.empty() ? "" : "; ") + text; }

Result try_case(const std::filesystem::path& path, const std::function<void(Result&)>& trial) {
  Result result{.path = path};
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
    entry["path"] = result.path.string();
    entry["status"] = statuses.at(static_cast<size_t>(result.status));
    entry["message"] = result.message;
    entry["fallback_nodes"] = result.fallback_nodes;
    const auto add_times = [&](const std::optional<Timing>& timing, const char* call, const char* load) {
      if (!timing) return;
      entry[call] = 1e6 * timing->call.count();
      entry[load] = 1e3 * timing->load.count();
    };
    add_times(result.native, "native_us", "compile_ms");
    add_times(result.ort, "ort_us", "ort_load_ms");
    if (!result.inputs.empty()) entry["inputs"] = result.inputs;
    if (!result.profile.empty()) entry["profile"] = result.profile;
  }
  // Paths, and names from a model, need not be UTF-8, and only ASCII is sure not to steer a terminal.
  fmt::println("{}", Json{{"cases", cases}}.dump(1, ' ', true, Json::error_handler_t::replace));
}

}  // namespace clew::cli
