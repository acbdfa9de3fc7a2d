#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <nanobind/stl/string.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "capsules.h"

namespace clew::python {
namespace {

/// Copying this much costs less than sharing it.
constexpr size_t kMostBytesCopied = 1024;

/// An element type as NumPy has it, or else as the package ml_dtypes does.
struct Element {
  DType dtype;
  int number;
  const char* name = nullptr;
};
constexpr auto kElements = std::to_array<Element>({
    {DType::float32, NPY_FLOAT},
    {DType::int64, NPY_LONG},
    {DType::int64, NPY_LONGLONG},
    {DType::int32, NPY_INT},
    {DType::float64, NPY_DOUBLE},
    {DType::boolean, NPY_BOOL},
    {DType::float16, NPY_HALF},
    {DType::uint8, NPY_UBYTE},
    {DType::int8, NPY_BYTE},
    {DType::uint16, NPY_USHORT},
    {DType::int16, NPY_SHORT},
    {DType::uint32, NPY_UINT},
    {DType::uint64, NPY_ULONG},
    {DType::uint64, NPY_ULONGLONG},
    {DType::complex64, NPY_CFLOAT},
    {DType::complex128, NPY_CDOUBLE},
    {DType::string, NPY_OBJECT},
    {DType::string, NPY_UNICODE},
    {DType::string, NPY_STRING},
    {DType::string, NPY_VSTRING},
    {DType::bfloat16, NPY_NOTYPE, "bfloat16"},
    {DType::float8e4m3fn, NPY_NOTYPE, "float8_e4m3fn"},
    {DType::float8e4m3fnuz, NPY_NOTYPE, "float8_e4m3fnuz"},
    {DType::float8e5m2, NPY_NOTYPE, "float8_e5m2"},
    {DType::float8e5m2fnuz, NPY_NOTYPE, "float8_e5m2fnuz"},
    {DType::float8e8m0, NPY_NOTYPE, "float8_e8m0fnu"},
    {DType::float4e2m1, NPY_NOTYPE, "float4_e2m1fn"},
    {DType::uint4, NPY_NOTYPE, "uint4"},
    {DType::int4, NPY_NOTYPE, "int4"},
    {DType::uint2, NPY_NOTYPE, "uint2"},
    {DType::int2, NPY_NOTYPE, "int2"},
});

PyArrayObject* as_numpy(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

DType dtype_of(nb::handle array) {
  if (const auto* found = std::ranges::find(kElements, PyArray_TYPE(as_numpy(array)), &Element::number);
      found != kElements.end())
    return found->dtype;
  const auto name = nb::cast<std::string>(array.attr("dtype").attr("name"));
  const auto* found =
      std::ranges::find_if(kElements, [&](const Element& each) { return each.name && each.name == name; });
  if (found == kElements.end()) throw InvalidInput("ONNX has no elements of type " + name);
  return found->dtype;
}

/// A new reference, as the functions that take it steal one.
PyArray_Descr* describe(DType dtype) {
  const Element& element = *std::ranges::find(kElements, dtype, &Element::dtype);
  if (!element.name) return PyArray_DescrFromType(element.number);
  PyArray_Descr* description = nullptr;
  const nb::object type = nb::module_::import_("ml_dtypes").attr(element.name);
  if (PyArray_DescrConverter(type.ptr(), &description) == 0) throw nb::python_error();
  return description;
}

nb::object convert(nb::handle object, PyArray_Descr* description) {
  constexpr int dense = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ALIGNED | NPY_ARRAY_NOTSWAPPED;
  return checked(PyArray_CheckFromAny(object.ptr(), description, 0, 0, dense, nullptr));
}

Array to_strings(nb::handle numpy_array, Sizes shape) {
  Array array = Array::allocate(DType::string, shape);
  auto* next = static_cast<std::string*>(array.mutable_data());
  for (const nb::handle item : numpy_array.attr("ravel")().attr("tolist")()) {
    // As in ONNX Runtime, another object stands for its text, as a missing value of pandas does for "nan".
    const auto bytes = nb::isinstance<nb::bytes>(item) ? nb::borrow<nb::bytes>(item)
                                                       : nb::borrow<nb::bytes>(checked(PyUnicode_AsEncodedString(
                                                             nb::str(item).ptr(), "utf-8", "surrogateescape")));
    next++->assign(bytes.c_str(), bytes.size());
  }
  return array;
}

Array from_numpy(nb::handle object, nb::object& owner) {
  const DType dtype = dtype_of(object);
  owner = PyArray_ISCARRAY_RO(as_numpy(object)) ? nb::borrow(object) : convert(object, nullptr);
  PyArrayObject* array = as_numpy(owner);
  const Sizes shape(PyArray_DIMS(array), PyArray_NDIM(array));
  if (dtype == DType::string) return to_strings(owner, shape);
  if (bits_of(dtype) < 8) return Array::pack(dtype, shape, static_cast<const uint8_t*>(PyArray_DATA(array)));
  return Array::borrow(dtype, shape, PyArray_DATA(array));
}

/// Whether numbers keep their kind: a real does not become an integer, nor an integer a bool.
bool keeps_kind(DType from, DType to) {
  return from == DType::boolean ? to != DType::string
         : is_integer(from)     ? is_integer(to) || is_real(to)
                                : is_real(from) && is_real(to);
}

/// NumPy wraps those that are not Python's own.
nb::object with_integers_kept(nb::handle object, nb::handle as_given, DType wanted) {
  nb::object converted = convert(object, describe(wanted));
  if (is_integer(wanted) && !nb::cast<bool>(nb::module_::import_("numpy").attr("array_equal")(converted, as_given)))
    throw InvalidInput("an integer does not fit that type");
  return converted;
}

}  // namespace

nb::object to_text(const std::string& text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_numpy(nb::handle object) { return PyArray_Check(object.ptr()); }

Array to_array(nb::handle object, DType wanted, nb::object& owner) {
  if (is_numpy(object)) return from_numpy(object, owner);
  if (nb::hasattr(object, "__dlpack__"))
    return through_dlpack(object, [](auto* managed) { return from_dlpack(managed).datum({}).array(); });
  const bool is_text = nb::isinstance<nb::str>(object) || nb::isinstance<nb::bytes>(object);
  const bool has_own_type = !is_text && (nb::hasattr(object, "__array__") || PyObject_CheckBuffer(object.ptr()));
  // NumPy's own strings would lose the zeros at their ends.
  nb::object array = convert(object, wanted == DType::string && !has_own_type ? describe(wanted) : nullptr);
  const DType found = dtype_of(array);
  if (found == DType::string && wanted != DType::string && PyArray_TYPE(as_numpy(array)) == NPY_OBJECT && !has_own_type)
    throw InvalidInput("a " + nb::cast<std::string>(object.type().attr("__name__")) + " is not an array of numbers");
  const bool may_convert = keeps_kind(found, wanted) || PyArray_SIZE(as_numpy(array)) == 0;
  if (!has_own_type && wanted != DType::undefined && found != wanted && may_convert)
    array = with_integers_kept(object, array, wanted);
  return from_numpy(array, owner);
}

nb::object to_numpy(Array array) {
  const DType dtype = array.dtype();
  const bool is_shared = dtype != DType::string && bits_of(dtype) >= 8 && array.bytes() > kMostBytesCopied;
  void* shared = is_shared ? array.mutable_data() : nullptr;
  nb::object result =
      checked(PyArray_NewFromDescr(&PyArray_Type, describe(dtype), static_cast<int>(array.rank()), array.shape().data(),
                                   nullptr, shared, is_shared ? NPY_ARRAY_CARRAY : 0, nullptr));
  void* data = PyArray_DATA(as_numpy(result));
  if (is_shared) {
    nb::capsule owner(new Array(std::move(array)), [](void* held) noexcept { delete static_cast<Array*>(held); });
    if (PyArray_SetBaseObject(as_numpy(result), owner.release().ptr()) != 0) throw nb::python_error();
  } else if (dtype == DType::string) {
    // NumPy leaves a new array of objects null.
    for (auto** next = static_cast<PyObject**>(data); const std::string& text : array.as<std::string>())
      *next++ = to_text(text).release().ptr();
  } else if (bits_of(dtype) < 8) {
    array.unpack(static_cast<uint8_t*>(data));
  } else if (array.bytes() > 0) {
    std::memcpy(data, array.data(), array.bytes());
  }
  return result;
}

nb::list to_list(const Array& array) {
  return nb::borrow<nb::list>(checked(PyArray_ToList(as_numpy(to_numpy(array)))));
}

}  // namespace clew::python
