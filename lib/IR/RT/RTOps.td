include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def RT_Dialect : Dialect {
  let name = "rt";
  let cppNamespace = "::tenon::rt";
  let summary = "What generated code asks of the runtime";
}

class RT_Op<string mnemonic, list<Trait> traits = []>
    : Op<RT_Dialect, mnemonic, traits>;

def RT_CheckOp : RT_Op<"check"> {
  let summary = "Ends the call with a status and a message unless a condition holds";
  let description = [{ `{0}`, `{1}`, ... in the message print `values`. }];
  let arguments = (ins I1:$condition, StrAttr:$message,
                       Variadic<AnySignlessIntegerOrIndex>:$values,
                       DefaultValuedAttr<I32Attr, "1">:$status);
  let assemblyFormat =
      "$condition `,` $message (`(` $values^ `:` type($values) `)`)? attr-dict";
  let hasCanonicalizeMethod = 1;
}

def RT_AllocateOp : RT_Op<"allocate"> {
  let summary = "Uninitialised memory, aligned to 64 bytes, that the call owns";
  let description = [{
    With `output` the memory is for that result of the entry point, and is the
    caller's own buffer where one was given.
  }];
  let arguments = (ins Variadic<Index>:$sizes, OptionalAttr<I32Attr>:$output);
  let results = (outs Res<AnyMemRef, "", [MemAlloc]>:$buffer);
  let builders = [OpBuilder<(ins "::mlir::MemRefType":$type,
                                 "::mlir::ValueRange":$sizes), [{
    build($_builder, $_state, type, sizes, ::mlir::IntegerAttr());
  }]>];
  let assemblyFormat = "`(` $sizes `)` attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def RT_ReleaseOp : RT_Op<"release"> {
  let summary = "Gives allocated memory back before the call ends";
  let arguments = (ins AnyMemRef:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def RT_ConstantOp : RT_Op<"constant", [Pure]> {
  let summary = "Read-only elements in the library's weights";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs AnyStaticShapeMemRef:$buffer);
  let assemblyFormat = "$value attr-dict `as` type($buffer)";
}

def RT_ViewOp : RT_Op<"view", [Pure]> {
  let summary = "The memory of a buffer, from a byte offset on, in another shape";
  let arguments = (ins AnyMemRef:$source, Index:$offset, Variadic<Index>:$sizes);
  let results = (outs AnyMemRef:$buffer);
  let assemblyFormat = [{
    $source `[` $offset `]` `(` $sizes `)` attr-dict `:` type($source) `to` type($buffer)
  }];
}

def RT_WorkersOp : RT_Op<"workers", [Pure]> {
  let summary = "The number of threads, which is the same throughout a call";
  let results = (outs Index:$count);
  let assemblyFormat = "attr-dict";
}

def RT_YieldOp : RT_Op<"yield", [Pure, Terminator,
                                 ParentOneOf<["ParallelOp", "ComputeOp"]>]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ /* no values */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def RT_ParallelOp : RT_Op<"parallel", [RecursiveMemoryEffects, SingleBlock,
                                       AutomaticAllocationScope]> {
  let summary = "Runs its body on the thread pool";
  let description = [{
    The body, of `(begin, end, worker)`, runs over disjoint ranges that cover
    `[0, count)`. Ranges start at multiples of `grain`, so a count of one grain
    or less stays on the calling thread. `worker` is below `rt.workers`, and no
    two bodies run at once with the same one. Which worker gets which range
    varies from run to run. `label` and `flops` are for profiles. Inside
    another, it is a plain call of the body with the whole range and worker 0.
  }];
  let arguments = (ins Index:$count, Index:$grain, Optional<Index>:$flops,
                       StrAttr:$label);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  // Makes the body, with its terminator.
  let builders = [OpBuilder<(ins "::mlir::Value":$count, "::mlir::Value":$grain,
                                 "::llvm::StringRef":$label,
                                 CArg<"::mlir::Value", "{}">:$flops)>];
  let assemblyFormat =
      "$label $count `grain` $grain (`flops` $flops^)? $region attr-dict";
  let hasVerifier = 1;
}

def RT_LaunchOp : RT_Op<"launch"> {
  let summary = "`rt.parallel`, its body outlined as `kernel(begin, end, worker, arguments...)`";
  let arguments = (ins FlatSymbolRefAttr:$kernel, StrAttr:$label, Index:$count,
                       Index:$grain, Index:$flops, Variadic<AnyType>:$arguments);
  let assemblyFormat = [{
    $label $kernel `(` ($arguments^ `:` type($arguments))? `)` $count `grain` $grain
    `flops` $flops attr-dict
  }];
}

def RT_DispatchOp : RT_Op<"dispatch"> {
  let summary = "Queues a kernel on the GPU";
  let description = [{
    `shader` is a constant in the form of runtime/Shaders.h. It gets each of
    `arguments`: an i64, or a buffer, which is followed by its size in bytes.
    With no `groups` nothing runs. `label` and `flops` are for profiles.
  }];
  let arguments = (ins StrAttr:$label, AnyStaticShapeMemRef:$shader,
                       Index:$groups, Index:$flops, Variadic<AnyType>:$arguments);
  let assemblyFormat = [{
    $label $shader `:` type($shader) `(` ($arguments^ `:` type($arguments))? `)`
    `groups` $groups `flops` $flops attr-dict
  }];
}

def RT_CallOp : RT_Op<"call"> {
  let summary = "Calls a function of the runtime";
  let description = [{
    The function takes the call's context, then the operands: a buffer as the
    address of its first element, an index as `int64_t`. It may fail the call.
  }];
  let arguments = (ins StrAttr:$callee, Variadic<AnyType>:$arguments);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat =
      "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $results)";
}

def RT_ComputeOp : RT_Op<"compute", [AttrSizedOperandSegments, SingleBlock]> {
  let summary = "Code on buffers inside a program on tensors";
  let description = [{
    The body takes a contiguous buffer for each of `inputs`, which it only
    reads, then one for each of `inits`, which it may change. The results are
    the changed `inits`, then the yielded values. A yielded buffer becomes a
    tensor: it comes from its own `rt.allocate`, whole or as an `rt.view` at
    offset 0, and is not released. The body may use scalars from outside.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs,
                       Variadic<AnyRankedTensor>:$inits);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  // Makes the body's block, without a terminator.
  let builders = [OpBuilder<(ins "::mlir::ValueRange":$inputs,
                                 "::mlir::ValueRange":$inits,
                                 CArg<"::mlir::TypeRange", "{}">:$yielded)>];
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $inits^ `:` type($inits) `)`)?
    (`->` type($results)^)? $region attr-dict
  }];
  let hasVerifier = 1;
}
