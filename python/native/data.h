// Any value of a model to and from Python: a sequence is a list, a map a dict, and an empty optional None.
#pragma once

#include "bindings.h"
#include "clew/feedback.h"

namespace clew::python {

/// A tensor may be borrowed from `owner`. Throws `InvalidInput`, which names the port.
Datum to_datum(nb::handle object, const Port& port, nb::object& owner);
nb::object to_python(Datum datum);

/// Copies, by the names of ports. A name that none has is left for the library to refuse.
std::map<std::string, Value> to_values(const nb::dict& objects, const std::vector<Port>& ports);
std::vector<Port> ports_of(const Values& values);
nb::dict to_python(const Values& values);

/// Outputs with their inputs.
using Pairs = std::vector<std::pair<std::string, std::string>>;
/// `initial` is by the inputs as the pairs spell them.
std::vector<Feedback> feedback_of(const Pairs& pairs, std::map<std::string, Value> initial);

}  // namespace clew::python
