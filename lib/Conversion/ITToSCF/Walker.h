// Walks a tree depth first and emits its loops. Walker.cpp has the blocks and
// the statements, Loops.cpp, Merges.cpp, ListVectors.cpp and AlikeRows.cpp the
// ways to step through a label, and Prefetching.cpp what they fetch ahead.

#ifndef TENON_CONVERSION_ITTOSCF_WALKER_H
#define TENON_CONVERSION_ITTOSCF_WALKER_H

#include "Conversion/ITToSCF/Analysis.h"
#include "Conversion/ITToSCF/Assembler.h"
#include "Conversion/ITToSCF/Numbers.h"
#include "Conversion/ITToSCF/RowWorkspace.h"

namespace tenon::it {

/// A workspace, or a result, of rank 0.
struct Accumulator {
  Variable value, present;
  /// Whether its lanes hold parts of one sum, rather than a sum each.
  bool isPartial = false;
};

/// What is known at one place in the generated code.
struct Scope {
  llvm::SmallDenseMap<mlir::Value, Scalar, 8> labels;
  /// By the number of the access.
  llvm::SmallVector<Cursor> cursors;
  llvm::SmallDenseMap<mlir::Value, Accumulator> accumulators;
  /// In a sparse result. For a dense one only `isExhaustive` is used.
  Assembler::Place place;
  /// The label that stands for several coordinates, if one does.
  mlir::Value vectorLabel;
  Lanes lanes;
  /// By the number of the access: its elements at a list's coordinates.
  llvm::SmallDenseMap<int, Element> gathered;
};

/// Emits one run of a tree's loops inside a kernel.
class Walker {
public:
  struct Operands {
    /// All but the workspaces and a sparse result.
    llvm::DenseMap<mlir::Value, std::shared_ptr<StoredTensor>> tensors;
    llvm::DenseMap<mlir::Value, std::shared_ptr<RowWorkspace>> rows;
    /// Null for a dense result.
    Assembler *assembler = nullptr;
    /// Whether a dense result keeps its old elements where there is no entry.
    bool keepsOld = false;
    /// A row that is sorted only once other parts have been added to it.
    mlir::Value unsorted;
    /// Where given, takes a dense result's elements in place of its buffer.
    std::function<void(llvm::ArrayRef<Scalar> coordinates, Scalar, Lanes)>
        epilogue;
  };

  /// With `vectorBytes` 0 the loops are plain.
  Walker(const TreeAnalysis &analysis, Operands operands, int64_t vectorBytes);

  /// Emits the root's operations in `range`. A nest among them visits only
  /// `chunk` of its first label, where that is given.
  void emitRoot(llvm::iterator_range<mlir::Block::iterator> range,
                std::optional<Range> chunk = {});
  /// Whether the code writes every element of a dense result.
  bool coversResult() const { return covers.value_or(false); }

private:
  /// One of the loops of a nest.
  struct Loop {
    IndicesOp nest;
    unsigned number;
    mlir::Value label;
    Range range;
    Presence presence;
    llvm::SmallVector<int> accesses;

    bool isInnermost() const {
      IndicesOp own = nest;
      return number + 1 == own.getSizes().size() &&
             own.getOps<IndicesOp>().empty();
    }
  };
  /// A list of coordinates that a loop steps through.
  struct Driver {
    int access;
    const Level *level;
    Subscript subscript;
    Range steps;

    bool isSimple() const { return subscript.step == 1 && !level->repeats(); }
    Scalar labelAt(Scalar step) const;
    /// The first step from `step` on that the subscript's range has.
    Scalar skipGaps(Scalar step) const;
    /// The first step at `label` or beyond if that is far off, else `step`.
    Scalar leapTo(Scalar step, Scalar label) const;
  };

  void emitBlock(llvm::iterator_range<mlir::Block::iterator> range, Scope scope,
                 std::optional<Range> chunk = {});
  void sortRowsWrittenBy(mlir::Operation *op);
  void emitStatement(ComputeOp statement, Scope scope);
  Element compute(ComputeOp statement, const Scope &scope) const;
  Element read(const Access &access, const Scope &scope) const;
  void accumulate(mlir::Value target, std::optional<Reduction> reduction,
                  Scalar value, const Scope &scope) const;
  void write(ComputeOp statement, Scalar value, const Scope &scope);

  Scalar coordinateOf(const Subscript &subscript, const Scope &scope) const;
  void writeRow(const Access &target, Scalar value, const Scope &scope);
  /// Takes the accesses down the levels whose coordinates are known.
  void resolve(llvm::ArrayRef<int> accesses, Scope &scope) const;
  Scalar isPresent(int access, const Scope &scope) const;
  Scalar evaluate(const Presence &presence,
                  llvm::function_ref<Scalar(int)> operand) const;
  /// Runs `body` where `presence` holds, with what that implies.
  void guard(const Presence &presence, Scope scope,
             llvm::function_ref<void(Scope)> body);
  /// Runs `body` at the result's place for the coordinates that are known.
  void enterResult(mlir::Operation *op, Scope scope,
                   llvm::function_ref<void(Scope)> body);
  bool isCounting() const {
    return operands.assembler && operands.assembler->isCounting();
  }

  void emitLoop(IndicesOp nest, unsigned number, const Scope &scope,
                std::optional<Range> chunk = {});
  void emitIteration(const Loop &loop, Scalar coordinate, Scope scope);
  const Level *listingLevel(int access, const Loop &loop,
                            const Scope &scope) const;
  void emitDense(const Loop &loop, const Scope &scope);
  mlir::Value rotationFor(const Loop &loop, int64_t lanes) const;
  void emitVectors(const Loop &loop, Scope scope);
  void emitList(const Loop &loop, const Driver &driver, const Scope &scope);
  void emitBlocks(const Loop &loop, const Driver &driver, const Scope &scope);
  void emitListOrSearch(const Loop &loop, const Driver &driver,
                        const Scope &scope);
  void emitStep(const Loop &loop, const Driver &driver, Scalar step,
                Scope scope);
  void prefetchRows(const Loop &loop, const Subscript &subscript,
                    llvm::function_ref<Scalar()> rowAhead,
                    const Scope &scope) const;
  void prefetchPickedLists(const Loop &loop, const Driver &driver, Scalar step,
                           const Scope &scope) const;
  void prefetchList(const Driver &driver, const Scope &scope) const;
  void emitTwoLists(const Loop &loop, llvm::MutableArrayRef<Driver> drivers,
                    const Scope &scope);
  void emitMerge(const Loop &loop, llvm::ArrayRef<Driver> drivers,
                 bool mayBeDense, const Scope &scope);
  /// `steps` are the drivers', then the next coordinate; it gives the new ones.
  /// `goesOn` holds of the drivers that have steps left. With `areDistinct`
  /// there are two, and they are at different coordinates.
  Values emitRound(const Loop &loop, llvm::ArrayRef<Driver> drivers,
                   const Presence &goesOn, Scalar isDense, Values steps,
                   const Scope &scope, bool areDistinct = false);

  ComputeOp statementInVectors(const Loop &loop, const Scope &scope) const;
  /// Where the drivers have the same coordinates.
  bool takesVectors(const Loop &loop, llvm::ArrayRef<Driver> drivers,
                    const Scope &scope) const;
  void emitListInVectors(const Loop &loop, llvm::ArrayRef<Driver> drivers,
                         Scope scope);
  void sumInVectors(const Loop &loop, llvm::ArrayRef<Driver> drivers,
                    const Scope &scope);
  void appendInVectors(const Loop &loop, llvm::ArrayRef<Driver> drivers,
                       const Scope &scope);
  /// Where the loop adds its terms to a row, takes the whole vectors of the
  /// list. Gives the first step that is left.
  Scalar scatterInVectors(const Loop &loop, const Driver &driver, Scope scope);
  bool readsVectors(const Loop &loop, llvm::ArrayRef<Driver> drivers,
                    const Scope &scope, bool gathersDense,
                    bool gathersRows) const;
  /// The row, if the access reads one by the loop's label.
  const RowWorkspace *lookupOf(const Loop &loop, const Access &access) const;
  /// The terms from `offset` steps into the lists on.
  Element computeSteps(const Loop &loop, llvm::ArrayRef<Driver> drivers,
                       Scalar offset, const Lanes &lanes, Scope scope) const;
  Scalar haveSameCoordinates(const Driver &a, const Driver &b) const;

  /// Of a loop that visits every coordinate.
  bool mayTakeRowsAtOnce(const Loop &loop) const;
  void emitRowsAtOnce(const Loop &rows, const Scope &scope);

  const TreeAnalysis &analysis;
  Operands operands;
  int64_t vectorBytes;
  std::optional<bool> covers;
};

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_WALKER_H
