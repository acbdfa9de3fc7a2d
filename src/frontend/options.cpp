#include "clew/options.h"

#include <charconv>

#include "ort/ort.h"
#include "types/fail.h"

namespace clew {
namespace {

bool parse_flag(const std::string& name, const std::string& text) {
  if (text == "1" || text == "true" || text == "True") return true;
  if (text == "0" || text == "false" || text == "False") return false;
  fail("the option '{}' must be 0 or 1, not {:?}", name, text);
}

int parse_count(const std::string& name, const std::string& text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0 || count > 4096)
    fail("the option '{}' must be a number from 0 to 4096, not {:?}", name, text);
  return count;
}

}  // namespace

Device parse_device(const std::string& name) {
  if (name != "cpu" && name != "cuda" && name != "opencl")
    fail("the device must be cpu, cuda or opencl, not {:?}", name);
  return name == "cpu" ? Device::cpu : name == "cuda" ? Device::cuda : Device::opencl;
}

CompileOptions parse_options(const std::map<std::string, std::string>& entries) {
  CompileOptions options;
  for (const auto& [name, text] : entries) {
    if (name == "threads") {
      options.threads = parse_count(name, text);
    } else if (name == "precision") {
      if (text != "exact" && text != "fast") fail("the option 'precision' must be exact or fast, not {:?}", text);
      options.precision = text == "fast" ? Precision::fast : Precision::exact;
    } else if (name == "winograd") {
      options.winograd = parse_flag(name, text);
    } else if (name == "fallback") {
      options.fallback = parse_flag(name, text);
    } else if (name == "stop_at_nan") {
      options.stop_at_nan = parse_flag(name, text);
    } else if (name == "device") {
      options.device = parse_device(text);
    } else {
      fail("Clew has no option '{}'; it has threads, precision, winograd, fallback, stop_at_nan and device", name);
    }
  }
  return options;
}

void set_default_ort_library(const std::string& path) { ort::set_default_library(path); }

}  // namespace clew
