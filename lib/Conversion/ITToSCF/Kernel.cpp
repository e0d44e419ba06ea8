// Runs a tree's loops on the thread pool. The first loop is cut into chunks.
// They write apart from each other where that loop is the result's own. Where
// it is summed over, each has a copy of a dense result, or of the row that
// collects a sparse one.

#include "Conversion/ITToSCF/Expanded.h"
#include "Conversion/ITToSCF/Partition.h"
#include "IR/Blocks.h"
#include "IR/Diagnostics.h"
#include "IR/RT/RTOps.h"
#include "IR/State.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tenon::it {
namespace {

/// Enough for the threads to even out chunks that take unequal times.
constexpr int64_t kChunksPerWorker = 16;
/// A loop of vectors is cut no finer, since each chunk repeats the loops
/// inside.
constexpr int64_t kNarrowestChunk = 16;
/// A result this small is copied for every chunk, a larger one for each worker.
constexpr int64_t kSmallResult = 1024;

class Kernel {
public:
  Kernel(const TreeAnalysis &analysis, Walker::Operands operands,
         int64_t vectorBytes)
      : analysis(analysis), tree(analysis.tree), root(*tree.getBody()),
        target(targetOf(analysis.result)), operands(std::move(operands)),
        vectorBytes(vectorBytes), split(root.begin()),
        workers(create<rt::WorkersOp>(builder().getIndexType()).getResult()) {}

  /// A dense result starts from the buffer `old`, if that is given.
  SmallVector<Value> emit(Value old) {
    findSharedLoop();
    chunks = work = indexConstant(1);
    if (shared) {
      work = partitionOf(shared).work();
      Scalar most = Scalar(sizeOf(shared)) /
                    (analysis.isVectorisable(shared) ? kNarrowestChunk : 1);
      chunks = clamp(min(work / leastWork(), most), 1,
                     select(workers > 1, workers * kChunksPerWorker, 1));
    }
    Scalar parts = indexConstant(1);
    if (summed)
      parts = clamp(partitionOf(summed).work() / leastWork(), 1, workers);
    workers = shared ? select(chunks > 1, workers, 1) : parts;
    allocateRows();
    if (!collected.empty())
      collectRootRows(parts);
    SmallVector<Value> arrays =
        ta::isSparse(tree.getType()) ? emitSparse() : emitDense(old);
    for (auto &[op, row] : rows)
      row.release();
    if (!rows.empty())
      isReady.release();
    return arrays;
  }

private:
  Partition partitionOf(Value label) const {
    return {analysis, operands, loopsOf(label)};
  }

  /// What precedes the last nest writes rows. Each worker fills those that are
  /// copies for itself, while sums are collected once, beforehand.
  void findSharedLoop() {
    auto nest = dyn_cast<IndicesOp>(root.back());
    if (!nest || !nest->isAncestor(analysis.result) ||
        !llvm::all_of(root.getOps<WorkspaceOp>(),
                      [](WorkspaceOp row) { return bool(row.getSize()); }))
      return;
    split = std::prev(root.end());
    for (WorkspaceOp row : root.getOps<WorkspaceOp>())
      if (writerOf(row).getReduction() || !analysis.isLookup(row))
        collected.push_back(row);
    if (collected.size() == 1 && writerOf(collected[0]).getReduction())
      summed = labelsAround(writerOf(collected[0]))[0];
    if (!collected.empty())
      return;
    Value label = nest.getBody()->getArgument(0);
    std::optional<Reduction> reduction =
        ComputeOp(analysis.result).getReduction();
    if (ta::isSparse(tree.getType())
            ? target.byLevel()[0].index == label
            : target.uses(label) ||
                  (reduction &&
                   (reduction != Reduction::Any || !isComplex(target.tensor))))
      shared = label;
  }

  bool isPrepared(Operation *row) const {
    Operation *top = root.findAncestorOpInBlock(*row);
    return split != root.begin() && top != &root.back();
  }

  void allocateRows() {
    unsigned width = ta::indexWidthOf(tree.getType());
    Scalar entries = indexConstant(0);
    for (const Access &access : analysis.accesses)
      if (ta::isSparse(access.tensor)) {
        width = std::max(width, ta::indexWidthOf(access.tensor.getType()));
        entries = entries + operands.tensors.at(access.tensor)->values.length();
      }
    for (WorkspaceOp op : collect<WorkspaceOp>(tree))
      if (op.getSize())
        rows.emplace_back(
            op,
            RowWorkspace(op, analysis.takesListedOnly(op) ? entries : Scalar(),
                         workers, builder().getIntegerType(width ? width : 64),
                         llvm::is_contained(collected, op)
                             ? partitionOf(labelsAround(writerOf(op))[0]).work()
                             : Scalar()));
    if (rows.empty())
      return;
    isReady = Buffer::allocate(builder().getI8Type(), workers);
    isReady.fill(0);
  }

  Walker::Operands operandsOf(Scalar worker) {
    Walker::Operands own = operands;
    for (auto &[op, row] : rows)
      own.rows[op] = std::make_shared<RowWorkspace>(row.forWorker(worker));
    return own;
  }

  /// Emits the loops twice, so that the usual ones never ask a row's kind.
  void forEachKindOfRow(Walker::Operands &own, function_ref<void()> emit) {
    Scalar isUnusual = ta::flag(false);
    for (auto &[op, row] : rows)
      isUnusual = isUnusual || row.isUnusual();
    auto setKnownUsual = [&](bool known) {
      for (auto &[op, row] : rows)
        own.rows[op]->setKnownUsual(known);
    };
    ifThen(isUnusual, emit, [&] {
      setKnownUsual(true);
      emit();
      setKnownUsual(false);
    });
  }

  /// Runs what precedes the last nest, and of `summed` only `chunk`.
  void prepareRows(Walker::Operands own, std::optional<Range> chunk) {
    own.assembler = nullptr;
    for (auto &[op, row] : rows)
      if (isPrepared(op))
        own.rows[op]->initialise();
    forEachKindOfRow(own, [&] {
      Walker walker(analysis, own, vectorBytes);
      for (auto op = root.begin(); op != split; ++op)
        if (!summed || &*op != loopsOf(summed))
          walker.emitRoot({op, std::next(op)});
        else
          own.rows[collected[0]]->fillAtOnce(
              [&] { walker.emitRoot({op, std::next(op)}, chunk); });
    });
    for (WorkspaceOp op : root.getOps<WorkspaceOp>())
      if (isPrepared(op))
        own.rows[op]->suspend();
  }

  /// Each part sums into rows of its own, and the first then takes the others'.
  void collectRootRows(Scalar parts) {
    if (summed)
      operands.unsorted = collected[0];
    parallel(parts, 1, describe(tree.getLoc()) + " (summing)",
             [&](Scalar begin, Scalar end, Scalar) {
               forLoop(begin, end, 1, [&](Scalar part) {
                 prepareRows(operandsOf(part),
                             summed ? std::optional(partitionOf(summed).chunk(
                                          part, parts))
                                    : std::nullopt);
               });
             });
    if (!summed)
      return;
    parallel(1, 1, describe(tree.getLoc()) + " (adding parts)",
             [&](Scalar, Scalar, Scalar) {
               RowWorkspace first =
                   *operandsOf(indexConstant(0)).rows[collected[0]];
               first.resume();
               forLoop(1, parts, 1, [&](Scalar part) {
                 RowWorkspace other = *operandsOf(part).rows[collected[0]];
                 other.resume();
                 first.addAll(other);
               });
               if (analysis.needsSorting(collected[0], true))
                 first.sort(vectorBytes);
               first.suspend();
             });
  }

  RowWorkspace::Keeps neededToCount(WorkspaceOp row) const {
    using enum RowWorkspace::Keeps;
    if (analysis.valuesDecideEntries(row) || isPrepared(row))
      return Values;
    return analysis.onlyLengthCounts(row) ? Count : Coordinates;
  }

  /// `around` takes a chunk's number and operands, and a function that emits
  /// its loops and says whether they cover a dense result.
  void
  emitRun(bool keepsValues,
          function_ref<void(Scalar, Walker::Operands &, function_ref<bool()>)>
              around) {
    std::string name =
        describe(tree.getLoc()) + (keepsValues ? "" : " (counting)");
    parallel(chunks, 1, name, [&](Scalar begin, Scalar end, Scalar worker) {
      worker = select(chunks > 1, worker, 0);
      Walker::Operands own = operandsOf(worker);
      for (auto &[op, row] : rows)
        own.rows[op]->setKeeps(keepsValues ? RowWorkspace::Keeps::Values
                                           : neededToCount(op));
      if (!rows.empty())
        ifThen(isReady.load(worker) == 0, [&] {
          isReady.store(worker, 1);
          for (auto &[op, row] : rows)
            if (!isPrepared(op))
              own.rows[op]->initialise();
          if (collected.empty())
            prepareRows(own, {});
        });
      for (auto &[op, row] : rows)
        own.rows[op]->resume();
      forLoop(begin, end, 1, [&](Scalar chunk) {
        around(chunk, own, [&] {
          std::optional<Range> range;
          if (shared)
            range = partitionOf(shared).chunk(chunk, chunks);
          Walker walker(analysis, own, vectorBytes);
          forEachKindOfRow(
              own, [&] { walker.emitRoot({split, root.end()}, range); });
          for (auto &[op, row] : rows)
            if (!isPrepared(op) && op->getParentOp() == tree)
              own.rows[op]->clear();
          return walker.coversResult();
        });
      });
    });
  }

  SmallVector<Value> emitSparse() {
    Assembler assembler(target, tree.getSizes(), chunks);
    operands.assembler = &assembler;
    auto around = [&](Scalar chunk, Walker::Operands &,
                      function_ref<bool()> loops) {
      assembler.beginChunk(chunk);
      loops();
      assembler.endChunk(chunk);
    };
    emitRun(false, around);
    SmallVector<Subscript, 4> subscripts = target.byLevel();
    assembler.allocate(
        target.isPermutation() && !ComputeOp(analysis.result).getReduction() &&
        llvm::all_of(
            llvm::drop_begin(subscripts, target.format().sparseDepth()),
            [&](const Subscript &s) { return analysis.isUniform(s.index); }));
    emitRun(true, around);
    return assembler.finish();
  }

  SmallVector<Value> emitDense(Value old) {
    RankedTensorType type = tree.getType();
    SmallVector<Value> sizes(tree.getSizes());
    Value result =
        old ? old
            : create<rt::AllocateOp>(
                  mlir::cast<MemRefType>(rt::bufferType(ta::partsTypeOf(type))),
                  dynamicSizesOf(type, sizes));
    operands.keepsOld = bool(old);
    Buffer values = Buffer::flatten(result, type.getElementType());
    Scalar background = Numbers(type).identity(tree.getBackground());
    auto writeTo = [&](Walker::Operands &own, Buffer buffer) {
      own.tensors[target.tensor] = std::make_shared<StoredTensor>(
          target.format(), sizes, buffer.value(), type.getElementType());
    };

    if (!shared || target.uses(shared)) {
      bool covers = false;
      writeTo(operands, values);
      Operation *before = &*std::prev(builder().getInsertionPoint());
      emitRun(true, [&](Scalar, Walker::Operands &,
                        function_ref<bool()> loops) { covers = loops(); });
      OpBuilder::InsertionGuard guard(builder());
      builder().setInsertionPointAfter(before);
      if (!covers && !old)
        values.fillInParallel(background);
      return {result};
    }

    // Filling a copy and adding it take about a step for four elements each.
    Scalar length = values.length();
    chunks =
        clamp(work / (length / 2 + 1), 1,
              select(length <= kSmallResult, chunks, min(chunks, workers)));
    Scalar stride = (length + 31) & -16;
    Buffer copies =
        Buffer::allocate(type.getElementType(), (chunks - 1) * stride);
    emitRun(true, [&](Scalar chunk, Walker::Operands &own,
                      function_ref<bool()> loops) {
      Buffer copy(create<arith::SelectOp>(
                      (chunk == 0).value(), values.slice(0, length).value(),
                      copies.slice((chunk - 1) * stride, length).value())
                      .getResult(),
                  type.getElementType());
      ifThen(chunk > 0 || ta::flag(!old), [&] { copy.fill(background); });
      writeTo(own, copy);
      loops();
    });
    addCopies(values, copies, stride);
    copies.release();
    return {result};
  }

  void addCopies(Buffer values, Buffer copies, Scalar stride) {
    Reduction reduction = *ComputeOp(analysis.result).getReduction();
    // A copy that met no term holds 0, so `any` takes whatever else there is.
    auto combine = [&](Scalar first, Scalar other) {
      return reduction == Reduction::Any
                 ? select(other != 0, other, first)
                 : Numbers(target.tensor).reduce(reduction, first, other);
    };
    parallel(select(chunks > 1, values.length(), 0), leastWork(),
             describe(tree.getLoc()) + " (adding parts)",
             [&](Scalar begin, Scalar end, Scalar) {
               forLoop(0, chunks - 1, 1, [&](Scalar copy) {
                 forLoop(begin, end, 1, [&](Scalar at) {
                   values.store(at, combine(values.load(at),
                                            copies.load(copy * stride + at)));
                 });
               });
             });
  }

  const TreeAnalysis &analysis;
  TreeOp tree;
  Block &root;
  Access target;
  Walker::Operands operands;
  int64_t vectorBytes;
  /// Where the root's operations that each run repeats begin.
  Block::iterator split;
  /// The rows before it that are collected once.
  SmallVector<WorkspaceOp> collected;
  /// The label that is cut into chunks: of the last nest, or else of the one
  /// that sums into a collected row. Null where one thread does it all.
  Value shared, summed;
  Scalar workers, work, chunks;
  std::vector<std::pair<WorkspaceOp, RowWorkspace>> rows;
  /// For each worker, whether it has prepared its rows.
  Buffer isReady;
};

/// Turns the lookups that the bodies have left into loads.
void loadLookups(Operation *kernel, const Walker::Operands &operands) {
  for (ta::LookupOp lookup : collect<ta::LookupOp>(kernel)) {
    BuilderScope scope(lookup);
    const StoredTensor &tensor = *operands.tensors.at(lookup.getTensor());
    Scalar position = indexConstant(0);
    for (auto [level, at] : llvm::zip(tensor.levels, lookup.getCoordinates()))
      position = level->locate(position, at);
    lookup.replaceAllUsesWith(tensor.values.load(position).value());
    lookup.erase();
  }
}

/// Whether the tree reads each element of `old` only to replace it, so that it
/// can read the buffer that it writes.
bool readsInPlace(const TreeAnalysis &analysis, Value old) {
  ComputeOp result = analysis.result;
  return llvm::all_of(old.getUsers(), [&](Operation *user) {
    return !analysis.tree->isAncestor(user) ||
           (user == result && !result.getReduction() &&
            llvm::all_of(inputsOf(result), [&](const Access &input) {
              return input.tensor != old ||
                     input.subscripts == targetOf(result).subscripts;
            }));
  });
}

/// Whether the update is the last thing done to an argument, and gives the
/// function's only result. A caller may then pass one buffer for both.
bool updatesArgument(UpdateOp update) {
  auto function = dyn_cast<func::FuncOp>(update->getParentOp());
  return function && isa<BlockArgument>(update.getOld()) &&
         llvm::equal(function.front().getTerminator()->getOperands(),
                     update->getResults()) &&
         update->getNextNode() == function.front().getTerminator();
}

} // namespace

Expanded lowerTree(TreeOp tree, function_ref<Expanded(Value)> expand,
                   int64_t vectorBytes) {
  TreeAnalysis analysis(tree);
  UpdateOp update = updateOf(tree);
  Value old = update ? update.getOld() : Value();
  bool isInPlace = old && readsInPlace(analysis, old);
  bool mayBeCallers = isInPlace && vectorBytes && updatesArgument(update);
  SetVector<Value> read;
  for (const Access &access : analysis.accesses)
    read.insert(access.tensor);
  tree.walk([&](ta::LookupOp lookup) { read.insert(lookup.getTensor()); });
  llvm::MapVector<Value, Expanded> inputs;
  SmallVector<Value> arrays, changed;
  for (Value tensor : read)
    if (!tree->isAncestor(tensor.getParentBlock()->getParentOp()) &&
        !(isInPlace && tensor == old))
      arrays.append((inputs[tensor] = expand(tensor)).arrays);
  if (old)
    (mayBeCallers ? arrays : changed).append(expand(old).arrays);

  auto compute = create<rt::ComputeOp>(
      arrays, changed,
      changed.empty() ? arrayTypesOf(tree.getType()) : SmallVector<Type>());
  InBlock inside(compute.getBody());
  SmallVector<Value> buffers(compute.getBody()->getArguments());
  if (mayBeCallers) {
    compute->setAttr(attribute::kBorrowed, builder().getUnitAttr());
    buffers.back() =
        bufferToUpdate(buffers.back(), tree.getType(), tree.getSizes());
  }
  if (isInPlace)
    inputs[old] = {tree.getType(), tree.getSizes(), {Value()}};
  ArrayRef<Value> rest = buffers;
  Walker::Operands operands;
  for (auto &[tensor, input] : inputs) {
    operands.tensors[tensor] = std::make_shared<StoredTensor>(
        ta::formatOf(input.type), input.sizes,
        rest.take_front(input.arrays.size()), input.type.getElementType());
    rest = rest.drop_front(input.arrays.size());
  }
  llvm::MapVector<Value, Buffer> tables;
  for (const Access &access : analysis.accesses)
    if (vectorBytes && analysis.isPicked(access) &&
        !tables.contains(access.tensor))
      tables[access.tensor] =
          operands.tensors[access.tensor]->tabulateFirstLevel(
              inputs[access.tensor].sizes[access.format().levels[0].dimension]);
  SmallVector<Value> results = Kernel(analysis, operands, vectorBytes)
                                   .emit(old ? buffers.back() : Value());
  for (auto &[tensor, table] : tables)
    table.release();
  create<rt::YieldOp>(changed.empty() ? ValueRange(results) : ValueRange());
  loadLookups(compute, operands);
  eraseDeadOperations(compute);
  return {tree.getType(), tree.getSizes(), compute.getResults()};
}

} // namespace tenon::it
