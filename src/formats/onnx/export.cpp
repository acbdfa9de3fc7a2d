#include "formats/onnx/export.h"

#include <boost/unordered/unordered_flat_map.hpp>

#include "formats/onnx.h"
#include "formats/onnx/checks.h"
#include "formats/onnx/stand_ins.h"
#include "formats/onnx/training.h"
#include "ir/names.h"
#include "ir/rewrite.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "ops/libonnx/node_order.h"
#include "ops/libonnx/notes.h"
#include "ops/libonnx/protos.h"
#include "ops/registry.h"
#include "ops/traits.h"
#include "quant/blocks.h"
#include "quant/expand.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::formats {
namespace {

using google::protobuf::Arena;
using ValueInfos = google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>;

/// Smaller tensors stay in the message, where the shape inference of other tools can read them.
constexpr size_t smallest_weight = 4096;

int ir_version_for(DType dtype) {
  if (dtype >= DType::uint2) return 13;
  if (dtype == DType::float8e8m0) return 12;
  if (dtype == DType::float4e2m1) return 11;
  if (dtype >= DType::uint4) return 10;
  return dtype >= DType::float8e4m3fn ? 9 : 8;
}

/// That of the first ONNX release with the opset.
int ir_version_for(const std::string& domain, int opset) {
  if (domain == ops::ml_domain) return std::max(opset + 5, 8);
  if (!domain.empty() || opset <= 18) return 8;
  if (opset <= 22) return opset <= 20 ? 9 : 10;
  return std::min(opset - 12, 13);
}

bool is_weight(const Array& array) { return array.bytes() >= smallest_weight && array.dtype() != DType::string; }

void add_opsets(const ops::Opsets& opsets, google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  for (const auto& [domain, version] : opsets) {
    auto& import = *imports.Add();
    import.set_domain(domain);
    import.set_version(version);
  }
}

template <class Proto>
void write_remarks(const std::string& doc, const std::map<std::string, std::string>& metadata, Proto& proto) {
  if (!doc.empty()) proto.set_doc_string(doc);
  for (const auto& [key, value] : metadata) {
    auto& entry = *proto.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
}

/// Whether the node has bodies from a file and an operator that ONNX does not define. ONNX Runtime's search operators
/// find the ports of their bodies by name, and read sizes from their declarations.
bool keeps_declarations(const ir::Node& node) {
  const auto is_declared = [](const ir::Region& region) {
    const ir::Graph& body = *region.graph;
    return body.declared_inputs.size() == body.inputs.size() && body.declared_outputs.size() == body.outputs.size();
  };
  if (node.regions.empty() || !std::ranges::all_of(node.regions, is_declared)) return false;
  const ops::Schema* schema = ops::find_schema(node);
  return !schema || !schema->original;
}

/// Of the outputs of the node's body.
bool is_scan_output(const ir::Node& node, size_t i) {
  if (node.is("Loop")) return i + 1 >= std::max<size_t>(node.inputs.size(), 2);
  return node.is("Scan") && std::cmp_greater_equal(i, std::ssize(node.inputs) - node.get<int64_t>("num_scan_inputs"));
}

/// Writes the main graph or one function, with its regions: one space of names.
class Writer {
 public:
  Writer(Exported& out, const ops::Opsets& opsets, Reader reader) : out_(out), opsets_(opsets), reader_(reader) {}

  void write_main(const ir::Model& model, onnx::GraphProto& proto) {
    const ir::Graph& graph = *model.graph;
    ensure(model.output_names.size() == graph.outputs.size(), "a model has one name for each output");
    proto.set_name(graph.name.empty() ? "main" : graph.name);
    annotate(graph.notes, proto);
    const Place& place = open(graph, &proto, *proto.mutable_node(), *proto.mutable_value_info());
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const ir::Value& input = *graph.inputs[i];
      const std::string& name = names_[&input] = claim_public(input.name, fmt::format("input{}", i));
      if (!input.type) fail("the type of the input '{}' is not known", name);
      declare(name, input.type, input.notes, *proto.add_input());
      if (input.default_value) store(input.default_value, name, nullptr, place);
    }
    std::vector<std::string> names;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const auto named = names_.find(graph.outputs[i]);
      const bool keeps_name =
          reader_ == Reader::anyone && named != names_.end() && named->second == model.output_names[i];
      names.push_back(keeps_name ? named->second : claim_public(model.output_names[i], fmt::format("output{}", i)));
      offer_name(graph, *graph.outputs[i], names.back());
    }
    reserve_declared_names(graph);
    if (reader_ == Reader::anyone) avoided_ = training_names(*out_.model).mentioned;
    write_body(graph, names);
    if (reader_ == Reader::anyone) check_training_names(graph);
    for (size_t i = 0; i < names.size(); ++i) {
      const Type type = graph.outputs[i]->type;
      const auto declared = std::ranges::find(graph.declared_outputs, names[i], &ir::Declaration::name);
      declare(names[i], reader_ == Reader::anyone ? type : without_shapes(type),
              declared != graph.declared_outputs.end() && declared->notes ? declared->notes : graph.outputs[i]->notes,
              *proto.add_output());
    }
  }

  void write_function(const ir::Function& function, onnx::FunctionProto& proto) {
    const ir::Graph& graph = *function.body;
    proto.set_domain(function.domain);
    proto.set_name(function.name);
    add_opsets(opsets_, *proto.mutable_opset_import());
    // The sizes in a body are those of one call at best.
    has_sizes_ = false;
    annotate(graph.notes, proto);
    const Place& place = open(graph, nullptr, *proto.mutable_node(), *proto.mutable_value_info());
    reserve_declared_names(graph);
    for (const ir::Value* input : graph.inputs) {
      proto.add_input(define(*input));
      describe_value(*input, place);
    }
    const std::vector<std::string> names = name_outputs(graph, false);
    write_body(graph, names);
    for (size_t i = 0; i < names.size(); ++i) {
      proto.add_output(names[i]);
      const ir::Notes& notes = graph.outputs[i]->notes;
      if (notes) declare(names[i], {}, notes, *proto.add_value_info());
    }
  }

 private:
  /// Where a graph's nodes and constants go. A function has no `proto`, and Constant nodes for initializers.
  struct Place {
    onnx::GraphProto* proto;
    ops::NodeProtos* nodes;
    ValueInfos* infos;
  };

  const Place& open(const ir::Graph& graph, onnx::GraphProto* proto, ops::NodeProtos& nodes, ValueInfos& infos) {
    if (!root_) root_ = &graph;
    return places_[&graph] = {proto, &nodes, &infos};
  }

  void reserve_declared_names(const ir::Graph& graph) {
    ir::for_each_node(graph, [&](const ir::Node& node) {
      if (!keeps_declarations(node)) return;
      for (const ir::Region& region : node.regions) {
        for (const ir::Declaration& port : region.graph->declared_inputs) taken_.claim(port.name);
        for (const ir::Declaration& port : region.graph->declared_outputs) taken_.claim(port.name);
      }
    });
  }

  std::string claim_public(const std::string& name, const std::string& otherwise) {
    std::string claimed = taken_.claim(name.empty() ? otherwise : name);
    if (reader_ == Reader::anyone && !name.empty() && claimed != name) {
      fail("two of the model's inputs and outputs are named '{}'", name);
    }
    return claimed;
  }

  std::string fresh_name(const std::string& hint) {
    std::string name;
    while (name.empty() || (name != hint && avoided_.contains(name)))
      name = taken_.claim(hint.empty() ? 't' + std::to_string(unnamed_++) : hint);
    return name;
  }

  const std::string& define(const ir::Value& value) { return names_[&value] = fresh_name(value.name); }

  /// An output that a node of the graph computes takes the name itself; any other needs an Identity.
  void offer_name(const ir::Graph& graph, const ir::Value& output, const std::string& name) {
    if (output.owner == &graph && output.producer) names_.try_emplace(&output, name);
  }

  std::vector<std::string> name_outputs(const ir::Graph& graph, bool is_loop_body) {
    std::vector<std::string> names;
    for (const ir::Value* output : graph.outputs) {
      const bool is_reshaped = is_loop_body && names.empty() && !is_scalar(*output);
      const bool is_own = output->owner == &graph && output->producer && !is_reshaped;
      names.push_back(fresh_name(is_own ? output->name : ""));
      if (is_own) offer_name(graph, *output, names.back());
    }
    return names;
  }

  void write_body(const ir::Graph& graph, const std::vector<std::string>& output_names, bool is_loop_body = false) {
    const Place place = places_.at(&graph);
    for (const auto& node : graph.nodes) write_node(*node, graph, place);
    for (size_t i = 0; i < output_names.size(); ++i) {
      const ir::Value& output = *graph.outputs[i];
      const std::string source = use(output);
      if (is_loop_body && i == 0 && !is_scalar(output)) {
        write_scalar(source, output_names[i], graph);
      } else if (source != output_names[i]) {
        append(place, "Identity", {source}, output_names[i]);
      }
    }
    if (reader_ == Reader::anyone && place.proto && graph.notes && !graph.notes->extras.empty()) {
      ops::write_annotations(*graph.notes, saved_names(graph), *place.proto);
    }
  }

  /// Of a graph that is written. It adds the constants that only its notes name.
  ops::SavedNames saved_names(const ir::Graph& graph) {
    ops::SavedNames saved;
    const auto add = [&](const ir::Value* value) {
      if (value && !value->name.empty()) saved.try_emplace(value->name, use(*value));
    };
    std::ranges::for_each(graph.inputs, add);
    std::ranges::for_each(graph.outputs, add);
    for (const auto& node : graph.nodes) {
      std::ranges::for_each(node->outputs, add);
      std::ranges::for_each(node->inputs, add);
      std::ranges::for_each(ir::captures(*node), add);
    }
    for (const auto& [name, array] : graph.notes->constants) saved.try_emplace(name, constant(array, name, graph));
    return saved;
  }

  /// The training graphs are saved as they came, so the values that they read must keep their names.
  void check_training_names(const ir::Graph& graph) {
    if (out_.model->training_info().empty()) return;
    const ops::SavedNames saved = saved_names(graph);
    for (const std::string& name : training_names(*out_.model).outer) {
      const auto found = saved.find(name);
      if (found == saved.end() || found->second != name) ops::fail_dangling("training information", name);
    }
  }

  void write_region(const ir::Node& node, const ir::Region& region, onnx::GraphProto& proto) {
    const ir::Graph& graph = *region.graph;
    proto.set_name(graph.name.empty() ? region.name : graph.name);
    annotate(graph.notes, proto);
    open(graph, &proto, *proto.mutable_node(), *proto.mutable_value_info());
    if (keeps_declarations(node)) return write_as_declared(node, graph, proto);
    const bool is_loop_body = node.is("Loop");
    for (const ir::Value* input : graph.inputs) {
      const size_t i = proto.input_size();
      const Type type = is_loop_body && i < 2 ? Type::tensor(i == 0 ? DType::int64 : DType::boolean, {}) : hint(*input);
      declare(define(*input), type, input->notes, *proto.add_input());
    }
    const std::vector<std::string> names = name_outputs(graph, is_loop_body);
    write_body(graph, names, is_loop_body);
    for (size_t i = 0; i < names.size(); ++i) {
      Type type = is_loop_body && i == 0 ? Type::tensor(DType::boolean, {}) : hint(*graph.outputs[i]);
      // After no trips, a scan output has the sizes that are declared.
      if (is_scan_output(node, i)) type = refined(type, without_size_names(graph.declared_type(i)));
      declare(names[i], type, graph.outputs[i]->notes, *proto.add_output());
    }
  }

  void write_as_declared(const ir::Node& node, const ir::Graph& graph, onnx::GraphProto& proto) {
    const std::vector<ir::Value*> outer = ir::captures(node);
    // A port may share its name with one of the model's own, unless that hides a value which the body reads.
    const auto name_of_port = [&](const ir::Declaration& port) {
      const auto is_hidden = [&](const ir::Value* value) { return !value->constant && use(*value) == port.name; };
      return std::ranges::any_of(outer, is_hidden) ? fresh_name(port.name) : port.name;
    };
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const ir::Declaration& port = graph.declared_inputs[i];
      declare(names_[graph.inputs[i]] = name_of_port(port), port.type, graph.inputs[i]->notes, *proto.add_input());
    }
    std::vector<std::string> names;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const ir::Declaration& port = graph.declared_outputs[i];
      offer_name(graph, *graph.outputs[i], names.emplace_back(name_of_port(port)));
      declare(names.back(), port.type, port.notes, *proto.add_output());
    }
    write_body(graph, names);
  }

  /// Where it rounds activations, ONNX Runtime 1.24 ignores zero points that are constants of an outer graph.
  static bool must_be_local(const ir::Node& node, size_t input) {
    return input == 3 && quant::has_standard_form(node) && node.get<int64_t>("accuracy_level") == 4 &&
           node.input(input) && node.inputs[input]->constant;
  }

  void write_node(const ir::Node& node, const ir::Graph& graph, const Place& place) {
    // Added last, after any nodes that its inputs need.
    onnx::NodeProto& proto = *Arena::Create<onnx::NodeProto>(out_.arena.get());
    proto.set_op_type(node.op);
    if (!node.domain.empty()) proto.set_domain(node.domain);
    if (!node.name.empty()) proto.set_name(node_names_.claim(node.name));
    annotate(node.notes, proto);
    const size_t controls = node.is("Loop") ? 2 : node.is("If");
    for (size_t i = 0; i < std::max(ops::written_count(node.inputs), controls); ++i) {
      const ir::Value* input = node.input(i);
      if (must_be_local(node, i)) {
        proto.add_input(constant_in(graph, input->constant, input->name, input->notes));
      } else {
        proto.add_input(i < controls ? control_input(input, i, graph) : input ? use(*input) : "");
      }
    }
    write_attributes(node, proto);
    for (const ir::Region& region : node.regions) {
      onnx::AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(region.name);
      attribute.set_type(onnx::AttributeProto::GRAPH);
      write_region(node, region, *attribute.mutable_g());
    }
    for (size_t i = 0; i < ops::written_count(node.outputs); ++i) {
      const ir::Value* output = node.outputs[i];
      if (!output) {
        proto.add_output("");
      } else if (const auto named = names_.find(output); named != names_.end()) {
        proto.add_output(named->second);
      } else {
        proto.add_output(define(*output));
        describe_value(*output, place);
      }
    }
    if (node.notes && reader_ == Reader::anyone) {
      ops::write_extras(*node.notes, proto);
      // A model that calls a loaded one has its nodes, but not its devices.
      if (out_.model->configuration().empty()) proto.clear_device_configurations();
    }
    place.nodes->AddAllocated(&proto);
  }

  void write_attributes(const ir::Node& node, onnx::NodeProto& proto) const {
    const auto write = [&](const std::string& name, const AttributeValue& value) {
      onnx::AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(name);
      ops::to_proto(value, attribute);
    };
    // From opset 18 on, ONNX's checker expands this operator without filling in the default.
    if (node.is("MeanVarianceNormalization") && !node.attribute("axes")) {
      write("axes", *ops::find_schema(node)->attribute("axes")->default_value);
    }
    if (node.attributes.empty()) return;
    const ops::Schema* stamped = ops::find_schema(node.domain, node.op, opsets_.at(node.domain));
    for (const auto& [name, value] : node.attributes) {
      // The opset was chosen so that an attribute that it lacks has its default.
      if (!stamped || !stamped->original || stamped->attribute(name)) write(name, value);
    }
  }

  static bool is_scalar(const ir::Value& value) { return value.type.has_rank() && value.type.dims().empty(); }

  /// A condition or trip count. Runtimes disagree on any that is absent or not of rank 0.
  std::string control_input(const ir::Value* input, size_t position, const ir::Graph& graph) {
    if (!input) {
      const int64_t most = std::numeric_limits<int64_t>::max();
      return constant(Array::from_integers(position == 0 ? DType::int64 : DType::boolean, {}, {&most, 1}), "", graph);
    }
    if (is_scalar(*input)) return use(*input);
    std::string name = fresh_name("");
    write_scalar(use(*input), name, graph);
    return name;
  }

  void write_scalar(const std::string& source, const std::string& name, const ir::Graph& graph) {
    const std::string no_sizes = constant(Array::allocate(DType::int64, std::array{int64_t{0}}), "", graph);
    append(places_.at(&graph), "Reshape", {source, no_sizes}, name);
  }

  static onnx::NodeProto& append(const Place& place, const char* op, std::initializer_list<std::string> inputs,
                                 const std::string& output) {
    onnx::NodeProto& node = *place.nodes->Add();
    node.set_op_type(op);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(output);
    return node;
  }

  std::string use(const ir::Value& value) {
    if (value.constant) return constant(value.constant, value.name, *value.owner, value.notes);
    const auto found = names_.find(&value);
    ensure(found != names_.end(), "a value is used before it is defined");
    return found->second;
  }

  /// A weight is written once, at the top, however many graphs read it.
  std::string constant(const Array& array, const std::string& name_hint, const ir::Graph& owner,
                       const ir::Notes& notes = nullptr) {
    return constant_in(is_weight(array) ? *root_ : owner, array, name_hint, notes);
  }

  std::string constant_in(const ir::Graph& home, const Array& array, const std::string& name_hint,
                          const ir::Notes& notes) {
    const auto [entry, is_new] = constants_.try_emplace({&home, array.identity()});
    if (is_new) {
      entry->second = {fresh_name(name_hint), array};
      store(array, entry->second.first, notes, places_.at(&home));
      if (notes && !notes->extras.empty() && reader_ == Reader::anyone)
        declare(entry->second.first, array.type(), notes, *places_.at(&home).infos->Add());
    }
    return entry->second.first;
  }

  void store(const Array& array, const std::string& name, const ir::Notes& notes, const Place& place) {
    const bool lies_apart = is_weight(array) && &place == &places_.at(root_);
    onnx::TensorProto* tensor = nullptr;
    if (!place.proto) {
      onnx::AttributeProto& value = *append(place, "Constant", {}, name).add_attribute();
      value.set_name("value");
      value.set_type(onnx::AttributeProto::TENSOR);
      tensor = value.mutable_t();
    } else {
      tensor = lies_apart ? Arena::Create<onnx::TensorProto>(out_.arena.get()) : place.proto->add_initializer();
    }
    tensor->set_name(name);
    annotate(notes, *tensor);
    note(array.dtype());
    if (lies_apart) {
      ops::describe(array, *tensor);
      out_.weights.push_back({tensor, array, place.proto != nullptr});
    } else {
      ops::to_proto(array, *tensor);
    }
  }

  Type hint(const ir::Value& value) const { return has_sizes_ ? value.type : without_shapes(value.type); }

  void describe_value(const ir::Value& value, const Place& place) {
    const Type type = has_sizes_ ? value.type : Type();
    if (reader_ == Reader::anyone && (type || value.notes)) {
      declare(names_.at(&value), type, value.notes, *place.infos->Add());
    }
  }

  void declare(const std::string& name, Type type, const ir::Notes& notes, onnx::ValueInfoProto& info) {
    info.set_name(name);
    annotate(notes, info);
    if (type) ops::to_proto(type, *info.mutable_type());
    if (type && notes && reader_ == Reader::anyone) ops::write_denotations(*notes, *info.mutable_type());
    for (; type; type = type.element()) note(type.dtype());
  }

  template <class Proto>
  void annotate(const ir::Notes& notes, Proto& proto) const {
    if (!notes || reader_ != Reader::anyone) return;
    write_remarks(notes->doc, notes->metadata, proto);
    if (!notes->metadata.empty()) need_ir_version(10);
  }

  void note(DType dtype) const { need_ir_version(ir_version_for(dtype)); }
  void need_ir_version(int64_t version) const {
    out_.model->set_ir_version(std::max<int64_t>(out_.model->ir_version(), version));
  }

  Exported& out_;
  const ops::Opsets& opsets_;
  Reader reader_;
  bool has_sizes_ = true;
  const ir::Graph* root_ = nullptr;
  std::unordered_map<const ir::Graph*, Place> places_;
  ir::Names taken_, node_names_;
  /// No name is made up that is one of these.
  std::set<std::string> avoided_;
  size_t unnamed_ = 0;
  boost::unordered_flat_map<const ir::Value*, std::string> names_;
  /// Each array is held, so that its identity is not used again.
  boost::unordered_flat_map<std::pair<const ir::Graph*, const void*>, std::pair<std::string, Array>> constants_;
};

}  // namespace

Exported export_model(const ir::Model& model, int opset, Reader reader) {
  if (ops::has_effect(*model.graph)) {
    ir::Model standard = ir::clone(model);
    spell_out_checks(*standard.graph);
    ops::infer(standard, ops::ShapeErrors::tolerate);
    return export_model(standard, opset, reader);
  }
  if (quant::needs_expanding(model)) {
    ir::Model expanded = ir::clone(model);
    quant::expand(expanded);
    ops::infer(expanded);
    return export_model(expanded, opset, reader);
  }
  if (needs_stand_ins(*model.graph)) {
    ir::Model portable = ir::clone(model);
    write_stand_ins(*portable.graph);
    ops::infer(portable);
    return export_model(portable, opset, reader);
  }
  ops::Opsets opsets = choose_opsets(model, opset);
  Exported out;
  onnx::ModelProto& proto = *out.model;
  if (reader == Reader::anyone && model.graph->notes) {
    proto = ops::extras_as<onnx::ModelProto>(model.graph->notes->model_extras);
    const ops::Opsets trained_at = ops::read_opsets(proto.opset_import());
    if (const auto own = trained_at.find(""); opset == 0 && own != trained_at.end() && own->second > opsets.at(""))
      opsets = choose_opsets(model, own->second);
    opsets.insert(trained_at.begin(), trained_at.end());
    check_training_operators(proto, trained_at, opsets);
    proto.clear_opset_import();
    proto.clear_functions();
  }
  for (const auto& [domain, version] : opsets) {
    proto.set_ir_version(std::max<int64_t>(proto.ir_version(), ir_version_for(domain, version)));
  }
  proto.set_producer_name("clew");
  proto.set_producer_version(CLEW_VERSION);
  add_opsets(opsets, *proto.mutable_opset_import());
  if (!model.domain.empty()) proto.set_domain(model.domain);
  if (model.version != 0) proto.set_model_version(model.version);
  write_remarks(model.doc, model.metadata, proto);
  Writer(out, opsets, reader).write_main(model, *proto.mutable_graph());
  for (const ir::Function& function : model.functions) {
    Writer(out, opsets, reader).write_function(function, *proto.add_functions());
  }
  return out;
}

}  // namespace clew::formats
