#include "formats/source/project.h"

#include <unordered_set>

#include "formats/cpp_text.h"
#include "formats/files.h"
#include "formats/source/quantized.h"
#include "formats/source/statements.h"
#include "ir/retype.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::formats {
namespace source {
namespace {

constexpr std::string_view header_text = R"(#pragma once

#include <clew/clew.h>

namespace lifted::{name} {{

using namespace clew;

{from_bytes}/// Make it as `Weights{{load_safetensors("weights.safetensors")}}`.
struct Weights {{
  Values file;
{members}}};

{quantized}{outputs}/// Runs the model or, inside a trace, adds its operators.
{signature};

/// With the names and sizes that the original's inputs and outputs have.
Model trace_model(const Weights& weights);

}}  // namespace lifted::{name}
)";

constexpr std::string_view from_bytes_text =
    R"(/// Safetensors has no name for these elements, so the file holds their bytes.
template <class T>
Tensor<T> from_bytes(const Value& entry, const Shape& shape) {
  const Array bytes = Tensor<uint8_t>(entry).array();
  if (bytes.bytes() != Array::bytes_for(dtype_of<T>, shape)) throw Error(std::string(entry.name()) + " has the wrong size");
  return named(std::string(entry.name()), Tensor<T>(Array::copy_of(dtype_of<T>, shape, bytes.data())));
}

)";

constexpr std::string_view source_text = R"(#include "model.h"

#include <clew/debug.h>

#include <bit>
#include <limits>

namespace lifted::{name} {{

{tables}{signature} {{
{statements}}}

Model trace_model(const Weights& weights) {{
{tracing}}}

}}  // namespace lifted::{name}
)";

constexpr std::string_view main_text = R"(// Saves the model as ONNX.
#include <iostream>

#include "model.h"

int main(int argc, char** argv) {{
  if (argc != 3) {{
    std::cerr << "usage: " << argv[0] << " weights.safetensors OUTPUT.onnx\n";
    return 2;
  }}
  try {{
    lifted::{name}::trace_model({{clew::load_safetensors(argv[1])}}).save(argv[2]);
  }} catch (const clew::Error& error) {{
    std::cerr << error.what() << '\n';
    return 1;
  }}
}}
)";

constexpr std::string_view cmake_text = R"(cmake_minimum_required(VERSION 3.20)
project({name} LANGUAGES CXX)

if(NOT TARGET clew::clew)
  find_package(clew CONFIG REQUIRED)
endif()

add_library({name}_model model.cpp)
target_include_directories({name}_model PUBLIC .)
target_link_libraries({name}_model PUBLIC clew::clew)

add_executable(save_{name} main.cpp)
target_link_libraries(save_{name} PRIVATE {name}_model)
)";

std::string spell_dims(Type tensor) {
  std::vector<std::string> dims;
  for (const Dim& dim : tensor.dims()) {
    dims.push_back(dim.is_fixed() ? std::to_string(dim.size) : dim.name.empty() ? "Dim()" : cpp_string(dim.name));
  }
  return braced(dims);
}

/// For each output, a claim about its shape if only the file knows its rank, which ONNX's checker asks for.
std::vector<std::string> shape_claims(const ir::Model& model) {
  ir::Model bare = ir::clone(model);
  ir::weaken_types(*bare.graph, without_shapes);
  for (size_t i = 0; i < bare.graph->inputs.size(); ++i) bare.graph->inputs[i]->type = model.graph->inputs[i]->type;
  ops::infer(bare);
  std::vector<std::string> claims;
  for (const ir::Value* output : model.graph->outputs) {
    const bool is_needed = output->type.has_rank() && !bare.graph->outputs[claims.size()]->type.has_rank();
    claims.push_back(is_needed ? fmt::format(".shaped({})", spell_dims(output->type)) : "");
  }
  return claims;
}

class Project {
 public:
  Project(const ir::Model& model, std::string_view name) : model_(model), name_(Identifiers().claim(name, "network")) {
    for (const ir::Value* input : graph().inputs) parameters_.push_back(identifiers_.claim(input->name, "input"));
    Identifiers members;
    for (const std::string& output : model.output_names) outputs_.push_back(members.claim(output, "output"));
  }

  void write(const std::filesystem::path& folder) {
    using fmt::arg;
    const std::string statements = spell_statements(graph(), parameters_, identifiers_, constants_);
    const std::string tracing = spell_tracing();
    const std::string header = fmt::format(
        header_text, arg("name", name_), arg("from_bytes", constants_.has_raw_members() ? from_bytes_text : ""),
        arg("members", indented(constants_.members())), arg("quantized", quantized_aliases(model_)),
        arg("outputs", outputs_struct()), arg("signature", signature(true, true)));
    const bool reads_weights = statements.find("weights.") != std::string::npos;
    write_file(folder / "model.h", cpp_comment(model_.doc, "// ") + wrapped(header));
    write_file(folder / "model.cpp",
               wrapped(fmt::format(source_text, arg("name", name_), arg("tables", constants_.tables()),
                                   arg("signature", signature(reads_weights, false)),
                                   arg("statements", indented(statements)), arg("tracing", indented(tracing)))));
    write_file(folder / "main.cpp", fmt::format(main_text, arg("name", name_)));
    write_file(folder / "CMakeLists.txt", fmt::format(cmake_text, arg("name", name_)));
    write_safetensors(constants_.file(), folder / "weights.safetensors");
  }

 private:
  ir::Graph& graph() const { return *model_.graph; }

  std::vector<std::string> declarations(bool names_all) const {
    std::unordered_set<const ir::Value*> read;
    ir::for_each_use(graph(), [&](const ir::Value* use) { read.insert(use); });
    std::vector<std::string> list;
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const ir::Value* input = graph().inputs[i];
      list.push_back(fmt::format("const {}&{}", cpp_type(input->type),
                                 names_all || read.contains(input) ? ' ' + parameters_[i] : ""));
    }
    return list;
  }

  /// A definition leaves out the names that it does not read, for the compiler would warn of them.
  std::string signature(bool names_weights, bool names_all) const {
    std::vector<std::string> list = declarations(names_all);
    list.insert(list.begin(), names_weights ? "const Weights& weights" : "const Weights&");
    return fmt::format("{} forward({})", outputs_.size() == 1 ? cpp_type(graph().outputs[0]->type) : "Outputs",
                       commas(list));
  }

  std::string outputs_struct() const {
    if (outputs_.size() == 1) return "";
    std::string members;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      members += fmt::format("  {} {};\n", cpp_type(graph().outputs[i]->type), outputs_[i]);
    }
    return "struct Outputs {\n" + members + "};\n\n";
  }

  std::string describe_input(const ir::Value& input) {
    if (cpp_type(input.type) == "Value")
      fail("input {:?} cannot be written in C++: its type is {}", input.name, input.type.str());
    std::vector arguments{cpp_string(input.name)};
    Type tensor = input.type;
    while (tensor.kind() == Type::Kind::sequence || tensor.kind() == Type::Kind::optional) tensor = tensor.element();
    if (!tensor.has_rank() && input.default_value) tensor = input.default_value.type();
    if (tensor.has_rank()) arguments.push_back(spell_dims(tensor));
    if (input.default_value) arguments.push_back(constants_.tensor(input.default_value, input.name));
    const std::string described = input.type.is_tensor() ? cpp_type(input.type.dtype()) : cpp_type(input.type);
    return fmt::format("Input<{}>{}", described, braced(arguments));
  }

  std::string spell_tracing() {
    std::vector<std::string> arguments{"weights"}, results, inputs{"traced"};
    arguments.insert(arguments.end(), parameters_.begin(), parameters_.end());
    const std::vector<std::string> claims = shape_claims(model_);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      results.push_back(fmt::format("named({}, results{}{})", cpp_string(model_.output_names[i]),
                                    outputs_.size() == 1 ? "" : '.' + outputs_[i], claims[i]));
    }
    for (const ir::Value* input : graph().inputs) inputs.push_back(describe_input(*input));
    std::string text = fmt::format(
        "const auto traced = [&]({}) {{\n  const auto results = forward({});\n  return std::vector<Value>{};\n}};\n"
        "Model model = trace({});\n",
        commas(declarations(true)), commas(arguments), braced(results), commas(inputs));
    if (!model_.doc.empty()) text += fmt::format("model.set_doc({});\n", cpp_string(model_.doc));
    for (const auto& [key, value] : model_.metadata) {
      text += fmt::format("model.set_metadata({}, {});\n", cpp_string(key), cpp_string(value));
    }
    return text + "return model;\n";
  }

  const ir::Model& model_;
  std::string name_;
  Identifiers identifiers_;
  Constants constants_{identifiers_};
  std::vector<std::string> parameters_, outputs_;
};

}  // namespace
}  // namespace source

void write_project(const ir::Model& model, std::string_view name, const std::filesystem::path& folder) {
  source::Project(model, name).write(folder);
}

}  // namespace clew::formats
