#include "provider/kernel.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "engine/disk_cache.h"
#include "ir/signature.h"
#include "ir/walk.h"
#include "native/runtime/pool.h"
#include "native/runtime/runtime.h"
#include "ort/values.h"
#include "provider/import.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::provider {
namespace {

using Data = boost::container::small_vector<Datum, 16>;

Type without_optional(const Type& type) { return type.kind() == Type::Kind::optional ? type.element() : type; }

/// The host frees its weights once the nodes are compiled.
void take_weights(ir::Model& model) {
  engine::set_weights_aside(model);
  ir::for_each_use(*model.graph, [](ir::Value* value) { value->constant = value->constant.snapshot(); });
}

}  // namespace

class Kernel::Call final : ir::Lender {
 public:
  Call(const Kernel& kernel, OrtKernelContext* context)
      : kernel_(kernel), host_(kernel.host_), api_(*host_.api), context_(context), outputs_(kernel.outputs_.size()) {
    threads = std::min(kernel.options_.threads, is_counting_ ? INT_MAX : kernel.census_.threads());
    for (const auto& [position, type] : kernel.inputs_)
      inputs_.push_back(
          ort::borrow_datum(host_, host_.get<const OrtValue*>(api_.KernelContext_GetInput, context, position), type));
  }

  void run() {
    const std::span<const Datum> inputs(inputs_.data(), inputs_.size());
    kernel_.code_for(inputs).run_for(*this, inputs, {outputs_.data(), outputs_.size()});
    for (size_t i = 0; i < outputs_.size(); ++i) hand_back(i, outputs_[i]);
  }

 private:
  OrtValue* output(size_t index, Sizes shape) const {
    return host_.get<OrtValue*>(api_.KernelContext_GetOutput, context_, index, shape.data(), shape.size());
  }

  void run_parts(void (*task)(void*, int64_t), void* job, int64_t parts) noexcept override {
    auto work = [&, caller = std::this_thread::get_id()](size_t part) {
      if (is_counting_ && std::this_thread::get_id() != caller) kernel_.census_.note_helper();
      task(job, static_cast<int64_t>(part));
    };
    const auto run_part = [](void* shared, size_t part) { (*static_cast<decltype(work)*>(shared))(part); };
    api_.ReleaseStatus(api_.KernelContext_ParallelFor(context_, run_part, parts, 0, &work));
  }

  /// A caller may have bound an output to an input's memory, as for a cache of keys and values.
  void* place_output(size_t index, DType type, Sizes shape) override {
    const size_t bytes = Array::bytes_for(type, shape);
    if (type != kernel_.outputs_[index].dtype() || bytes == 0) return nullptr;
    void* data = host_.get<void*>(api_.GetTensorMutableData, output(index, shape));
    const auto overlaps = [&](const Datum& input) {
      return input.is_tensor() && clew_overlap(data, bytes, input.array().data(), input.array().bytes());
    };
    return std::ranges::any_of(inputs_, overlaps) ? nullptr : data;
  }

  /// An empty optional is an output that is never asked for.
  void hand_back(size_t index, const Datum& datum) const {
    if (!datum) return;
    const Type& expected = kernel_.outputs_[index];
    const Type type = datum.type();
    if (type.kind() == Type::Kind::optional)
      return hand_back(index, datum.items().empty() ? Datum() : datum.items()[0]);
    if (!agree_but_for_shapes(type, without_optional(expected)))
      fail("a result is {}, where ONNX Runtime expects {}", type.str(), expected.str());
    if (!datum.is_tensor()) return kernel_.sequences_->write(datum, context_, output(index, {}));
    ort::fill(host_, output(index, datum.array().shape()), datum.array());
  }

  const Kernel& kernel_;
  const Host& host_;
  const OrtApi& api_;
  OrtKernelContext* context_;
  Data inputs_, outputs_;
  const bool is_counting_ = kernel_.census_.is_due();
};

Kernel::Kernel(const Host& host, const OrtGraph* group, const OrtNode* fused, const CompileOptions& options)
    : OrtNodeComputeInfo{ORT_API_VERSION}, host_(host), options_(options) {
  if (options_.threads == 0) options_.threads = native::available_cores();
  // The fused node's values stand for those of the group, under the same names.
  const ValueInfos given = host.inputs(fused), outputs = host.outputs(fused);
  ir::Model model = import_nodes(host, group, host.nodes(group), outputs);
  take_weights(model);
  for (const ir::Value* input : model.graph->inputs) {
    const auto found = std::ranges::find(given, input->name, [&](const OrtValueInfo* x) { return host.name(x); });
    ensure(found != given.end(), "a fused node has all the inputs of its group");
    inputs_.push_back({static_cast<size_t>(found - given.begin()), input->type});
  }
  for (const OrtValueInfo* output : outputs) outputs_.push_back(host.type(output));
  if (!std::ranges::all_of(outputs_, &Type::is_tensor, without_optional))
    sequences_ = std::make_unique<SequenceWriter>(host);
  code_ = engine::compile(model, options_);
  model_ = std::move(model);

  CreateState = [](OrtNodeComputeInfo* /*self*/, OrtNodeComputeContext* /*context*/, void** state) -> OrtStatus* {
    return *state = nullptr, nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo* /*self*/, void* /*state*/) {};
  Compute = [](OrtNodeComputeInfo* self, void* /*state*/, OrtKernelContext* context) {
    const Kernel& kernel = *static_cast<Kernel*>(self);
    return kernel.host_.guarded([&] { Call(kernel, context).run(); });
  };
}

const ir::Runnable& Kernel::code_for(std::span<const Datum> inputs) const {
  if (std::ranges::equal(inputs, inputs_, ir::fits, {}, &Input::type)) return *code_;
  std::call_once(is_compiled_without_shapes_, [&] {
    for (ir::Value* input : model_.graph->inputs) input->type = without_shapes(input->type);
    code_without_shapes_ = engine::compile(model_, options_);
  });
  return *code_without_shapes_;
}

}  // namespace clew::provider
