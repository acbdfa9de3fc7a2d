#include "formats/js_module.h"

#include <fmt/ranges.h>

#include <map>
#include <nlohmann/json.hpp>

#include "types/fail.h"

namespace clew::formats {
namespace {

using Json = nlohmann::ordered_json;

constexpr char kHost[] =
#include "host.mjs.inc"
    ;

/// erf(x) is 2x/√π · exp(-x²) times a series whose terms are all positive.
constexpr std::string_view kErf = R"((x) => {
    if (Math.abs(x) > 6) return Math.sign(x);
    let sum = x;
    for (let term = x, n = 3; Math.abs(term) > 1e-17 * Math.abs(sum); n += 2) sum += term *= (2 * x * x) / n;
    return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
  })";

/// Each also serves for floats, under its name and an "f".
std::string function_for(const std::string& import) {
  static const std::set<std::string_view> in_math{"exp",  "log",  "log1p", "log2", "sin",  "cos",   "tan",   "asin",
                                                  "acos", "atan", "sinh",  "cosh", "tanh", "asinh", "acosh", "atanh"};
  static const std::map<std::string_view, std::string_view> others{
      {"erf", kErf},
      {"exp2", "(x) => 2 ** x"},
      {"exp10", "(x) => 10 ** x"},
      {"fmod", "(x, y) => x % y"},
      {"pow", "(x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y)"}};
  for (const std::string& name : {import, import.ends_with('f') ? import.substr(0, import.size() - 1) : ""}) {
    if (in_math.contains(name)) return "Math." + name;
    if (others.contains(name)) return std::string(others.at(name));
  }
  fail("the model's code calls {}, which JavaScript does not have", import);
}

/// JavaScript has no arrays of these types.
bool passes_as_bits(DType type) { return bits_of(type) < (is_integer(type) || type == DType::boolean ? 8 : 32); }

/// As onnxruntime-web spells it, and the array that holds it.
std::pair<std::string, std::string> js_type(const CHeader::Port& port) {
  const DType type = port.type.dtype();
  if (port.has_strings) return {"string", "BigInt64Array"};
  if (type == DType::float32 || type == DType::float64)
    return {fmt::format("float{}", bits_of(type)), fmt::format("Float{}Array", bits_of(type))};
  const int bits = std::max(bits_of(type), 8);
  const bool has_sign = is_integer(type) && is_signed(type) && bits == bits_of(type);
  return {std::string(name_of(type)),
          fmt::format("{}{}{}Array", bits == 64 ? "Big" : "", has_sign ? "Int" : "Uint", bits)};
}

/// ASCII, whatever the names are.
std::string literal(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

Json describe(const std::vector<CHeader::Port>& ports) {
  Json all = Json::array();
  for (const CHeader::Port& port : ports) {
    const auto [type, array] = js_type(port);
    Json& row = all.emplace_back(Json{{"name", port.name},
                                      {"type", type},
                                      {"array", array},
                                      {"bits", bits_of(port.type.dtype())},
                                      {"dims", Json::array()}});
    if (passes_as_bits(port.type.dtype())) row["asBits"] = true;
    for (const Dim& dim : port.type.dims()) row["dims"].push_back(dim.size);
    for (int64_t i = 0; port.classes && i < port.classes.size(); ++i) {
      const bool is_text = port.classes.dtype() == DType::string;
      row["classes"].push_back(is_text ? Json(port.classes.as<std::string>()[i]) : Json(port.classes.integer_at(i)));
    }
  }
  return all;
}

std::string feed_type(const CHeader::Port& port) {
  std::string data = js_type(port).second;
  if (port.has_strings) {
    data = "readonly string[]";
  } else if (port.type.dtype() == DType::uint8) {
    data += " | Uint8ClampedArray | readonly number[]";
  } else if (!passes_as_bits(port.type.dtype())) {
    data += data.starts_with("Big") ? " | readonly (bigint | number)[]" : " | readonly number[]";
  }
  return fmt::format("data: {}; dims?: readonly number[]", data);
}

std::string result_type(const CHeader::Port& port) {
  const auto [type, array] = js_type(port);
  std::string text = fmt::format("data: {}; dims: number[]; type: \"{}\"", port.has_strings ? "string[]" : array, type);
  if (port.classes) text += port.classes.dtype() == DType::string ? "; classes: string[]" : "; classes: number[]";
  return text;
}

std::string members(const std::vector<CHeader::Port>& ports, std::string (*type_of)(const CHeader::Port&)) {
  std::string text;
  for (const CHeader::Port& port : ports) text += fmt::format("  {}: {{ {} }};\n", literal(port.name), type_of(port));
  return text;
}

constexpr std::string_view kTypes = R"({heading}
export interface Feeds {{
{feeds}}}

export interface Results {{
{results}}}

export interface Session {{
  readonly inputNames: readonly (keyof Feeds)[];
  readonly outputNames: readonly (keyof Results)[];
  run(feeds: Feeds): Promise<Results>;
  /** The same with no promise, as an AudioWorklet needs it. */
  runSync(feeds: Feeds): Results;
  /** Gives the model's state, if it has any, its first value again. */
  reset(): void;
  release(): Promise<void>;
}}

/** `source` is {file}: by default, the file beside the module. */
export default function create(source?: string | URL | Response | BufferSource | WebAssembly.Module): Promise<Session>;
)";

}  // namespace

std::string js_module_of(const CHeader& header, const std::set<std::string>& imports) {
  std::string functions;
  for (const std::string& name : imports) {
    if (name != "aligned_alloc" && name != "free" && name != "getentropy")
      functions += fmt::format("  {}: {},\n", name, function_for(name));
  }
  const Json model{{"name", header.name},
                   {"inputs", describe(header.inputs)},
                   {"outputs", describe(header.outputs)},
                   {"strings", header.strings}};
  // Bundlers look for the address in just this form.
  return fmt::format(
      "{}\nconst model = {};\nconst usualSource = () => new URL(\"{}\", import.meta.url);\nconst maths = "
      "{{\n{}}};\n\n{}",
      heading_of(header), literal(model), header.file, functions, kHost);
}

std::string js_types_of(const CHeader& header) {
  using namespace fmt::literals;
  return fmt::format(kTypes, "heading"_a = heading_of(header), "feeds"_a = members(header.inputs, feed_type),
                     "results"_a = members(header.outputs, result_type), "file"_a = header.file);
}

}  // namespace clew::formats
