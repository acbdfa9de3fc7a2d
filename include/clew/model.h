// A model whose inputs and outputs are known at run time: loading, saving, calling and editing it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "clew/options.h"
#include "clew/tree.h"

namespace clew {

namespace ir {
struct Model;
}

/// An input or output of a model.
struct Port {
  std::string name;
  Type type;
  /// Whether a call may leave this input out.
  bool has_default = false;
};

/// A model as its file describes it to any runtime.
struct ModelInfo {
  /// Those that `Executable::run` takes and gives, so a quantized type shows as its words.
  std::vector<Port> inputs, outputs;
  std::string producer, domain, graph_name, graph_doc;
  int64_t version = 0;
  /// Only a Loop can keep a call going without end.
  bool has_loop = false;
};

struct SaveOptions {
  /// The `ai.onnx` opset; 0 for the oldest, from 18 on, at which the model means the same.
  int opset = 0;
  /// Whether to remove dead code, share repeated work and fold constants.
  bool optimize = true;
  /// Whether weights go to a file beside the model even when they would fit in it.
  bool external_data = false;
};

template <class Signature>
class TypedModel;

/// It is a value: copies are cheap, and editing one never changes another.
class CLEW_API Model {
 public:
  explicit Model(ir::Model model);
  /// From ONNX's text syntax.
  static Model parse(std::string_view text);
  /// From the contents of a file that has no external data.
  static Model from_bytes(std::string_view bytes);

  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
  ModelInfo info() const;
  /// The graph, for people to read.
  std::string text() const;
  /// A picture of the graph. It needs Graphviz's `dot`.
  std::string svg() const;
  /// The contents of an `.onnx` file, with nothing optimized. Throws if they would pass 2 GiB.
  std::string bytes() const;
  /// Replaces the file at once or not at all.
  void save(const std::string& path, const SaveOptions& options = {}) const;

  /// Runs the model, or inside a trace adds its graph. Give every input, or just those without a default.
  template <class... Args>
  Values operator()(const Args&... args) const {
    static_assert((OnlyValues<Args> && ...), "a model's arguments are tensors, or structs, tuples or vectors of them");
    return call(detail::leaves_of(std::tie(args...)));
  }
  Values call(const std::vector<Value>& inputs) const;
  /// `model.call_named({{"ids", ids}, {"mask", mask}})`
  Values call_named(const std::map<std::string, Value>& inputs) const;
  /// Checks the model against a C++ signature, by which it can then be called and compiled.
  template <class Signature>
  TypedModel<Signature> as(Location where = Location::current()) const {
    return TypedModel<Signature>(*this, where);
  }

  /// The part that computes the values named `outputs` from those named `inputs`. An empty list keeps the model's own.
  [[nodiscard]] Model cut(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) const;
  /// Fixes a named size, such as "batch".
  Model& pin(const std::string& size_name, int64_t size);
  /// Says more about an input's shape, as for sizes that have no name.
  Model& pin_input(const std::string& input, const std::vector<Dim>& dims);
  /// Renames an input, output, weight or inner value.
  Model& rename(const std::string& from, const std::string& to);

  /// The constants that have names.
  Values weights() const;
  Value weight(const std::string& name) const;
  /// The new weight must have the old one's type and shape.
  Model& set_weight(const std::string& name, const Value& weight, Location where = Location::current());

  const std::string& doc() const;
  Model& set_doc(std::string doc);
  const std::map<std::string, std::string>& metadata() const;
  Model& set_metadata(const std::string& key, std::string value);

  /// For Clew's own tools.
  const ir::Model& ir() const;

 protected:
  /// A `TypedModel`'s result without values. It is kept here, so that converting one to a `Model` slices nothing off.
  std::shared_ptr<const void> blank_;

 private:
  struct State;
  ir::Model& editable();
  std::shared_ptr<State> state_;
};

/// Reads an `.onnx` file, or one in ONNX's text syntax.
CLEW_API Model load(const std::string& path);

inline void save(const Model& model, const std::string& path, const SaveOptions& options = {}) {
  model.save(path, options);
}

CLEW_API std::ostream& operator<<(std::ostream& out, const Model& model);

namespace detail {

/// Throws unless each of the types is unknown or is its port's, sizes aside. Inputs with defaults may be left out.
CLEW_API void check_ports(const std::vector<Port>& ports, const std::vector<Type>& types, const char* what,
                          Location where);

template <class Tree>
std::vector<Type> static_types(const Tree& tree) {
  std::vector<Type> types;
  walk(tree, NoPath{}, [&]<class V>(const V&, NoPath) {
    if constexpr (TypedValue<V>) {
      types.push_back(V::static_type());
    } else {
      types.emplace_back();
    }
  });
  return types;
}

}  // namespace detail

/// A model that is called like the C++ function it was traced from.
template <class Result, class... Args>
class TypedModel<Result(Args...)> : public Model {
 public:
  /// `result` shows how the outputs are arranged; its values are not kept.
  TypedModel(Model model, Result result) : Model(std::move(model)) {
    detail::walk(result, detail::NoPath{}, [](Value& leaf, detail::NoPath) { leaf = Value(); });
    blank_ = std::make_shared<Result>(std::move(result));
  }
  TypedModel(const Model& model, Location where)
      : TypedModel(model, detail::tree_for<Result>(model.outputs().size(), "outputs", where)) {
    using Arguments = std::tuple<std::remove_cvref_t<Args>...>;
    if constexpr (!detail::census<Arguments>().varies) {
      detail::check_ports(inputs(), detail::static_types(Arguments{}), "input", where);
    }
    detail::check_ports(outputs(), detail::static_types(blank_result()), "output", where);
  }

  Result operator()(const Args&... args) const {
    Result result = blank_result();
    detail::set_leaves(result, std::to_address(Model::operator()(args...).begin()));
    return result;
  }

  /// A result with no values in it.
  const Result& blank_result() const { return *static_cast<const Result*>(blank_.get()); }
};

}  // namespace clew
