#include "Backend/Table.h"

#include "Backend/EntryPoints.h"
#include "Backend/ExportedFunctions.h"
#include "Backend/TableBuilder.h"
#include "Support/Error.h"
#include "runtime/Program.h"

namespace tenon {
namespace {

using llvm::Constant;

Constant *stringArray(TableBuilder &builder,
                      const std::vector<std::string> &texts) {
  return builder.array(
      texts, [&](const std::string &text) { return builder.string(text); });
}

Constant *shapeRecord(TableBuilder &builder, const ShapeSignature &shape) {
  return builder.record(
      Field{&TenonShape::sizes, builder.words(shape.sizes)},
      Field{&TenonShape::names, stringArray(builder, shape.names)},
      Field{&TenonShape::rank, std::ssize(shape.sizes)},
      Field{&TenonShape::type, shape.type});
}

Constant *valueArray(TableBuilder &builder,
                     const std::vector<ValueSignature> &values) {
  return builder.array(values, [&](const ValueSignature &value) {
    Constant *arrays = builder.array(value.arrays, [&](const auto &array) {
      return shapeRecord(builder, array);
    });
    return builder.record(
        Field{&TenonValue::name, builder.string(value.name)},
        Field{&TenonValue::format, builder.string(value.format)},
        Field{&TenonValue::shape, shapeRecord(builder, value.shape)},
        Field{&TenonValue::arrays, arrays},
        Field{&TenonValue::labels, stringArray(builder, value.labels)},
        Field{&TenonValue::label_count, std::ssize(value.labels)},
        Field{&TenonValue::array_count, std::ssize(value.arrays)},
        Field{&TenonValue::kind, value.kind});
  });
}

Constant *null(TableBuilder &builder) {
  return Constant::getNullValue(builder.typeOf<void *>());
}

Constant *entryRecord(TableBuilder &builder, const EntryInterface &entry,
                      int64_t index) {
  const Signature &signature = entry.signature;
  auto bind = [&](llvm::Function *callee) -> Constant * {
    return entry.isOnStream ? null(builder) : bindEntry(builder, callee, index);
  };
  return builder.record(
      Field{&TenonEntry::name, builder.string(signature.name)},
      Field{&TenonEntry::inputs, valueArray(builder, signature.inputs)},
      Field{&TenonEntry::outputs, valueArray(builder, signature.outputs)},
      Field{&TenonEntry::input_count, std::ssize(signature.inputs)},
      Field{&TenonEntry::output_count, std::ssize(signature.outputs)},
      Field{&TenonEntry::call,
            bind(TENON_RUNTIME_FUNCTION(builder, tenon_call))},
      Field{&TenonEntry::output_shapes,
            bind(TENON_RUNTIME_FUNCTION(builder, tenon_output_shapes))});
}

Constant *entryArray(TableBuilder &builder,
                     const std::vector<EntryInterface> &entries) {
  return builder.array(llvm::seq(entries.size()), [&](size_t index) {
    return entryRecord(builder, entries[index], index);
  });
}

Constant *stateRecord(TableBuilder &builder, const StateSignature &state) {
  return builder.record(
      Field{&TenonState::name, builder.string(state.name)},
      Field{&TenonState::shape, shapeRecord(builder, state.shape)},
      Field{&TenonState::input, state.input},
      Field{&TenonState::output, state.output},
      Field{&TenonState::axis, state.axis});
}

Constant *detailRecord(TableBuilder &builder, const StateSignature &state) {
  using runtime::FirstSize, runtime::StateDetail;
  Constant *firstSizes = builder.array(state.firstSizes, [&](FirstSize size) {
    return builder.record(Field{&FirstSize::array, size.array},
                          Field{&FirstSize::number, size.number});
  });
  return builder.record(
      Field{&StateDetail::inputArray, state.inputArray},
      Field{&StateDetail::outputArray, state.outputArray},
      Field{&StateDetail::firstSizes, firstSizes},
      Field{&StateDetail::initial, state.initial.empty()
                                       ? null(builder)
                                       : builder.string(state.initial)});
}

Constant *libraryRecord(TableBuilder &builder, const Interface &interface,
                        const std::vector<std::string> &kernelNames,
                        const std::string &description) {
  Constant *states = builder.array(interface.states, [&](const auto &state) {
    return stateRecord(builder, state);
  });
  // Without these the linker leaves out the streams' code.
  auto ifStates = [&](Constant *value) {
    return interface.states.empty() ? null(builder) : value;
  };
#define TENON_STREAM_SERVICE(name)                                             \
  Field{&TenonLibrary::stream_##name,                                          \
        ifStates(TENON_RUNTIME_FUNCTION(builder, tenon_stream_##name))}
#define TENON_SERVICE(name)                                                    \
  Field { &TenonLibrary::name, TENON_RUNTIME_FUNCTION(builder, tenon_##name) }
  return builder.record(
      Field{&TenonLibrary::version, TENON_ABI_VERSION},
      Field{&TenonLibrary::entry_count, std::ssize(interface.entries)},
      Field{&TenonLibrary::entries, entryArray(builder, interface.entries)},
      Field{&TenonLibrary::name, builder.string(interface.name)},
      Field{&TenonLibrary::description, builder.string(description)},
      Field{&TenonLibrary::kernel_names, stringArray(builder, kernelNames)},
      Field{&TenonLibrary::kernel_count, std::ssize(kernelNames)},
      TENON_SERVICE(create), TENON_SERVICE(destroy),
      TENON_SERVICE(set_num_threads), TENON_SERVICE(set_profile),
      TENON_SERVICE(last_error), TENON_SERVICE(set_seed),
      TENON_SERVICE(set_interrupt),
      Field{&TenonLibrary::state_count, std::ssize(interface.states)},
      Field{&TenonLibrary::states, ifStates(states)},
      Field{&TenonLibrary::stream_entries,
            ifStates(entryArray(builder, interface.streamEntries))},
      TENON_STREAM_SERVICE(create), TENON_STREAM_SERVICE(copy),
      TENON_STREAM_SERVICE(destroy), TENON_STREAM_SERVICE(call),
      TENON_STREAM_SERVICE(output_shapes), TENON_STREAM_SERVICE(reset),
      TENON_STREAM_SERVICE(reserve), TENON_STREAM_SERVICE(truncate),
      TENON_STREAM_SERVICE(length), TENON_STREAM_SERVICE(get),
      TENON_STREAM_SERVICE(set),
      Field{&TenonLibrary::release,
            TENON_RUNTIME_FUNCTION(builder, tenon_free)});
#undef TENON_SERVICE
#undef TENON_STREAM_SERVICE
}

Constant *variantRecord(TableBuilder &builder, const Target &target,
                        size_t index, size_t entryCount) {
  using runtime::EntryFunctions, runtime::Variant;
  auto declare = [&](const std::string &name) {
    return builder.declare<void(runtime::Context *)>(name +
                                                     variantSuffix(index));
  };
  Constant *functions = builder.array(llvm::seq(entryCount), [&](size_t entry) {
    return builder.record(
        Field{&EntryFunctions::run, declare(bodyName(entry))},
        Field{&EntryFunctions::shapes, declare(shapesName(entry))});
  });
  return builder.record(Field{&Variant::cpu, builder.string(target.cpu)},
                        Field{&Variant::features, int64_t(target.features)},
                        Field{&Variant::functions, functions});
}

Constant *staticArena(TableBuilder &builder, int64_t bytes) {
  auto *type = llvm::ArrayType::get(builder.typeOf<char>(), bytes);
  auto *arena = new llvm::GlobalVariable(
      builder.module, type, false, llvm::GlobalValue::InternalLinkage,
      Constant::getNullValue(type), "tenon_arena");
  arena->setAlignment(llvm::Align(16));
  return arena;
}

bool takesSparse(const EntryInterface &entry) {
  return llvm::any_of(entry.signature.inputs, [](const ValueSignature &input) {
    return input.kind == TENON_SPARSE;
  });
}

Constant *programRecord(TableBuilder &builder,
                        const std::vector<Target> &targets,
                        const Weights &weights, int64_t arenaBytes,
                        std::optional<int64_t> copyShader,
                        const Interface &interface) {
  using runtime::Program;
  Constant *states = builder.array(interface.states, [&](const auto &state) {
    return detailRecord(builder, state);
  });
  Constant *variants =
      builder.array(llvm::seq(targets.size()), [&](size_t index) {
        return variantRecord(builder, targets[index], index,
                             interface.entries.size());
      });
  auto declare = [&](const char *name) -> Constant * {
    llvm::GlobalVariable *global =
        builder.module.getOrInsertGlobal(name, builder.typeOf<char>());
    global->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return global;
  };
  return builder.record(
      Field{&Program::variants, variants},
      Field{&Program::variantCount, std::ssize(targets)},
      Field{&Program::weights, declare("tenon_weights")},
      Field{&Program::weightsFile, weights.isExternal()
                                       ? declare("tenon_weights_file")
                                       : null(builder)},
      Field{&Program::externalBytes, weights.externalBytes()},
      Field{&Program::weightsStamp,
            int64_t(weights.isExternal() ? weights.stamp() : 0)},
      Field{&Program::states, states},
      Field{&Program::tidyInputs,
            llvm::any_of(interface.entries, takesSparse)
                ? TENON_RUNTIME_FUNCTION(builder, tenon_tidy_inputs)
                : null(builder)},
      Field{&Program::arena,
            arenaBytes ? staticArena(builder, arenaBytes) : null(builder)},
      Field{&Program::arenaBytes, arenaBytes},
      Field{&Program::device,
            copyShader ? declare("tenon_vulkan") : null(builder)},
      Field{&Program::weightBytes, weights.bytes()},
      Field{&Program::copyShader, copyShader.value_or(0)});
}

} // namespace

std::string variantSuffix(size_t index) { return concatenate(".cpu", index); }

void defineTable(llvm::Module &module, const Interface &interface,
                 const std::vector<Target> &targets, const Weights &weights,
                 int64_t arenaBytes, std::optional<int64_t> copyShader,
                 const std::vector<std::string> &kernelNames,
                 const std::string &description) {
  TableBuilder builder(module);
  auto define = [&](const char *name, Constant *value) {
    return new llvm::GlobalVariable(module, value->getType(), true,
                                    llvm::GlobalValue::ExternalLinkage, value,
                                    name);
  };
  llvm::GlobalAlias *table = llvm::GlobalAlias::create(
      "tenon_table",
      define(TENON_LIBRARY_SYMBOL,
             libraryRecord(builder, interface, kernelNames, description)));
  table->setVisibility(llvm::GlobalValue::HiddenVisibility);
  define("tenon_program", programRecord(builder, targets, weights, arenaBytes,
                                        copyShader, interface))
      ->setVisibility(llvm::GlobalValue::HiddenVisibility);
  defineExportedFunctions(builder, interface, table, *targets.front().platform);
}

} // namespace tenon
