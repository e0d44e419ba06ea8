#include "tools/tenon/Invocation.h"
#include "tools/tenon/Terminal.h"
#include "llvm/ADT/StringExtras.h"

#include <iostream>

namespace json = llvm::json;

namespace tenon {
namespace {

json::Object toJSON(const char *name, const TenonShape &shape) {
  return json::Object{
      {"name", jsonText(name)},
      {"type", elementInfo(shape.type).name},
      {"shape", json::Array(std::span(shape.sizes, shape.rank))},
      {"dims", json::Array(llvm::map_range(std::span(shape.names, shape.rank),
                                           jsonText))}};
}

json::Array toJSON(std::span<const TenonValue> values) {
  json::Array list;
  for (const TenonValue &value : values) {
    json::Object object = toJSON(value.name, value.shape);
    object["kind"] = kKindNames[value.kind];
    if (*value.format)
      object["format"] = jsonText(value.format);
    list.push_back(std::move(object));
  }
  return list;
}

json::Array statesAsJSON(const Library &library) {
  json::Array list;
  for (const TenonState &state : library.states()) {
    json::Object object = toJSON(state.name, state.shape);
    if (state.output >= 0)
      object["output"] =
          jsonText(library.entries()[0].outputs[state.output].name);
    if (state.axis >= 0)
      object["grows_along"] = state.axis;
    list.push_back(std::move(object));
  }
  return list;
}

void printStates(const Library &library) {
  for (const TenonState &state : library.states()) {
    std::string text = concatenate(state.name, ": ", describe(state.shape));
    if (state.output >= 0)
      text += concatenate(", from ",
                          library.entries()[0].outputs[state.output].name);
    if (state.axis >= 0)
      text += concatenate(", grows along axis ", state.axis);
    std::cout << "state " << printable(text) << "\n";
  }
}

void printValues(const char *heading, std::span<const TenonValue> values) {
  for (const TenonValue &value : values) {
    std::string text = concatenate(value.name, ": ", describe(value.shape));
    if (value.kind != TENON_TENSOR)
      text += concatenate(" ", kKindNames[value.kind], " ", value.format);
    std::cout << "  " << heading << printable(text) << "\n";
  }
}

std::string toText(const json::Value &value) {
  std::vector<std::string> parts;
  if (std::optional<llvm::StringRef> text = value.getAsString())
    return text->str();
  if (const json::Array *array = value.getAsArray()) {
    for (const json::Value &element : *array)
      parts.push_back(toText(element));
  } else if (const json::Object *object = value.getAsObject()) {
    for (const auto *member : json::sortedElements(*object))
      parts.push_back(member->first.str() + " " + toText(member->second));
  } else {
    return llvm::formatv("{0}", value);
  }
  return parts.empty() ? "none" : llvm::join(parts, ", ");
}

/// Lists of "place: what happened there", which get a line for each entry.
const std::map<llvm::StringRef, const char *> kRemarks = {
    {"bufferizer_fallback",
     "bufferizer fallback (no arena; each call allocates)"},
    {"copied_states", "states that each call copies"},
    {"cpu_parts", "on the CPU (no GPU kernel)"},
    {"plain_loops", "plain loops (not tuned, not fused)"},
    {"sparse_layers", "sparse layers"}};

} // namespace

int infoCommand(Request request) {
  Library library(libraryFor(request));
  llvm::Expected<json::Value> parsed = json::parse(library.table().description);
  if (llvm::errorToBool(parsed.takeError()) || !parsed->getAsObject())
    fail(request.source.path, ": the library's description is damaged");
  json::Object &description = *parsed->getAsObject();

  if (request.json) {
    json::Array entries;
    for (const TenonEntry &entry : library.entries())
      entries.push_back(json::Object{{"name", jsonText(entry.name)},
                                     {"inputs", toJSON(inputsOf(entry))},
                                     {"outputs", toJSON(outputsOf(entry))}});
    if (entries.size() == 1)
      for (const char *key : {"inputs", "outputs"})
        description[key] = *entries[0].getAsObject()->get(key);
    if (!library.states().empty())
      description["states"] = statesAsJSON(library);
    description["entries"] = std::move(entries);
    printJSON(std::move(description));
    return 0;
  }

  for (const TenonEntry &whole : library.entries()) {
    const TenonEntry &entry =
        library.states().empty() ? whole : library.onStream(whole);
    std::cout << "function " << printable(entry.name) << "\n";
    printValues("input  ", inputsOf(entry));
    printValues("output ", outputsOf(entry));
  }
  printStates(library);
  if (json::Array *cpus = description.getArray("cpus"))
    for (json::Value &cpu : *cpus)
      if (json::Object *fields = cpu.getAsObject())
        cpu = concatenate(toText((*fields)["name"]), " (",
                          toText((*fields)["features"]), ")");
  for (const auto *member : json::sortedElements(description)) {
    if (kRemarks.contains(member->first))
      continue;
    std::string heading = member->first.str();
    llvm::replace(heading, '_', ' ');
    std::cout << printable(heading + ": " + toText(member->second)) << "\n";
  }
  for (auto [key, heading] : kRemarks)
    if (const json::Array *remarks = description.getArray(key)) {
      std::cout << heading << ":\n";
      for (const json::Value &remark : *remarks)
        std::cout << "  " << printable(toText(remark)) << "\n";
    }
  return 0;
}

} // namespace tenon
