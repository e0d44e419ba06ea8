// The structures here follow tenon/abi.h and runtime/Context.h, field by field.

#include "Backend/Table.h"

#include "Backend/EntryPoints.h"
#include "Support/Error.h"
#include "runtime/ElementTypes.h"

namespace tenon {
namespace {

/// A constant or a parameter of LLVM IR.
struct Typed {
  std::string type, value;
  std::string text() const { return type + " " + value; }
};

Typed i32(int64_t value) { return {"i32", std::to_string(value)}; }
Typed i64(int64_t value) { return {"i64", std::to_string(value)}; }
Typed symbol(const std::string &name) { return {"ptr", "@" + name}; }

std::string list(const std::vector<Typed> &items) {
  return llvm::join(llvm::map_range(items, std::mem_fn(&Typed::text)), ", ");
}

Typed record(const std::vector<Typed> &fields) {
  auto types = llvm::map_range(fields, std::mem_fn(&Typed::type));
  return {"{" + llvm::join(types, ", ") + "}", "{" + list(fields) + "}"};
}

std::string scalarType(TenonType type) {
  if (type == TENON_F32 || type == TENON_F64)
    return elementInfo(type).cType;
  return concatenate("i", 8 * elementInfo(type).bytes);
}

constexpr std::string_view kDeclarations = R"(
@tenon_weights = external hidden constant i8
declare hidden i32 @tenon_call(ptr, ptr, ptr, i64)
declare hidden i32 @tenon_output_shapes(ptr, ptr, i64)
declare hidden i32 @tenon_call_plain(i64, ptr, ptr, ptr)
declare hidden i32 @tenon_plain_shapes(i64, ptr, ptr, i64)
declare hidden void @tenon_call_memref(i64, ptr, ptr)
declare hidden ptr @tenon_create(ptr)
declare hidden void @tenon_destroy(ptr)
declare hidden void @tenon_set_num_threads(ptr, i32)
declare hidden void @tenon_set_profile(ptr, ptr)
declare hidden ptr @tenon_last_error()
declare void @free(ptr)
)";

class TableWriter {
public:
  std::ostringstream out;

  Typed string(const std::string &text) {
    auto [known, isNew] = strings.try_emplace(text);
    if (isNew) {
      std::string escaped;
      llvm::raw_string_ostream stream(escaped);
      llvm::printEscapedString(text, stream);
      known->second = global({concatenate("[", text.size() + 1, " x i8]"),
                              "c\"" + escaped + "\\00\""});
    }
    return known->second;
  }

  template <typename Range, typename Convert>
  Typed array(const Range &range, Convert convert) {
    std::vector<Typed> elements;
    for (const auto &element : range)
      elements.push_back(convert(element));
    if (elements.empty())
      return string("");
    return global(
        {concatenate("[", elements.size(), " x ", elements[0].type, "]"),
         "[" + list(elements) + "]"});
  }

  Typed stringArray(const std::vector<std::string> &texts) {
    return array(texts, [&](const std::string &text) { return string(text); });
  }

  Typed entry(const EntryInterface &entry, int64_t index) {
    const Signature &signature = entry.signature;
    writePlain(entry, index);
    if (!entry.memref.empty())
      writeMemRef(entry, index);
    out << llvm::formatv(R"(
define internal i32 @call.{0}(ptr %instance, ptr %in, ptr %out) {{
  %status = call i32 @tenon_call(ptr %instance, ptr %in, ptr %out, i64 {0})
  ret i32 %status
}
define internal i32 @infer.{0}(ptr %in, ptr %out) {{
  %status = call i32 @tenon_output_shapes(ptr %in, ptr %out, i64 {0})
  ret i32 %status
}
)",
                         index)
               .str();
    return record({string(signature.name), values(signature.inputs),
                   values(signature.outputs), i32(signature.inputs.size()),
                   i32(signature.outputs.size()),
                   symbol(concatenate("call.", index)),
                   symbol(concatenate("infer.", index))});
  }

  Typed variant(const Target &target, size_t index, size_t entries) {
    Typed functions = array(llvm::seq(entries), [&](size_t entry) {
      std::vector<Typed> pair;
      for (const std::string &name : {bodyName(entry), shapesName(entry)}) {
        pair.push_back(symbol(name + variantSuffix(index)));
        out << "declare hidden void " << pair.back().value << "(ptr)\n";
      }
      return record(pair);
    });
    return record({string(target.cpu), i64(target.features), functions});
  }

private:
  Typed global(const Typed &value) {
    Typed address = symbol(concatenate("data.", globals++));
    out << address.value << " = private constant " << value.text() << "\n";
    return address;
  }

  Typed shape(const ShapeSignature &shape) {
    return record({array(shape.sizes, i64), stringArray(shape.names),
                   i32(shape.sizes.size()), i32(shape.type)});
  }

  Typed values(const std::vector<ValueSignature> &values) {
    return array(values, [&](const ValueSignature &value) {
      return record(
          {string(value.name), string(value.format), shape(value.shape),
           array(value.arrays, [&](auto &array) { return shape(array); }),
           stringArray(value.labels), i64(value.labels.size()),
           i32(value.arrays.size()), i32(value.kind)});
    });
  }

  static void addParameters(std::vector<Typed> &parameters,
                            const std::string &type, size_t count) {
    while (count--)
      parameters.push_back({type, concatenate("%p", parameters.size())});
  }

  void storeWords(const std::vector<Typed> &words) {
    out << "  %words = alloca i64, i64 " << words.size() + 1 << "\n";
    for (auto [index, word] : llvm::enumerate(words))
      out << "  %w" << index << " = getelementptr i64, ptr %words, i64 "
          << index << "\n  store " << word.text() << ", ptr %w" << index
          << "\n";
  }

  void writeForwarder(const std::string &name,
                      const std::vector<Typed> &parameters,
                      const std::string &callee,
                      const std::vector<Typed> &arguments) {
    out << "define i32 @" << name << "(" << list(parameters) << ") {\n";
    storeWords(parameters);
    out << "  %status = call i32 @" << callee << "(" << list(arguments)
        << ")\n  ret i32 %status\n}\n";
  }

  void writePlain(const EntryInterface &entry, int64_t index) {
    auto outputs = arraysOf(entry.signature.outputs);
    Typed words = {"ptr", "%words"};
    Typed choices = array(entry.signature.sizeChoices, i64);
    Typed open = array(outputs, [](auto *array) { return i64(array->isOpen); });
    std::vector<Typed> parameters;
    addParameters(parameters, "ptr",
                  arraysOf(entry.signature.inputs).size() + outputs.size());
    addParameters(parameters, "i64", entry.sizeCount());
    writeForwarder(entry.plain, parameters, "tenon_call_plain",
                   {i64(index), words, choices, open});

    parameters.clear();
    addParameters(parameters, "i64", entry.sizeCount());
    addParameters(parameters, "ptr", outputs.size());
    for (const std::string &name : entry.shapes)
      writeForwarder(name, parameters, "tenon_plain_shapes",
                     {i64(index), words, choices, i64(entry.sizeCount())});
  }

  /// A struct of 24 bytes or more is returned through a hidden pointer on both
  /// architectures, which LLVM leaves to its front end.
  void writeMemRef(const EntryInterface &entry, int64_t index) {
    std::vector<Typed> parameters, words;
    std::ostringstream slots;
    for (const ShapeSignature *input : arraysOf(entry.signature.inputs)) {
      size_t first = parameters.size();
      if (input->isScalar) {
        addParameters(parameters, scalarType(input->type), 1);
        Typed slot = {"ptr", concatenate("%slot", first)};
        slots << "  " << slot.value << " = alloca i64\n  store "
              << parameters.back().text() << ", " << slot.text() << "\n";
        words.insert(words.end(), {slot, slot, i64(0)});
        continue;
      }
      addParameters(parameters, "ptr", 2);
      addParameters(parameters, "i64", 1 + 2 * input->sizes.size());
      words.insert(words.end(), parameters.begin() + first, parameters.end());
    }

    auto outputs = arraysOf(entry.signature.outputs);
    size_t resultWords = 0;
    for (const ShapeSignature *output : outputs)
      resultWords += 3 + 2 * output->sizes.size();
    std::string block = concatenate("[", resultWords, " x i64]");
    bool scalar = outputs.size() == 1 && outputs[0]->isScalar;
    std::string type = scalar ? scalarType(outputs[0]->type) : "void";
    if (scalar || outputs.empty())
      slots << "  %results = alloca " << block << "\n";
    else
      parameters.insert(parameters.begin(),
                        {"ptr sret(" + block + ")", "%results"});

    out << "define " << type << " @" << entry.memref << "(" << list(parameters)
        << ") {\n"
        << slots.str();
    storeWords(words);
    out << "  store " << block << " zeroinitializer, ptr %results\n"
        << "  call void @tenon_call_memref(i64 " << index
        << ", ptr %words, ptr %results)\n";
    if (!scalar) {
      out << "  ret void\n}\n";
      return;
    }
    out << llvm::formatv(R"(  %allocated = load ptr, ptr %results
  %field = getelementptr ptr, ptr %results, i64 1
  %aligned = load ptr, ptr %field
  %failed = icmp eq ptr %allocated, null
  %address = select i1 %failed, ptr %results, ptr %aligned
  %value = load {0}, ptr %address
  call void @free(ptr %allocated)
  ret {0} %value
}
)",
                         type)
               .str();
  }

  llvm::StringMap<Typed> strings;
  int64_t globals = 0;
};

} // namespace

std::string variantSuffix(size_t index) { return concatenate(".cpu", index); }

std::string writeTable(const Interface &interface,
                       const std::vector<Target> &targets,
                       const Weights &weights,
                       const std::vector<std::string> &kernelNames,
                       const std::string &description) {
  TableWriter writer;
  size_t entryCount = interface.entries.size();
  Typed entries = writer.array(llvm::seq(entryCount), [&](size_t index) {
    return writer.entry(interface.entries[index], index);
  });
  Typed library =
      record({i32(TENON_ABI_VERSION), i32(entryCount), entries,
              writer.string(interface.name), writer.string(description),
              writer.stringArray(kernelNames), i64(kernelNames.size()),
              symbol("tenon_create"), symbol("tenon_destroy"),
              symbol("tenon_set_num_threads"), symbol("tenon_set_profile"),
              symbol("tenon_last_error")});
  Typed variants = writer.array(llvm::seq(targets.size()), [&](size_t index) {
    return writer.variant(targets[index], index, entryCount);
  });
  Typed program = record({variants, i64(targets.size()),
                          symbol("tenon_weights"), i64(weights.externalBytes()),
                          i64(weights.isExternal() ? weights.stamp() : 0)});

  writer.out << kDeclarations << "@tenon_library = constant " << library.text()
             << "\n@tenon_table = hidden alias i8, ptr @tenon_library"
             << "\n@tenon_program = hidden constant " << program.text()
             << llvm::formatv(R"(
define ptr @{0}_last_error() {{
  %text = call ptr @tenon_last_error()
  ret ptr %text
}
define void @{0}_set_num_threads(i32 %threads) {{
  call void @tenon_set_num_threads(ptr null, i32 %threads)
  ret void
}
define ptr @{0}_library() {{
  ret ptr @tenon_table
}
)",
                              interface.prefix)
                    .str();
  return writer.out.str();
}

} // namespace tenon
