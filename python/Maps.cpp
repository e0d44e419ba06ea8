#include "python/Maps.h"

#include "Support/Error.h"
#include "python/Text.h"

#include <span>
#include <vector>

namespace nb = nanobind;

namespace tenon {

bool isZipped(const TenonValue &output) {
  return output.kind == TENON_MAP && output.arrays[1].type == TENON_F32 &&
         output.arrays[1].rank == 2 &&
         (output.arrays[0].type == TENON_I64 ||
          output.arrays[0].type == TENON_LABEL);
}

nb::list zipRows(const TenonValue &output, const TenonArray &keys,
                 const TenonArray &rows) {
  if (keys.sizes[0] != rows.sizes[1])
    fail("output \"", output.name, "\" needs one value for each key");
  std::vector<nb::object> names;
  for (int64_t key :
       std::span(static_cast<const int64_t *>(keys.data), keys.sizes[0])) {
    if (keys.type == TENON_LABEL && (key < 0 || key >= output.label_count))
      fail("output \"", output.name, "\" has a key that the model lacks");
    names.push_back(keys.type == TENON_LABEL ? text(output.labels[key])
                                             : nb::int_(key));
  }
  nb::list maps;
  const auto *value = static_cast<const float *>(rows.data);
  for (int64_t row = 0; row < rows.sizes[0]; ++row) {
    nb::dict map;
    for (const nb::object &name : names)
      map[name] = nb::float_(double(*value++));
    maps.append(map);
  }
  return maps;
}

} // namespace tenon
