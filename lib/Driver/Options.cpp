#include "Driver/Options.h"

#include "Support/Error.h"
#include "Target/Target.h"

#include <cstdlib>

namespace tenon {

Device deviceNamed(const std::string &name) {
  if (name != "cpu" && name != "vulkan")
    fail("the device is cpu or vulkan, not \"", name, "\"");
  return name == "cpu" ? Device::CPU : Device::Vulkan;
}

std::string fingerprint(const Source &source, const Options &options) {
  std::string text;
  auto add = [&](const auto &...parts) {
    ((text += concatenate(concatenate(parts).size(), ":", parts)), ...);
  };
  auto shapeText = [](const std::vector<int64_t> &sizes) {
    return Array{TENON_F32, sizes}.describe();
  };
  add(options.optimise, options.prefersSmall, int(options.weights),
      options.entry, options.name, options.arenaBytes);
  add("device", int(options.device));
  for (const std::string &step : options.skippedSteps)
    add("skip", step);
  for (const char *name : {"TENON_GUARD_PAGES", "TENON_MAX_EMBEDDED_BYTES"})
    if (const char *value = std::getenv(name))
      add(name, value);
  for (const Target &target : Target::choose(options.triple, options.cpus))
    add(target.platform->triple, target.cpu, target.features, target.l1Bytes,
        target.l2Bytes);
  for (const auto &[name, size] : options.dims)
    add("dim", name, size);
  for (const auto &[name, shape] : options.shapes)
    add("shape", name, shapeText(shape));
  for (const auto &[name, typical] : options.typical)
    add("typical", name, shapeText(typical.sizes), typical.entries);
  for (const auto &[name, array] : options.fixed)
    add("fixed", name, array.describe());

  for (const std::string &name : options.onnx.fed)
    add("fed", name);
  for (const std::string &name : options.onnx.separateDims)
    add("separate", name);
  add(options.onnx.openRanks);
  for (const std::string &state : options.states)
    add("state", state);
  for (const std::string &name : options.lastOnly)
    add("last", name);

  for (const auto &[name, format] : source.algebra.formats)
    add("format", name, format);
  for (const auto &[name, type] : source.algebra.types)
    add("type", name, int(type));
  for (const std::string &name : source.algebra.outputs)
    add("output", name);
  add(source.algebra.indexWidth);
  return text;
}

} // namespace tenon
