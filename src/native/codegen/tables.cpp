#include "native/codegen/tables.h"
#include "native/runtime/gpu/gpu.h"

#include <algorithm>

#include "types/printable.h"

namespace clew::native {
namespace {

bool is_all_zeros(const Array& array) {
  return std::ranges::all_of(std::span(static_cast<const char*>(array.data()), array.bytes()), std::logical_not());
}

}  // namespace

template <class Row>
const Row* Tables::keep(std::vector<Row> rows) {
  const auto owner = std::make_shared<const std::vector<Row>>(std::move(rows));
  kept_.push_back(owner);
  return owner->data();
}

template <class Items, class Write>
auto Tables::list(const Items& items, const Write& write) {
  std::vector<decltype(write(items[0]))> rows(items.size());
  std::ranges::transform(items, rows.begin(), write);
  return keep(std::move(rows));
}

const char* Tables::text(std::string text) {
  root_.longest_text = std::max(root_.longest_text, std::ssize(text));
  return keep(std::vector{std::move(text)})->c_str();
}

const clew_port* Tables::port(DType type, std::vector<int64_t> sizes, const std::vector<int64_t>& most) {
  const auto rank = std::ssize(sizes);
  return keep<clew_port>(
      {{static_cast<int>(type), rank, keep(std::move(sizes)), most.empty() ? nullptr : most.data()}});
}

clew_parameter Tables::parameter(const Contents::Port& given) {
  std::vector<int64_t> sizes;
  for (const Dim& dim : given.type.dims()) sizes.push_back(dim.size);
  return {text(given.name), text(printable(given.type.str())), bits_of(given.type.dtype()),
          port(given.type.dtype(), std::move(sizes), given.most)};
}

const clew_carry* Tables::carries(const CompiledModel& model, const Contents& contents) {
  std::vector<clew_carry> rows;
  std::vector<int64_t> key;
  for (const CompiledModel::Port& input : std::span(model.inputs).last(contents.states.size())) {
    const clew_layout layout = model.carries[rows.size()].layout();
    rows.push_back({port(input.type, input.shape, contents.states[rows.size()].most), layout});
    key.insert(key.end(), input.shape.begin(), input.shape.end());
    key.insert(key.end(), {layout.outermost, layout.turn});
  }
  return carries_.try_emplace(std::move(key), keep(std::move(rows))).first->second;
}

clew_model Tables::model(const CompiledModel& compiled, const Contents& contents) {
  const auto failure = [&](const Failure& each) {
    const Wording words = wording_of(each);
    return each.is_miss ? clew_failure{} : clew_failure{text(words.start), text(words.rest)};
  };
  root_.slots = std::max(root_.slots, compiled.slots);
  if (compiled.gpu_code) root_.longest_text = std::max<int64_t>(root_.longest_text, CLEW_GPU_TEXT_BYTES);
  return {.failures = list(compiled.failures, failure),
          .carries = carries(compiled, contents),
          .slots = compiled.slots,
          .is_random = compiled.is_random};
}

const int64_t* Tables::needs(const Contents& contents) {
  if (!contents.needs.unlimited.empty()) return nullptr;
  Needs all = contents.needs;
  std::vector<int64_t> bytes;
  for (int64_t i = 0; i < root_.slots; ++i) bytes.push_back(all.slots[i]);
  for (int64_t i = 0; i < root_.output_count; ++i) bytes.push_back(all.outputs[i]);
  for (int64_t i = 0; i < root_.state_count * CLEW_STATE_PARTS; ++i) bytes.push_back(all.states[-1 - i]);
  // So that the list is not null.
  bytes.push_back(0);
  return keep(std::move(bytes));
}

Tables::Tables(const Contents& contents, bool reserves) {
  const auto parameters = [&](const std::vector<Contents::Port>& ports, int64_t& count) {
    count = std::ssize(ports);
    return list(ports, [&](const Contents::Port& each) { return parameter(each); });
  };
  root_.inputs = parameters(contents.inputs, root_.input_count);
  root_.outputs = parameters(contents.outputs, root_.output_count);
  root_.states = parameters(contents.states, root_.state_count);
  root_.initial = list(contents.initial, [](const Array& first) {
    return clew_initial{first.shape().data(), is_all_zeros(first) ? nullptr : first.data()};
  });
  root_.processor_count = std::ssize(contents.codes);
  root_.processors = list(contents.codes, [&](const Contents::Code& code) {
    const std::vector<clew_feature>& features = code.processor.features;
    return clew_processor{text(code.processor.name), std::ssize(features), features.data(), std::ssize(code.variants),
                          list(code.variants, [&](const auto& each) { return model(each.model, contents); })};
  });
  root_.needs = needs(contents);
  root_.reserves = reserves && root_.needs;
  root_.limits = text(contents.limits);
}

}  // namespace clew::native
