#include "native/library/contents.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "ir/signature.h"
#include "native/kernel/narrow.h"
#include "native/library/limits.h"
#include "native/pipeline.h"
#include "types/fail.h"
#include "types/printable.h"

namespace clew::native {
namespace {

class ContentsBuilder {
 public:
  ContentsBuilder(ir::Model& model, Host host, const ContentsRequest& request)
      : model_(model), host_(std::move(host)), request_(request) {
    const std::vector<ir::Value*>& inputs = model.graph->inputs;
    const size_t first_state = inputs.size() - request.initial.size();
    for (size_t i = 0; i < inputs.size(); ++i)
      settle_rank(*inputs[i], i < first_state ? request.samples[i] : request.initial[i - first_state],
                  i >= first_state);
    host_.fall_back = nullptr, host_.ask_for_types = nullptr, host_.profile = host_.prints = false;
    host_.states = request.initial.empty() ? std::nullopt : std::optional(request.initial.size());
    host_.most_sizes = most_sizes(*model.graph, request.most);
    for (size_t i = 0; i < inputs.size(); ++i) {
      (i < first_state ? contents_.inputs : contents_.states)
          .push_back({name_of(*inputs[i], i >= first_state), inputs[i]->type, host_.most_sizes[i]});
    }
    for (const Datum& first : request.initial) add_initial(first.array());
    if (const auto names = open_sizes(inputs, request.most); !names.empty())
      contents_.needs.unlimited = fmt::format("no largest value is given for '{}'", fmt::join(names, "' or '"));
    if (host_.device != Device::cpu) contents_.needs.unlimited = "a GPU's driver allocates and locks as it pleases";
  }

  /// The first variant is the JIT's. What that would compile when a guess turns out wrong has to be compiled now.
  void add_code(Processor processor) {
    contents_.codes.push_back({std::move(processor)});
    guesses_ = std::numeric_limits<int>::max();
    const std::span<const Datum> samples = request_.samples;
    const bool has_samples = std::ranges::any_of(samples, [](const Datum& sample) { return bool(sample); });
    try {
      if (!add_variant(samples, {}))
        fail("the code depends on what the inputs hold, so give samples of them:{}", try_cautious_variant({}));
    } catch (const NeedsFallback& error) {
      fail("{} cannot use ONNX Runtime, and these nodes have no native code:{}", request_.subject, error.nodes);
    }
    if (guesses_ > 0) contents_.limits = printable(try_cautious_variant({}));
    if (guesses_ > 0 && has_samples) try_cautious_variant(samples);

    const std::span inputs = std::span(model_.graph->inputs).first(contents_.inputs.size());
    if (!request_.favours_single_steps || open_sizes(inputs).size() != 1 || has_samples) return;
    guesses_ = std::numeric_limits<int>::max();
    std::vector<Contents::Variant>& variants = contents_.codes.back().variants;
    if (add_variant({}, {.has_single_steps = true})) std::ranges::rotate(variants, variants.end() - 1);
  }

  Contents finish() {
    for (size_t i = 0; i < contents_.states.size(); ++i) add_needs_of_state(i);
    return std::move(contents_);
  }

 private:
  static std::string name_of(const ir::Value& input, bool is_state) {
    return printable(fmt::format("the {} '{}'", is_state ? "state" : "input", input.name));
  }

  [[noreturn]] void refuse(const std::string& name, Type type) const {
    fail("{} is {}, but {} takes and gives only tensors of numbers or booleans", name, type.str(), request_.subject);
  }

  /// The tables fix the rank of each input, so a sample settles one that the model leaves open.
  void settle_rank(ir::Value& input, const Datum& sample, bool is_state) const {
    const Type type = input.type || !sample ? input.type : sample.type();
    if (type && !(type.is_tensor() && is_native(type.dtype()))) refuse(name_of(input, is_state), type);
    if (input.type.has_rank()) return;
    if (!sample) fail("{} has no declared rank; declare its shape, or give a sample of it", name_of(input, is_state));
    input.type = Type::tensor(type.dtype(), std::vector<Dim>(sample.array().rank()));
  }

  void add_initial(const Array& first) {
    const Contents::Port& state = contents_.states[contents_.initial.size()];
    if (!state.most.empty() && !std::ranges::equal(first.shape(), state.most, std::less_equal()))
      fail("{} starts as {}, but may be at most [{}]", state.name, first.type().str(), fmt::join(state.most, ","));
    contents_.initial.push_back(first);
  }

  /// Code asks for room only for what it adds. A call may also start from any state within the limits.
  void add_needs_of_state(size_t number) {
    const Contents::Port& state = contents_.states[number];
    const auto need = [&](Resident::Part part) -> int64_t& {
      return contents_.needs.states[Resident::output_index(number, part)];
    };
    need(Resident::sizes) = std::max<int64_t>(2 * std::ssize(state.type.dims()), 1) * int64_t{sizeof(int64_t)};
    if (!contents_.needs.unlimited.empty()) return;
    const auto bytes = static_cast<int64_t>(
        Array::bytes_for(state.type.dtype(), state.most.empty() ? contents_.initial[number].shape() : state.most));
    int64_t &elements = need(Resident::elements), &spare = need(Resident::spare);
    elements = std::max({elements, spare, bytes, int64_t{1}});
    // The two change places, and state passes through the spare on its way to another layout.
    const clew_layout first = contents_.codes[0].variants[0].model.carries[number].layout();
    for (const Contents::Code& code : contents_.codes) {
      for (const Contents::Variant& variant : code.variants) {
        if (spare > 0 || !clew_has_same_order(variant.model.carries[number].layout(), first)) spare = elements;
      }
    }
  }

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
    Contents::Code& code = contents_.codes.back();
    Scheduled scheduled(*model_.graph, call, guessing, host_, code.processor.target);
    if (scheduled.lowered.needs_call) return false;
    const auto guesses = static_cast<int>(std::ranges::count_if(failures_in(scheduled.loops), &Failure::is_miss));
    if (guesses >= guesses_) return true;

    // No C name has a dot.
    const std::string entry =
        request_.name.empty() ? ""
                              : fmt::format("{}.{}.{}", request_.name, contents_.codes.size(), code.variants.size());
    CompiledModel compiled = compile_model(scheduled, *model_.graph, entry);
    for (size_t i = 0; i < compiled.carries.size(); ++i) {
      if (!compiled.carries[i].is_resident())
        fail("{} cannot keep {}, which must keep its rank and have elements of 8 bits or more", request_.subject,
             contents_.states[i].name);
    }
    merge_outputs(compiled);
    contents_.needs.cover(needs_of(scheduled.loops, std::max(host_.threads, 1)));
    for (const Contents::Variant& other : code.variants) share_constants(compiled, other.model);
    code.variants.push_back({entry, std::move(compiled)});
    guesses_ = guesses;
    return true;
  }

  /// Widens the outputs' types to cover this variant's.
  void merge_outputs(const CompiledModel& compiled) {
    std::vector<Contents::Port> merged;
    for (size_t i = 0; i + contents_.states.size() < model_.output_names.size(); ++i) {
      const std::string name = printable(fmt::format("the output '{}'", model_.output_names[i]));
      const CompiledModel::Port& port = compiled.outputs[i];
      const Type container = compiled.output_forms[i].type, hint = model_.graph->outputs[i]->type;
      if (container || port.type == DType::undefined) refuse(name, container ? container : port.held_type);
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
  Host host_;
  const ContentsRequest& request_;
  Contents contents_;
  /// How many checks in the last variant may find that it is for other inputs.
  int guesses_ = 0;
};

}  // namespace

std::vector<Datum> settle_inputs(ir::Graph& graph, const std::map<std::string, Datum>& samples) {
  for (const auto& [name, sample] : samples) {
    const auto input = std::ranges::find(graph.inputs, name, &ir::Value::name);
    if (input == graph.inputs.end()) fail("there is a sample of '{}', but the model has no such input", name);
    ir::check_input(name, (*input)->type, sample);
    (*input)->default_value = {};
  }
  std::erase_if(graph.inputs, [](ir::Value* input) { return bool(input->constant = std::move(input->default_value)); });
  std::vector<Datum> ordered;
  for (const ir::Value* input : graph.inputs)
    ordered.push_back(samples.contains(input->name) ? samples.at(input->name) : Datum());
  return ordered;
}

Contents compile_contents(ir::Model& model, Host host, const ContentsRequest& request) {
  const auto build = [&] {
    ContentsBuilder builder(model, host, request);
    for (const Processor& processor : request.processors) builder.add_code(processor);
    return builder.finish();
  };
  Contents contents = build();
  const auto is_journalled = [](const Carry& carry) { return carry.kind == Carry::updated; };
  if (contents.needs.unlimited.empty() || !open_sizes(model.graph->inputs, request.most).empty() ||
      std::ranges::none_of(contents.codes[0].variants[0].model.carries, is_journalled))
    return contents;
  host.keeps_journals = false;
  return build();
}

}  // namespace clew::native
