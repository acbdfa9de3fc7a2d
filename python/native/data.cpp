#include "data.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "arrays.h"
#include "devices.h"

namespace clew::python {
namespace {

Array copied(nb::handle object, DType wanted) {
  nb::object owner;
  return to_array(object, wanted, owner).snapshot();
}

Datum convert(nb::handle object, const Type& type, nb::object& owner) {
  switch (type.kind()) {
    case Type::Kind::optional:
      return Datum::optional(type.element(), object.is_none() ? Datum() : convert(object, type.element(), owner));
    case Type::Kind::sequence: {
      if (!nb::isinstance<nb::list>(object) && !nb::isinstance<nb::tuple>(object))
        throw InvalidInput("a sequence must be a list");
      std::vector<Datum> items;
      nb::list owners;
      for (const nb::handle item : object) {
        nb::object own = nb::none();
        items.push_back(convert(item, type.element(), own));
        owners.append(own);
      }
      owner = owners;
      return Datum::sequence(type.element(), std::move(items));
    }
    case Type::Kind::map: {
      if (!nb::isinstance<nb::dict>(object)) throw InvalidInput("a map must be a dict");
      const auto map = nb::borrow<nb::dict>(object);
      return Datum::map(copied(map.keys(), type.key()), copied(map.values(), type.element().dtype()));
    }
    default:
      if (std::optional<DeviceArray> array = to_device_array(object)) return std::move(*array);
      return object.is_none() ? Datum() : to_array(object, type.dtype(), owner);
  }
}

Datum snapshot(const Datum& datum) {
  if (datum.device_array()) return copy_to_host(*datum.device_array());
  if (!datum || datum.is_tensor()) return datum.array().snapshot();
  const Type type = datum.type();
  if (type.kind() == Type::Kind::map) return datum;
  std::vector<Datum> items(datum.items().size());
  std::ranges::transform(datum.items(), items.begin(), snapshot);
  if (type.kind() == Type::Kind::sequence) return Datum::sequence(type.element(), std::move(items));
  return Datum::optional(type.element(), items.empty() ? Datum() : items[0]);
}

/// The maps of a classifier share their keys, which are then converted once.
class MapConverter {
 public:
  nb::dict operator()(const Datum& map) {
    const Array &keys = map.items()[0].array(), &values = map.items()[1].array();
    if (keys.identity() != std::exchange(keys_, keys).identity()) key_objects_ = to_list(keys);
    nb::dict result;
    if (values.dtype() == DType::float32) {
      for (size_t i = 0; const float value : values.as<float>()) result[key_objects_[i++]] = value;
    } else {
      for (size_t i = 0; const nb::handle value : to_list(values)) result[key_objects_[i++]] = value;
    }
    return result;
  }

 private:
  Array keys_;
  nb::list key_objects_;
};

}  // namespace

Datum to_datum(nb::handle object, const Port& port, nb::object& owner) {
  const auto refuse = [&](const std::string& cause) {
    return InvalidInput("the input '" + port.name + "' must be " + port.type.str() + ": " + cause);
  };
  try {
    Datum datum = convert(object, port.type, owner);
    // ONNX Runtime checks no shape for a scalar, and its users give one as [1].
    const bool wants_scalar = port.type.is_tensor() && port.type.has_rank() && port.type.dims().empty();
    if (wants_scalar && datum.is_tensor() && datum.array().rank() > 0 && datum.array().size() == 1)
      return datum.array().reshaped({});
    return datum;
  } catch (const Error& error) {
    throw refuse(error.what());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    throw refuse(nb::str(error.value()).c_str());
  }
}

nb::object to_python(Datum datum) {
  if (datum.is_tensor()) return to_numpy(std::move(datum.array()));
  if (datum.device_array()) return nb::cast(*datum.device_array(), nb::rv_policy::copy);
  const Type type = datum.type();
  if (type.kind() == Type::Kind::map) return MapConverter()(datum);
  if (type.kind() == Type::Kind::optional) return datum.items().empty() ? nb::none() : to_python(datum.items()[0]);
  const bool holds_maps = type.element().kind() == Type::Kind::map;
  MapConverter maps;
  nb::list items;
  for (const Datum& item : datum.items()) items.append(holds_maps ? maps(item) : to_python(item));
  return items;
}

std::map<std::string, Value> to_values(const nb::dict& objects, const std::vector<Port>& ports) {
  std::map<std::string, Value> values;
  for (const auto [key, object] : objects) {
    const auto name = nb::cast<std::string>(key);
    auto port = std::ranges::find(ports, name, &Port::name);
    if (const size_t star = name.find('*'); port == ports.end() && star != std::string::npos) {
      port = std::ranges::find_if(ports, [&](const Port& each) {
        return each.name.starts_with(name.substr(0, star)) && each.name.ends_with(name.substr(star + 1));
      });
    }
    nb::object owner;
    values.emplace(name, Value(snapshot(to_datum(object, port != ports.end() ? *port : Port{name}, owner))));
  }
  return values;
}

std::vector<Port> ports_of(const Values& values) {
  std::vector<Port> ports;
  for (size_t i = 0; i < values.size(); ++i) ports.push_back({values.names()[i], values[i].type()});
  return ports;
}

nb::dict to_python(const Values& values) {
  nb::dict objects;
  for (size_t i = 0; i < values.size(); ++i) objects[nb::cast(values.names()[i])] = to_python(values[i].datum({}));
  return objects;
}

std::vector<Feedback> feedback_of(const Pairs& pairs, std::map<std::string, Value> initial) {
  std::vector<Feedback> feedback;
  for (const auto& [output, input] : pairs) {
    const auto given = initial.extract(input);
    feedback.push_back({output, input, given ? given.mapped() : Value()});
  }
  if (!initial.empty()) throw InvalidInput("'" + initial.begin()->first + "' has an initial value, but no feedback");
  return feedback;
}

}  // namespace clew::python
