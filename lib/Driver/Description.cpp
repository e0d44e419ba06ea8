#include "Driver/Description.h"

#include "Driver/Version.h"
#include "IR/Signature.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

namespace tenon {

static std::string valid(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

static json::Value toJSON(Attribute attribute) {
  if (auto text = dyn_cast<StringAttr>(attribute))
    return valid(text);
  if (auto flag = dyn_cast<BoolAttr>(attribute))
    return flag.getValue();
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return integer.getValue().trySExtValue();
  if (auto real = dyn_cast<FloatAttr>(attribute))
    return real.getValueAsDouble();
  if (auto array = dyn_cast<ArrayAttr>(attribute))
    return json::Array(llvm::map_range(array, toJSON));
  auto dictionary = dyn_cast<DictionaryAttr>(attribute);
  if (!dictionary)
    return nullptr;
  json::Object object;
  for (NamedAttribute member : dictionary)
    object[valid(member.getName())] = toJSON(member.getValue());
  return object;
}

std::map<std::string, int64_t> countOperations(ModuleOp module) {
  std::map<std::string, int64_t> counts;
  module.walk([&](Operation *op) {
    if (!isa<ModuleOp, func::FuncOp>(op) &&
        !op->hasTrait<OpTrait::IsTerminator>() &&
        !op->hasTrait<OpTrait::ConstantLike>() &&
        !op->getParentOfType<linalg::LinalgOp>())
      ++counts[op->getName().getStringRef().str()];
  });
  return counts;
}

void addNotes(ModuleOp module, StringRef key, ArrayRef<std::string> lines) {
  if (lines.empty())
    return;
  NamedAttrList notes(
      module->getAttrOfType<DictionaryAttr>(attribute::kDescription));
  notes.set(key, Builder(module).getStrArrayAttr(
                     llvm::to_vector_of<StringRef>(lines)));
  module->setAttr(attribute::kDescription,
                  notes.getDictionary(module.getContext()));
}

std::string describeLibrary(const std::map<std::string, int64_t> &operations,
                            Attribute notes, const std::vector<Target> &targets,
                            const Weights &weights, const Options &options) {
  json::Object description;
  if (isa_and_nonnull<DictionaryAttr>(notes))
    description = *toJSON(notes).getAsObject();
  json::Array cpus;
  for (const Target &target : targets)
    cpus.push_back(json::Object{{"name", target.cpu},
                                {"features", target.featureNames()}});
  description["compiler"] = version();
  description["target"] = targets.front().platform->triple;
  description["cpus"] = std::move(cpus);
  description["optimised"] = options.optimise;
  if (options.device == Device::Vulkan)
    description["device"] = "vulkan";
  json::Object counts;
  for (const auto &[name, count] : operations)
    counts[name] = count;
  description["operations"] = std::move(counts);
  description["weight_bytes"] = weights.bytes();
  return llvm::formatv("{0}", json::Value(std::move(description)));
}

} // namespace tenon
