#include "runtime/SparseInputs.h"

#include "runtime/ElementTypes.h"
#include "runtime/SparseStorage.h"

namespace tenon::runtime {
namespace {

/// Points `arrays` at a sorted copy without duplicates.
void replaceWithTidyCopy(Context &context, const TenonValue &value,
                         SparseView &view, TenonArray *arrays) {
  Entries entries;
  TenonStatus status =
      entries.list(view) ? entries.arrange(view) : TENON_OUT_OF_MEMORY;
  if (status)
    return context.fail(status, "input \"", value.name,
                        "\" is too large to be sorted");
  view.forEachArray([&](SparseView::Span &span, TenonType type) {
    ++arrays;
    arrays->data = span.data =
        context.allocate(span.count * elementInfo(type).bytes);
    if ((arrays->sizes = context.allocateArray<int64_t>(1)))
      arrays->sizes[0] = span.count;
  });
  if (!context.status.load())
    entries.pack(view);
}

void tidy(Context &context, const TenonValue &value, int first) {
  const TenonArray *array = context.inputs + first;
  auto *shape = static_cast<const int64_t *>(array->data);
  int rank = value.shape.rank;
  SparseView view;
  Format::parse(value.format, rank, view.format);
  view.type = value.shape.type;
  view.indexType = array[1].type;
  for (int axis = 0; axis < rank; ++axis) {
    view.sizes[axis] = shape[axis];
    if (value.shape.sizes[axis] >= 0 && value.shape.sizes[axis] != shape[axis])
      return context.fail(TENON_FAILED, "dimension ", int64_t(axis),
                          " of input \"", value.name, "\" is ", shape[axis],
                          " but must be ", value.shape.sizes[axis]);
  }
  view.forEachArray([&](SparseView::Span &span, TenonType) {
    ++array;
    span = {array->data, array->sizes[0]};
  });

  bool canonical = true;
  if (const char *refusal =
          shape[rank] ? checkLengths(view) : checkStorage(view, canonical))
    return context.fail(TENON_FAILED, "input \"", value.name,
                        "\" is not a valid ", value.format,
                        " tensor: ", refusal);
  if (canonical)
    return;
  auto *copy = context.allocateArray<TenonArray>(context.inputCount);
  if (!copy)
    return;
  memcpy(copy, context.inputs, context.inputCount * sizeof(TenonArray));
  context.inputs = copy;
  replaceWithTidyCopy(context, value, view, copy + first);
}

} // namespace

void tidySparseInputs(Context &context, const TenonEntry &entry) {
  for (int index = 0, first = 0;
       index < entry.input_count && !context.status.load(); ++index) {
    if (entry.inputs[index].kind == TENON_SPARSE)
      tidy(context, entry.inputs[index], first);
    first += entry.inputs[index].array_count;
  }
}

} // namespace tenon::runtime
