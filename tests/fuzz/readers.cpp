// libFuzzer's entry to the readers of users' files; CLEW_FUZZ names one. Whatever the bytes, a reader throws `Error` or
// gives something that is sound.
#include <cstdlib>
#include <map>
#include <vector>

#include "formats/npy.h"
#include "formats/onnx.h"
#include "formats/safetensors.h"
#include "ir/printer.h"
#include "ir/verifier.h"
#include "ops/schema.h"

namespace clew::test {
namespace {

/// Reads both ends, for AddressSanitizer to judge.
void touch(const Array& array) {
  if (array.size() == 0) return;
  ir::element_text(array, 0);
  ir::element_text(array, array.size() - 1);
}

void use(const ir::Model& model) {
  ir::verify(model);
  ir::print(model);
  formats::serialize_model(model);
}

void read_safetensors(std::string_view bytes) {
  const auto copy = std::make_shared<const std::vector<char>>(bytes.begin(), bytes.end());
  for (const auto& entry : formats::parse_safetensors({{copy->data(), copy->size()}, copy}).tensors)
    touch(entry.second);
}

void read_type(std::string_view text) {
  const Type type = Type::parse(text);
  if (Type::parse(type.str()) != type) std::abort();
}

using Reader = void (*)(std::string_view);
const std::map<std::string, Reader> readers = {
    {"npy", [](std::string_view bytes) { touch(formats::parse_npy(bytes)); }},
    {"safetensors", read_safetensors},
    {"onnx", [](std::string_view bytes) { use(formats::parse_model(bytes)); }},
    {"schemas", [](std::string_view json) { ops::parse_schemas(json); }},
    {"types", read_type},
};

}  // namespace
}  // namespace clew::test

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const clew::test::Reader reader = clew::test::readers.at(std::getenv("CLEW_FUZZ"));
  try {
    reader({data, size});
  } catch (const clew::Error&) {
    return 0;
  }
  return 0;
}
