#include "frontend/ports.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "frontend/location.h"
#include "frontend/shorthand.h"
#include "types/lattice.h"

namespace clew::frontend {
namespace {

std::vector<Value> require_all(const std::vector<Port>& ports, std::vector<Value> values) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!values[i].has_value() && !ports[i].has_default)
      fail("the model's input '{}' was given no value", ports[i].name);
  }
  return values;
}

}  // namespace

std::vector<size_t> positions_for(const std::vector<Port>& ports, size_t count, const char* what) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (count == ports.size() || !ports[i].has_default) positions.push_back(i);
  }
  if (positions.size() != count) {
    fail("the model has {} {}s ({}), but {} were given", ports.size(), what, fmt::join(names_of(ports), ", "), count);
  }
  return positions;
}

std::vector<Value> arrange(const std::vector<Port>& ports, const std::vector<Value>& arguments) {
  std::vector<Value> values(ports.size());
  auto next = arguments.begin();
  for (const size_t position : positions_for(ports, arguments.size(), "input")) values[position] = *next++;
  return require_all(ports, std::move(values));
}

std::vector<Value> arrange(const std::vector<Port>& ports, const std::map<std::string, Value>& arguments) {
  std::vector<Value> values(ports.size());
  for (const auto& [name, value] : arguments) values[position_of(ports, name)] = value;
  return require_all(ports, std::move(values));
}

size_t position_of(const std::vector<Port>& inputs, const std::string& name) {
  const auto port = std::ranges::find(inputs, name, &Port::name);
  if (port == inputs.end())
    fail("the model has no input '{}'; its inputs are: {}", name, fmt::join(names_of(inputs), ", "));
  return static_cast<size_t>(port - inputs.begin());
}

std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &Port::name);
  return names;
}

void check_argument(const Port& port, const Value& value) {
  if (may_be_equal(port.type, value.type())) return;
  fail("the model's input '{}' is {}, but was given {}", port.name, port.type.str(), value.type().str());
}

}  // namespace clew::frontend

namespace clew {

void detail::check_ports(const std::vector<Port>& ports, const std::vector<Type>& types, const char* what,
                         Location where) {
  auto next = types.begin();
  for (const size_t i : frontend::located(where, [&] { return frontend::positions_for(ports, types.size(), what); })) {
    const Type type = *next++;
    if (agree_but_for_shapes(ports[i].type, type)) continue;
    frontend::fail_at(where, "the model's {} '{}' is {}, but the signature has {}", what, ports[i].name,
                      ports[i].type.str(), type.str());
  }
}

}  // namespace clew
