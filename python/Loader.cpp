// The module tenon._loader. It passes flat arrays; the package does the rest.

#include "loader/Library.h"
#include "loader/SpareResults.h"
#include "loader/Stream.h"
#include "python/InterpreterLock.h"
#include "python/Maps.h"
#include "python/NumPy.h"
#include "python/ONNXFile.h"
#include "python/Sparse.h"
#include "python/Text.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <numeric>
#include <sys/syscall.h>

namespace nb = nanobind;

namespace tenon {
namespace {

/// The memory of an argument, held for the length of a call.
class View {
public:
  View() = default;
  View(const View &) = delete;
  ~View() { PyBuffer_Release(&buffer); }

  /// Whether `object` is contiguous and aligned, and has that type.
  bool open(nb::handle object, int type) {
    if (PyObject_GetBuffer(object.ptr(), &buffer,
                           PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)) {
      PyErr_Clear();
      return false;
    }
    using Code = nb::dlpack::dtype_code;
    nb::dlpack::dtype storage = storageOf(type);
    auto code = Code(storage.code);
    std::string_view letters = code == Code::Float     ? "efd"
                               : code == Code::Complex ? "fd"
                               : code == Code::Int     ? "bhilq"
                               : code == Code::UInt    ? "BHILQ"
                                                       : "?";
    std::string_view format = buffer.format;
    // A complex number is `Z` and the letter of its parts.
    int parts = code == Code::Complex ? 2 : 1;
    if (format.starts_with('Z') != (parts == 2))
      return false;
    format.remove_prefix(parts - 1);
    return format.size() == 1 && letters.find(format) != letters.npos &&
           buffer.itemsize * 8 == storage.bits &&
           uintptr_t(buffer.buf) % (buffer.itemsize / parts) == 0;
  }

  Py_buffer buffer{};
};

nb::dict describeShape(const TenonShape &shape) {
  nb::list sizes, names;
  for (int axis = 0; axis < shape.rank; ++axis) {
    sizes.append(shape.sizes[axis]);
    names.append(text(shape.names[axis]));
  }
  nb::dict fields;
  fields["type"] = elementInfo(shape.type).name;
  fields["shape"] = sizes;
  fields["dims"] = names;
  return fields;
}

nb::list describeValues(std::span<const TenonValue> values) {
  nb::list list;
  for (const TenonValue &value : values) {
    nb::dict fields = describeShape(value.shape);
    nb::list arrays, labels;
    for (const TenonShape &array : std::span(value.arrays, value.array_count))
      arrays.append(describeShape(array));
    for (const char *label : std::span(value.labels, value.label_count))
      labels.append(text(label));
    fields["name"] = text(value.name);
    fields["kind"] = kKindNames[value.kind];
    fields["format"] = text(value.format);
    fields["arrays"] = arrays;
    fields["labels"] = labels;
    fields["zipped"] = isZipped(value);
    list.append(fields);
  }
  return list;
}

/// Runs the handlers of the signals that have arrived, and gives whether one
/// raised an exception. Python runs them only on its main thread.
int handleSignals() {
  if (syscall(SYS_gettid) != getpid())
    return 0;
  nb::gil_scoped_acquire lock;
  return PyErr_CheckSignals();
}

/// Runs a step that may take long, or wait for a stream, without the GIL.
template <typename Step> auto unlocked(Step step) {
  try {
    UnlockedInterpreter interpreter;
    return step();
  } catch (const CallError &) {
    // What a signal's handler raised, such as KeyboardInterrupt.
    if (PyErr_Occurred())
      throw nb::python_error();
    throw;
  }
}

/// Calls an entry point, perhaps on a stream.
class Caller {
public:
  Caller(std::shared_ptr<Library> library, const TenonEntry &entry)
      : library(std::move(library)), entry(entry) {
    for (const TenonValue &value : inputsOf(entry))
      for (const TenonShape &array : std::span(value.arrays, value.array_count))
        inputTypes.push_back(array.type);
    for (const TenonValue &value : outputsOf(entry))
      for (const TenonShape &array :
           std::span(value.arrays, value.array_count)) {
        outputRanks.push_back(array.rank);
        outputTypes.push_back(array.type);
      }
  }

  /// `buffers` is empty, or has an array or None for each array of the results.
  nb::object call(const nb::tuple &arguments, TenonStream *stream,
                  const nb::tuple &buffers = {}) const {
    if (arguments.size() != inputTypes.size())
      return nb::none();
    std::vector<View> views(inputTypes.size());
    std::vector<TenonArray> arrays(inputTypes.size() + outputRanks.size());
    for (size_t index = 0; index < views.size(); ++index) {
      if (!views[index].open(arguments[index], inputTypes[index]))
        return nb::none();
      const Py_buffer &buffer = views[index].buffer;
      arrays[index] = {buffer.buf, nullptr, buffer.shape, buffer.ndim,
                       inputTypes[index]};
    }
    TenonArray *results = arrays.data() + views.size();
    std::vector<int64_t> sizes(
        std::accumulate(outputRanks.begin(), outputRanks.end(), 1));
    for (size_t index = 0, used = 0; index < outputRanks.size();
         used += outputRanks[index++])
      results[index].sizes = &sizes[used];
    std::vector<View> written(std::min(buffers.size(), outputRanks.size()));
    for (size_t index = 0; index < written.size(); ++index) {
      if (buffers[index].is_none())
        continue;
      const Py_buffer &buffer = written[index].buffer;
      if (!written[index].open(buffers[index], outputTypes[index]) ||
          buffer.readonly || buffer.ndim != outputRanks[index])
        fail("out must have ", outputRanks[index], " dimensions");
      std::ranges::copy_n(buffer.shape, buffer.ndim, results[index].sizes);
      results[index] = {buffer.buf, nullptr, results[index].sizes, buffer.ndim,
                        outputTypes[index]};
    }
    unlocked([&] { library->call(entry, arrays.data(), results, stream); });

    return objectsOf(results, buffers);
  }

  std::shared_ptr<Library> library;
  const TenonEntry &entry;

private:
  /// One for each array, but only one for both of a map that `isZipped`.
  nb::list objectsOf(const TenonArray *results,
                     const nb::tuple &buffers) const {
    nb::list objects;
    const TenonArray *next = results;
    for (const TenonValue &value : outputsOf(entry)) {
      std::span arrays(next, value.array_count);
      next += value.array_count;
      if (isZipped(value)) {
        using Owner = std::unique_ptr<void, decltype(&releaseResult)>;
        Owner keys(arrays[0].allocated, releaseResult),
            rows(arrays[1].allocated, releaseResult);
        objects.append(zipRows(value, arrays[0], arrays[1]));
        continue;
      }
      for (const TenonArray &array : arrays)
        objects.append(
            array.allocated
                ? toNumPy(array, nb::capsule(array.allocated, releaseResult))
                : nb::object(buffers[&array - results]));
    }
    return objects;
  }

  std::vector<int> inputTypes, outputTypes, outputRanks;
};

struct Function : Caller {
  Function(const std::string &path, const std::string &name)
      : Function(std::make_shared<Library>(path), name) {}
  Function(const std::shared_ptr<Library> &loaded, const std::string &name)
      : Caller(loaded, loaded->entry(name)) {
    library->setInterrupt(handleSignals);
  }
};

struct StreamCaller : Caller {
  explicit StreamCaller(const Function &function)
      : Caller(function.library, entryOnStream(function)), stream(*library) {}

  static const TenonEntry &entryOnStream(const Function &function) {
    if (function.library->states().empty())
      fail("the model has no state; compile it with `state`");
    return function.library->onStream(function.entry);
  }

  nb::list describeStates() const {
    nb::list list;
    for (const TenonState &state : library->states()) {
      nb::dict fields = describeShape(state.shape);
      fields["name"] = text(state.name);
      list.append(fields);
    }
    return list;
  }

  nb::object get(int64_t state) const {
    auto *array = new Array(unlocked([&] { return stream.get(state); }));
    nb::capsule owner(
        array, [](void *held) noexcept { delete static_cast<Array *>(held); });
    return toNumPy({array->data, nullptr, array->shape.data(),
                    int32_t(array->shape.size()), array->type},
                   owner);
  }

  void set(size_t state, nb::handle value) {
    View view;
    if (state >= library->states().size() ||
        !view.open(value, library->states()[state].shape.type))
      fail("the value is not a contiguous array of the state's type");
    TenonArray array{view.buffer.buf, nullptr, view.buffer.shape,
                     view.buffer.ndim, library->states()[state].shape.type};
    unlocked([&] { stream.set(int64_t(state), array); });
  }

  Stream stream;
};

void bindStream(nb::module_ &module) {
  using Self = StreamCaller;
  nb::class_<Self, Caller>(module, "Stream")
      .def(nb::init<const Function &>())
      .def("call",
           [](Self &self, const nb::tuple &arguments) {
             return self.call(arguments, self.stream.handle());
           })
      .def("copy",
           [](Self &self) { return unlocked([&] { return new Self(self); }); })
      .def("reset", [](Self &self) { unlocked([&] { self.stream.reset(); }); })
      .def("reserve",
           [](Self &self, int64_t length) {
             unlocked([&] { self.stream.reserve(length); });
           })
      .def("truncate",
           [](Self &self, int64_t length) {
             unlocked([&] { self.stream.truncate(length); });
           })
      .def("length",
           [](Self &self) {
             return unlocked([&] { return self.stream.length(); });
           })
      .def("get", &Self::get)
      .def("set", &Self::set)
      .def_prop_ro("states", &Self::describeStates);
}

void translateError(const std::exception_ptr &thrown, void *) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    nb::object type = nb::module_::import_("tenon._errors").attr("Error");
    nb::object raised = type(text(error.what()));
    if (const auto *failed = dynamic_cast<const CallError *>(&error))
      raised.attr("status") = failed->status;
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

} // namespace
} // namespace tenon

NB_MODULE(_loader, module) {
  using namespace tenon;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translateError);
  module.def("set_default_threads", setDefaultThreads);
  importNumPy();
  bindSparse(module);
  bindONNXFile(module);
  nb::dict types;
  for (const ElementTypeInfo &info : kElementTypes)
    types[info.name] = info.numpyName;
  module.attr("NUMPY_NAMES") = types;

  nb::class_<Caller>(module, "Caller")
      .def_prop_ro(
          "inputs",
          [](Caller &self) { return describeValues(inputsOf(self.entry)); })
      .def_prop_ro("outputs", [](Caller &self) {
        return describeValues(outputsOf(self.entry));
      });
  nb::class_<Function, Caller>(module, "Function")
      .def(nb::init<const std::string &, const std::string &>())
      .def("call",
           [](Function &self, const nb::tuple &arguments) {
             return self.call(arguments, nullptr);
           })
      .def("call_into",
           [](Function &self, const nb::tuple &arguments,
              const nb::tuple &buffers) {
             return self.call(arguments, nullptr, buffers);
           })
      .def("set_threads",
           [](Function &self, int count) { self.library->setThreads(count); })
      .def(
          "set_seed",
          [](Function &self, std::optional<uint64_t> seed) {
            self.library->setSeed(seed);
          },
          nb::arg().none())
      .def_prop_ro("description", [](Function &self) {
        return text(self.library->table().description);
      });
  bindStream(module);
}
