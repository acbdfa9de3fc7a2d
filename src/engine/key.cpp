#include "engine/key.h"

namespace clew::engine {

void Key::add(std::string_view text) {
  add(text.size());
  bytes_ += text;
}

void Key::add(const Array& array) {
  add(array.dtype());
  add(array.shape());
  if (array.dtype() == DType::string) return add(array.as<std::string>());
  add(std::string_view(static_cast<const char*>(array.data()), array.bytes()));
}

void Key::add(const Attribute& attribute) {
  add(attribute.name);
  add(attribute.value.index());
  std::visit([&](const auto& value) { add(value); }, attribute.value);
}

void Key::add(const Provider& provider) {
  add(provider.name);
  add(provider.options.size());
  for (const auto& [name, value] : provider.options) add(name), add(value);
}

void Key::add(const CompileOptions& options) {
  const OrtOptions& ort = options.ort;
  const bool has_lists = !ort.providers.empty() || !ort.operator_libraries.empty() || !ort.library.empty();
  // One word, as every eager call builds a key.
  add(int64_t{options.threads} << 11 | static_cast<int>(options.device) << 9 | (options.stop_at_nan ? 256 : 0) |
      (options.winograd ? 128 : 0) | static_cast<int>(options.precision) << 6 | static_cast<int>(options.backend) << 4 |
      (options.profile ? 8 : 0) | (options.fallback ? 4 : 0) | (ort.optimize ? 2 : 0) | (has_lists ? 1 : 0));
  if (has_lists) add(ort.providers), add(ort.operator_libraries), add(ort.library);
}

}  // namespace clew::engine
