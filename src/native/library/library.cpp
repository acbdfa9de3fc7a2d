#include "native/library/library.h"

#include <algorithm>
#include <limits>

#include "native/codegen/linker.h"
#include "native/codegen/tables.h"
#include "native/kernel/narrow.h"
#include "native/pipeline.h"
#include "types/fail.h"
#include "types/printable.h"

namespace clew::native {
namespace {

constexpr std::string_view kOnlyNumbers = "a library takes and gives only tensors of numbers or booleans";

/// The header fixes the rank of each input, so a sample settles one that the model leaves open.
LibraryPort input_port(ir::Value& input, const Datum& sample) {
  const std::string name = printable(fmt::format("the input '{}'", input.name));
  const Type type = input.type || !sample ? input.type : sample.type();
  if (type && !(type.is_tensor() && is_native(type.dtype()))) fail("{} is {}, but {}", name, type.str(), kOnlyNumbers);
  if (!input.type.has_rank()) {
    if (!sample) fail("{} has no declared rank; declare its shape, or give a sample of it", name);
    input.type = Type::tensor(type.dtype(), std::vector<Dim>(sample.array().rank()));
  }
  return {name, input.type};
}

class LibraryBuilder {
 public:
  LibraryBuilder(ir::Model& model, const Host& host, const LibraryRequest& request)
      : model_(model), host_(host), samples_(request.samples), contents_{.name = request.name} {
    for (size_t i = 0; i < samples_.size(); ++i)
      contents_.inputs.push_back(input_port(*model.graph->inputs[i], samples_[i]));
  }

  /// The first variant is the JIT's. What that would compile when a guess turns out wrong has to be compiled now.
  void add_code(Processor processor) {
    contents_.codes.push_back({std::move(processor)});
    guesses_ = std::numeric_limits<int>::max();
    const bool has_samples = std::ranges::any_of(samples_, [](const Datum& sample) { return bool(sample); });
    try {
      if (!add_variant(samples_, {}))
        fail("the code depends on what the inputs hold, so give samples of them:{}", try_cautious_variant({}));
    } catch (const NeedsFallback& error) {
      fail("a library cannot use ONNX Runtime, and these nodes have no native code:{}", error.nodes);
    }
    if (guesses_ > 0) contents_.limits = printable(try_cautious_variant({}));
    if (guesses_ > 0 && has_samples) try_cautious_variant(samples_);
  }

  const LibraryContents& contents() const { return contents_; }

 private:
  const Machine& target() const { return contents_.codes.back().processor.target; }

  /// Adds code that relies only on what `call` shows. If there can be none, gives the reasons, each on a new line.
  std::string try_cautious_variant(std::span<const Datum> call) {
    try {
      add_variant(call, {.beyond_the_call = false});
      return {};
    } catch (const NeedsFallback& error) {
      return error.nodes;
    } catch (const Error& error) {
      return std::string("\n  ") + error.what();
    }
  }

  /// Adds nothing unless the code guesses less than the last did. False if the code needs a call.
  bool add_variant(std::span<const Datum> call, Guessing guessing) {
    Scheduled scheduled(*model_.graph, call, guessing, host_, target());
    if (scheduled.lowered.needs_call) return false;
    const auto guesses = static_cast<int>(std::ranges::count_if(failures_in(scheduled.loops), &Failure::is_miss));
    if (guesses >= guesses_) return true;

    std::vector<LibraryVariant>& variants = contents_.codes.back().variants;
    // No C name has a dot.
    const std::string entry = fmt::format("{}.{}.{}", contents_.name, contents_.codes.size(), variants.size());
    CompiledModel compiled = compile_model(scheduled, *model_.graph, entry);
    merge_outputs(compiled);
    check_is_self_contained(compiled.object, contents_.codes.back().processor.name);
    variants.push_back({entry, std::move(compiled)});
    guesses_ = guesses;
    return true;
  }

  /// Widens the outputs' types to cover this variant's.
  void merge_outputs(const CompiledModel& compiled) {
    std::vector<LibraryPort> merged;
    for (size_t i = 0; i < model_.output_names.size(); ++i) {
      const std::string name = printable(fmt::format("the output '{}'", model_.output_names[i]));
      const CompiledModel::Port& port = compiled.outputs[i];
      const Type container = compiled.output_forms[i].type, hint = model_.graph->outputs[i]->type;
      if (container || port.type == DType::undefined)
        fail("{} is {}, but {}", name, (container ? container : port.held_type).str(), kOnlyNumbers);
      const Type earlier = contents_.outputs.empty() ? Type() : contents_.outputs[i].type;
      if (earlier && earlier.dims().size() != port.shape.size()) fail("the rank of {} varies", name);
      const bool has_names = hint.has_rank() && hint.dims().size() == port.shape.size();
      std::vector<Dim> dims;
      for (size_t axis = 0; axis < port.shape.size(); ++axis) {
        const Dim size = port.shape[axis];
        const bool is_fixed = size.is_fixed() && (!earlier || earlier.dims()[axis] == size);
        dims.push_back(is_fixed ? size : Dim(has_names ? hint.dims()[axis].name : ""));
      }
      merged.push_back({name, Type::tensor(declared(port.type), std::move(dims))});
    }
    contents_.outputs = std::move(merged);
  }

  const ir::Model& model_;
  const Host& host_;
  std::span<const Datum> samples_;
  LibraryContents contents_;
  /// How many checks in the last variant may find that it is for other inputs.
  int guesses_ = 0;
};

}  // namespace

Library compile_library(ir::Model& model, const Host& host, const LibraryRequest& request) {
  Library library;
  const std::vector<Processor> processors = processors_for(request.triple, request.cpus);
  LibraryBuilder builder(model, host, request);
  for (const Processor& processor : processors) {
    builder.add_code(processor);
    library.cpus.push_back(processor.name);
  }
  const LibraryContents& contents = builder.contents();
  for (const LibraryPort& output : contents.outputs) library.output_types.push_back(output.type);
  library.limits = contents.limits;
  library.triple = processors[0].target.triple;

  const std::string tables = compile_tables(contents);
  std::vector<ObjectFile> objects{{request.name + ".o", tables}};
  for (const auto& code : contents.codes) {
    for (const LibraryVariant& variant : code.variants) objects.push_back({variant.entry + ".o", variant.model.object});
  }
  library.bytes = request.is_shared ? link_shared(objects, "lib" + request.name + ".so", processors[0].target)
                                    : link_static(objects);
  return library;
}

std::string_view library_interface() {
  static constexpr char text[] =
#include "interface.h.inc"
      ;
  return {text, sizeof text - 1};
}

}  // namespace clew::native
