// nanobind makes an array by way of a buffer and a call in Python, which takes
// longer than a small model does. So this calls NumPy's C functions. They come
// from a table that is the same in NumPy 1 and 2, and need none of its headers.

#include "python/NumPy.h"

#include "runtime/ElementTypes.h"

namespace nb = nanobind;

namespace tenon {
namespace {

using Code = nb::dlpack::dtype_code;

/// These take over the caller's reference to `dtype` and to `base`.
PyObject *(*newFromDescr)(PyObject *type, PyObject *dtype, int rank,
                          const int64_t *sizes, const int64_t *strides,
                          void *data, int flags, PyObject *prototype);
int (*setBaseObject)(PyObject *array, PyObject *base);

nb::handle arrayType, dtypes[std::size(kElementTypes)];

} // namespace

nb::dlpack::dtype storageOf(int type) {
  const ElementTypeInfo &info = elementInfo(type);
  Code code = info.cType[0] == 'u' ? Code::UInt : Code::Int;
  if (type == TENON_BOOL)
    code = Code::Bool;
  if (type == TENON_F16 || type == TENON_F32 || type == TENON_F64)
    code = Code::Float;
  if (isComplexType(type))
    code = Code::Complex;
  return {uint8_t(code), uint8_t(info.bytes * 8), 1};
}

void importNumPy() {
  static_assert(sizeof(Py_ssize_t) == sizeof(int64_t));
  constexpr int kNewFromDescr = 94, kSetBaseObject = 282;
  nb::module_ numpy = nb::module_::import_("numpy");
  bool isFirst =
      nb::cast<bool>(numpy.attr("__version__").attr("startswith")("1."));
  nb::capsule capsule = nb::module_::import_(isFirst ? "numpy.core.multiarray"
                                                     : "numpy._core.multiarray")
                            .attr("_ARRAY_API");
  auto *table = static_cast<void **>(capsule.data());
  newFromDescr = reinterpret_cast<decltype(newFromDescr)>(table[kNewFromDescr]);
  setBaseObject =
      reinterpret_cast<decltype(setBaseObject)>(table[kSetBaseObject]);

  arrayType = nb::getattr(numpy, "ndarray").release();
  for (int type = 0; nb::handle &dtype : dtypes) {
    nb::dlpack::dtype storage = storageOf(type++);
    auto code = Code(storage.code);
    const char *kind = code == Code::Float     ? "f"
                       : code == Code::Complex ? "c"
                       : code == Code::Int     ? "i"
                       : code == Code::UInt    ? "u"
                                               : "b";
    dtype = numpy.attr("dtype")(nb::str("{}{}").format(kind, storage.bits / 8))
                .release();
  }
}

nb::object toNumPy(const TenonArray &array, nb::capsule owner) {
  constexpr int kWriteable = 0x400;
  nb::handle dtype = dtypes[&elementInfo(array.type) - kElementTypes];
  nb::object result = nb::steal(
      newFromDescr(arrayType.ptr(), dtype.inc_ref().ptr(), array.rank,
                   array.sizes, nullptr, array.data, kWriteable, nullptr));
  if (!result.is_valid() || setBaseObject(result.ptr(), owner.release().ptr()))
    throw nb::python_error();
  return result;
}

} // namespace tenon
