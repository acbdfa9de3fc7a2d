// opgen: writes one typed C++ function for each operator of a domain or of a schema file.
#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>
#include <map>

#include "formats/cpp_signature.h"
#include "formats/cpp_text.h"
#include "formats/files.h"
#include "types/fail.h"
#include "writer.h"

namespace clew::opgen {
namespace {

struct Arguments {
  std::string output, domain, schema_file, name_space;
  int opset = 0;
};

/// The newest version of each operator that `opset` has.
std::vector<const ops::Schema*> select(const std::vector<ops::Schema>& schemas, int opset) {
  std::map<std::string, const ops::Schema*> newest;
  for (const ops::Schema& schema : schemas) {
    if (opset != 0 && schema.version > opset) continue;
    const ops::Schema*& chosen = newest[formats::cpp_identifier(schema.name)];
    if (chosen && (chosen->domain != schema.domain || chosen->name != schema.name)) {
      fail("{}.{} and {}.{} would have the same C++ name", chosen->domain, chosen->name, schema.domain, schema.name);
    }
    if (!chosen || chosen->version < schema.version) chosen = &schema;
  }
  std::vector<const ops::Schema*> selected;
  selected.reserve(newest.size());
  for (const auto& [name, schema] : newest) selected.push_back(schema);
  return selected;
}

std::string checked_namespace(const std::string& name) {
  for (size_t start = 0; start <= name.size();) {
    const size_t end = std::min(name.find("::", start), name.size());
    const std::string part = name.substr(start, end - start);
    if (formats::cpp_identifier(part) != part) fail("'{}' is not a C++ namespace", name);
    start = end + 2;
  }
  return name;
}

void run(const Arguments& arguments) {
  const std::filesystem::path output = arguments.output;
  Request request{.header_name = output.filename().string() + ".h", .opset = arguments.opset};
  if (request.header_name.find_first_of("\"\r\n") != std::string::npos)
    fail("'{}' cannot name a header", arguments.output);
  std::vector<ops::Schema> from_file;
  if (arguments.schema_file.empty()) {
    const std::string domain = arguments.domain == "ai.onnx" ? "" : arguments.domain;
    const int newest = ops::newest_opset(domain);
    if (newest == 0) fail("the domain '{}' is unknown; describe its operators with --schemas", domain);
    if (arguments.opset > newest)
      fail("the newest opset of {} is {}, not {}", arguments.domain, newest, arguments.opset);
    request.schemas = ops::schemas_of(domain, arguments.opset);
    if (arguments.opset == 0) request.name_space = formats::cpp_namespace(domain);
  } else {
    from_file = formats::parse_file(arguments.schema_file,
                                    [](const formats::FileBytes& file) { return ops::parse_schemas(file.bytes); });
    request.schema_json = formats::read_file(arguments.schema_file).bytes;
    request.schemas = select(from_file, arguments.opset);
  }
  if (request.schemas.empty()) fail("there are no operators to write");
  if (!arguments.name_space.empty()) request.name_space = checked_namespace(arguments.name_space);
  if (request.name_space.empty()) request.name_space = formats::cpp_identifier(output.filename().string());

  const Generated generated = generate(request);
  if (output.has_parent_path()) std::filesystem::create_directories(output.parent_path());
  formats::write_file(arguments.output + ".h", generated.header);
  formats::write_file(arguments.output + ".cpp", generated.source);
}

}  // namespace
}  // namespace clew::opgen

int main(int argc, char** argv) {
  clew::opgen::Arguments arguments{.domain = "ai.onnx"};
  CLI::App app("Writes one typed C++ function for each ONNX operator.", "opgen");
  app.add_option("-o,--output", arguments.output, "Writes OUTPUT.h and OUTPUT.cpp")->required();
  auto* domain = app.add_option("--domain", arguments.domain, "A domain that Clew knows")->capture_default_str();
  app.add_option("--schemas", arguments.schema_file, "A JSON file of your own operators")->excludes(domain);
  app.add_option("--opset", arguments.opset, "The operators as they were at this opset; by default, the newest")
      ->check(CLI::PositiveNumber);
  app.add_option("--namespace", arguments.name_space, "Inside clew; by default, the name of the output");
  CLI11_PARSE(app, argc, argv);
  try {
    clew::opgen::run(arguments);
  } catch (const std::runtime_error& error) {
    std::cerr << "opgen: " << error.what() << '\n';
    return 1;
  }
}
