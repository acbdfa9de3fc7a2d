#include "ops/libonnx/inference.h"

#include <onnx/defs/schema.h>

#include <forward_list>

#include "clew/error.h"
#include "ops/libonnx/protos.h"
#include "ops/registry.h"
#include "ops/sizes.h"
#include "types/lattice.h"

namespace clew::ops {
namespace {

using google::protobuf::Arena;

/// Inference reads shapes, axes and the like, which are short.
constexpr int64_t most_elements_read = 1 << 16;

template <class Source>
auto* make_proto(Arena& arena, const Source& source) {
  using Proto =
      std::conditional_t<std::is_same_v<Source, Type>, onnx::TypeProto,
                         std::conditional_t<std::is_same_v<Source, Array>, onnx::TensorProto, onnx::AttributeProto>>;
  auto* proto = Arena::Create<Proto>(&arena);
  to_proto(source, *proto);
  return proto;
}

class RegionInferencer : public onnx::GraphInferencer {
 public:
  RegionInferencer(ir::Graph& region, const InferRegion& infer, Arena& arena)
      : region_(region), infer_(infer), arena_(arena) {}

  std::vector<const onnx::TypeProto*> doInferencing(const std::vector<const onnx::TypeProto*>& inputs,
                                                    const std::vector<const onnx::TensorProto*>& /*data*/) override {
    std::vector<Type> types;
    types.reserve(inputs.size());
    for (const onnx::TypeProto* input : inputs) types.push_back(input ? from_proto(*input) : Type());
    infer_(region_, types);
    std::vector<const onnx::TypeProto*> outputs;
    for (const ir::Value* output : region_.outputs) {
      // To libonnx, an empty list says that nothing was inferred.
      if (!output->type) return {};
      outputs.push_back(make_proto(arena_, output->type));
    }
    return outputs;
  }

 private:
  ir::Graph& region_;
  const InferRegion& infer_;
  Arena& arena_;
};

class Context : public onnx::InferenceContext {
 public:
  Context(const ir::Node& node, const onnx::OpSchema& schema, bool use_shapes, const InferRegion& infer_region)
      : node_(node), schema_(schema), use_shapes_(use_shapes), infer_region_(infer_region) {
    for (size_t i = 0; i < written_count(node.inputs); ++i) {
      const ir::Value* input = node.inputs[i];
      inputs_.push_back(input ? make_proto(arena_, use_shapes ? input->type : without_shapes(input->type)) : nullptr);
    }
    // libonnx refuses the statistics outside training, but a traced call has them until dead code is removed.
    const bool has_no_statistics =
        node.is("BatchNormalization") && node.version == 0 && node.get<int64_t>("training_mode") == 0;
    outputs_.resize(has_no_statistics ? 1 : std::max<size_t>(written_count(node.outputs), 1));
    for (onnx::TypeProto*& output : outputs_) output = Arena::Create<onnx::TypeProto>(&arena_);
  }

  std::vector<Type> results() const {
    std::vector<Type> types(node_.outputs.size());
    for (size_t i = 0; i < std::min(types.size(), outputs_.size()); ++i) types[i] = from_proto(*outputs_[i]);
    return types;
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    if (const AttributeValue* value = node_.attribute(name)) return make_proto(arena_, *value);
    // Inference functions have defaults of their own, and STFT's is not its schema's.
    const auto declared = schema_.attributes().find(name);
    const bool has_default = declared != schema_.attributes().end() && declared->second.default_value.has_type();
    return has_default ? &declared->second.default_value : nullptr;
  }
  size_t getNumInputs() const override { return inputs_.size(); }
  const onnx::TypeProto* getInputType(size_t i) const override { return i < inputs_.size() ? inputs_[i] : nullptr; }
  const onnx::TensorProto* getInputData(size_t i) const override {
    const ir::Value* input = node_.input(i);
    // Borrowed memory may hold something else by the time that the model runs.
    if (!use_shapes_ || !input || !input->constant || input->constant.is_borrowed()) return nullptr;
    return input->constant.size() <= most_elements_read ? make_proto(arena_, input->constant) : nullptr;
  }
  size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t i) override {
    return i < outputs_.size() ? outputs_[i] : Arena::Create<onnx::TypeProto>(&arena_);
  }
  bool hasOutput(size_t i) override { return i < outputs_.size() && node_.output(i); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& name) override {
    return &regions_.emplace_front(node_.region(name), infer_region_, arena_);
  }
  const onnx::SparseTensorProto* getInputSparseData(size_t /*i*/) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(size_t i) const override {
    const auto sizes = use_shapes_ && node_.input(i) ? sizes_in(*node_.inputs[i]) : std::nullopt;
    if (!sizes) return nullptr;
    auto* shape = Arena::Create<onnx::TensorShapeProto>(&arena_);
    for (const auto& [number, name] : *sizes) {
      auto* dim = shape->add_dim();
      if (number) dim->set_dim_value(*number);
      if (!name.empty()) dim->set_dim_param(name);
    }
    return shape;
  }

 private:
  const ir::Node& node_;
  const onnx::OpSchema& schema_;
  bool use_shapes_;
  const InferRegion& infer_region_;
  alignas(8) std::array<char, 4096> first_block_;
  mutable Arena arena_{first_block_.data(), first_block_.size()};
  std::vector<const onnx::TypeProto*> inputs_;
  std::vector<onnx::TypeProto*> outputs_;
  std::forward_list<RegionInferencer> regions_;
};

/// Drops a tag such as "[ShapeInferenceError] ".
std::string rule_of(std::string_view message) {
  const size_t end = message.find("Error] ");
  if (message.starts_with('[') && end != std::string_view::npos) message.remove_prefix(end + 7);
  return std::string(message.substr(0, message.find_last_not_of(". \n") + 1));
}

}  // namespace

std::vector<Type> infer_with_libonnx(const ir::Node& node, const Schema& schema, bool use_shapes,
                                     const InferRegion& infer_region) {
  Context context(node, *schema.original, use_shapes, infer_region);
  try {
    schema.original->GetTypeAndShapeInferenceFunction()(context);
  } catch (const Error&) {
    throw;
  } catch (const InternalError&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(rule_of(error.what()));
  }
  return context.results();
}

}  // namespace clew::ops
