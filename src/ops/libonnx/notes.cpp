#include "ops/libonnx/notes.h"

#include <algorithm>

namespace clew::ops {
namespace {

using onnx::TypeProto;

template <class Proto>
ir::Notes with_docs_of(const Proto& proto, ir::Remarks remarks = {}) {
  remarks.doc = proto.doc_string();
  for (const auto& entry : proto.metadata_props()) remarks.metadata[entry.key()] = entry.value();
  const bool is_empty =
      remarks.doc.empty() && remarks.metadata.empty() && remarks.extras.empty() && remarks.model_extras.empty();
  return is_empty ? nullptr : std::make_shared<const ir::Remarks>(std::move(remarks));
}

/// Null unless the type holds another.
const TypeProto* element_of(const TypeProto& type) {
  if (type.has_sequence_type()) return &type.sequence_type().elem_type();
  if (type.has_optional_type()) return &type.optional_type().elem_type();
  return type.has_map_type() ? &type.map_type().value_type() : nullptr;
}

bool has_denotations(const TypeProto& type) {
  const auto is_denoted = [](const auto& part) { return !part.denotation().empty(); };
  return is_denoted(type) || std::ranges::any_of(type.tensor_type().shape().dim(), is_denoted) ||
         (element_of(type) && has_denotations(*element_of(type)));
}

void copy_denotations(const TypeProto& from, TypeProto& to) {
  if (from.value_case() != to.value_case()) return;
  if (from.has_denotation()) to.set_denotation(from.denotation());
  if (element_of(from)) return copy_denotations(*element_of(from), const_cast<TypeProto&>(*element_of(to)));
  const auto& dims = from.tensor_type().shape().dim();
  if (dims.size() != to.tensor_type().shape().dim_size()) return;
  for (int i = 0; i < dims.size(); ++i) {
    if (dims[i].has_denotation())
      to.mutable_tensor_type()->mutable_shape()->mutable_dim(i)->set_denotation(dims[i].denotation());
  }
}

/// What is now where `name` was among a node's inputs or outputs. Empty if nothing is.
std::string name_in_place_of(const std::string& name, const onnx::NodeProto& old, const onnx::NodeProto& now) {
  const auto input = std::ranges::find(old.input(), name) - old.input().begin();
  if (input < std::min(old.input_size(), now.input_size())) return now.input(static_cast<int>(input));
  const auto output = std::ranges::find(old.output(), name) - old.output().begin();
  return output < std::min(old.output_size(), now.output_size()) ? now.output(static_cast<int>(output)) : "";
}

}  // namespace

ir::Notes notes_of(const onnx::TensorProto& proto) { return with_docs_of(proto); }
ir::Notes notes_of(const onnx::FunctionProto& proto) { return with_docs_of(proto); }

ir::Notes notes_of(const onnx::ValueInfoProto& proto) {
  return with_docs_of(proto, {.extras = has_denotations(proto.type()) ? proto.type().SerializeAsString() : ""});
}

ir::Notes notes_of(const onnx::NodeProto& proto, const Attributes& attributes) {
  onnx::NodeProto extras;
  for (const onnx::AttributeProto& own : proto.attribute()) {
    const auto given = attributes.find(own.name());
    if (given == attributes.end()) continue;
    const std::string& doc = (own.doc_string().empty() ? *given->second : own).doc_string();
    if (doc.empty()) continue;
    onnx::AttributeProto& kept = *extras.add_attribute();
    kept.set_name(own.name());
    kept.set_doc_string(doc);
  }
  if (!proto.device_configurations().empty()) {
    *extras.mutable_device_configurations() = proto.device_configurations();
    *extras.mutable_input() = proto.input();
    *extras.mutable_output() = proto.output();
  }
  return with_docs_of(proto, {.extras = extras.SerializeAsString()});
}

ir::Notes notes_of_constant(const onnx::NodeProto& proto, const onnx::AttributeProto& value) {
  const ir::Notes notes = joined(notes_of(value.t()), with_docs_of(proto));
  ir::Remarks remarks = notes ? *notes : ir::Remarks();
  remarks.doc.clear();
  for (const std::string& doc : {value.t().doc_string(), proto.doc_string(), value.doc_string()}) {
    if (!doc.empty()) remarks.doc += (remarks.doc.empty() ? "" : "\n") + doc;
  }
  return notes || !remarks.doc.empty() ? std::make_shared<const ir::Remarks>(std::move(remarks)) : nullptr;
}

ir::Notes notes_of(const onnx::GraphProto& proto, const onnx::ModelProto& model_extras,
                   std::map<std::string, Array> constants) {
  onnx::GraphProto extras;
  *extras.mutable_quantization_annotation() = proto.quantization_annotation();
  return with_docs_of(proto, {.extras = extras.SerializeAsString(),
                              .model_extras = model_extras.SerializeAsString(),
                              .constants = std::move(constants)});
}

ir::Notes joined(const ir::Notes& first, const ir::Notes& second) {
  if (!first || !second) return first ? first : second;
  ir::Remarks both = *first;
  if (both.doc.empty()) both.doc = second->doc;
  if (both.extras.empty()) both.extras = second->extras;
  both.metadata.insert(second->metadata.begin(), second->metadata.end());
  return std::make_shared<const ir::Remarks>(std::move(both));
}

std::set<std::string> names_in_extras(const onnx::GraphProto& proto) {
  std::set<std::string> names;
  for (const onnx::TensorAnnotation& annotation : proto.quantization_annotation()) {
    names.insert(annotation.tensor_name());
    for (const auto& parameter : annotation.quant_parameter_tensor_names()) names.insert(parameter.value());
  }
  return names;
}

void write_denotations(const ir::Remarks& value, TypeProto& proto) {
  copy_denotations(extras_as<TypeProto>(value.extras), proto);
}

void write_extras(const ir::Remarks& node, onnx::NodeProto& proto) {
  const auto extras = extras_as<onnx::NodeProto>(node.extras);
  for (const onnx::AttributeProto& kept : extras.attribute()) {
    const auto found = std::ranges::find(*proto.mutable_attribute(), kept.name(), &onnx::AttributeProto::name);
    if (found != proto.mutable_attribute()->end()) {
      found->set_doc_string(kept.doc_string());
    } else {
      // Such as one that is an input at this opset.
      *proto.mutable_doc_string() +=
          fmt::format("{}{}: {}", proto.doc_string().empty() ? "" : "\n", kept.name(), kept.doc_string());
    }
  }
  *proto.mutable_device_configurations() = extras.device_configurations();
  for (auto& configuration : *proto.mutable_device_configurations()) {
    for (auto& sharding : *configuration.mutable_sharding_spec()) {
      const std::string name = name_in_place_of(sharding.tensor_name(), extras, proto);
      if (name.empty()) fail_dangling("device configuration", sharding.tensor_name());
      sharding.set_tensor_name(name);
    }
  }
}

void write_annotations(const ir::Remarks& graph, const SavedNames& names, onnx::GraphProto& proto) {
  const auto update = [&](std::string& name) {
    const auto found = names.find(name);
    if (found == names.end()) fail_dangling("quantization annotation", name);
    name = found->second;
  };
  *proto.mutable_quantization_annotation() = extras_as<onnx::GraphProto>(graph.extras).quantization_annotation();
  for (onnx::TensorAnnotation& annotation : *proto.mutable_quantization_annotation()) {
    update(*annotation.mutable_tensor_name());
    for (auto& parameter : *annotation.mutable_quant_parameter_tensor_names()) update(*parameter.mutable_value());
  }
}

void fail_dangling(std::string_view what, std::string_view name) {
  fail("the model's {} names the value '{}', which is gone or has another name; {}", what, name, way_out);
}

}  // namespace clew::ops
