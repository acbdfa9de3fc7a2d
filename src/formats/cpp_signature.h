// The C++ function that stands for an operator. `opgen` declares it, and lifted source calls it.
#pragma once

#include <string>
#include <vector>

#include "ops/schema.h"

namespace clew::formats {

struct CppSignature {
  struct TemplateParameter {
    std::string name;
    /// C++ types: elements, or whole values if `is_whole`.
    std::vector<std::string> allowed;
    bool is_whole = false;
    /// The default argument, if it has one. "void" stands for an input's element type.
    std::string fallback;
    /// The output whose type the caller chooses with this parameter, as in `Cast<float>`; -1 if it is deduced.
    int chosen_output = -1;
    /// The attribute that is set from it, if any, and a C++ expression for the `DType` that needs no attribute.
    std::string attribute, implied;
  };

  struct Input {
    enum class Form : uint8_t {
      /// Must be a typed value. If it is optional, `{}` leaves it out.
      deduced,
      /// Also takes a literal or a braced list of `literal_element`. If it is optional, `none` leaves it out.
      converted,
      /// A braced list or a vector of values.
      list,
    };
    std::string name;
    /// Of the parameter, or of a list's items.
    std::string type;
    Form form = Form::deduced;
    bool is_optional = false;
    /// An element type, or the name of a template parameter.
    std::string literal_element;
  };

  struct Output {
    /// The member's name, when there are several outputs and the result is a struct.
    std::string name;
    std::string type;
  };

  /// Those that the caller chooses come first.
  std::vector<TemplateParameter> template_parameters;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  /// If so, the first argument is the number of outputs and the result is a vector.
  bool has_variadic_outputs = false;
  /// The fields of the attribute struct, in order. Each is called `cpp_identifier` of its name.
  std::vector<const ops::AttributeSchema*> fields;
};

/// Whether the function is written by hand: If, Loop, Scan, SequenceMap, Constant, ConstantOfShape and Split.
bool is_handwritten(const ops::Schema& schema);

CppSignature cpp_signature(const ops::Schema& schema);

/// "op", "op::ml" or "op::ms"; empty for a domain whose operators Clew does not declare.
std::string cpp_namespace(std::string_view domain);

}  // namespace clew::formats
