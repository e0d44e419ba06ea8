#ifndef TENON_KERNELS_WORK_H
#define TENON_KERNELS_WORK_H

#include "Builder/Dim.h"
#include "Graph/Schedule/Plan.h"

namespace tenon::tuned {

/// What a stage's code finds around it in its kernel.
struct Surroundings {
  const Target &target;
  /// Each buffer's elements as one flat memref.
  llvm::DenseMap<const Buffer *, mlir::Value> memories;
  /// The thread's own scratch starts `scratchOffset` bytes into `scratch`.
  mlir::Value scratch;
  Scalar scratchOffset;
  /// Where it is set, this emits code to run before each register tile.
  std::function<void()> beforeTile;

  mlir::Value memoryOf(const Buffer *buffer) const;
};

/// A stage's code, cut into tasks that may run in any order, on any thread.
class Work {
public:
  virtual ~Work() = default;

  /// The emitter that obeys `plan`. It keeps all three references, and uses
  /// `around` only while it emits.
  static std::unique_ptr<Work> of(const FlatStage &stage, const Plan &plan,
                                  const Surroundings &around);

  virtual Dim tasks() const = 0;
  /// How often all tasks together reach `Surroundings::beforeTile`.
  virtual Dim registerTiles() const { return 0; }

  /// Whether each thread's scratch must be prepared before its first task.
  virtual bool hasBeginning() const { return false; }
  virtual void emitBeginning() {}

  virtual void emit(Scalar firstTask, Scalar endTask) = 0;
  virtual void emitAll() {
    emitBeginning();
    emit(indexConstant(0), tasks().scalar());
  }

  /// Whether what `emit` leaves has to be put together once all tasks are done.
  virtual bool hasEnding() const { return false; }
  virtual void emitEnding() {}
};

// One for each kind of plan, in a file of that name.
std::unique_ptr<Work> makeWork(const FlatStage &stage, const LoopsPlan &plan,
                               const Surroundings &around);
std::unique_ptr<Work> makeWork(const FlatStage &stage, const TiledPlan &plan,
                               const Surroundings &around);
std::unique_ptr<Work> makeWork(const FlatStage &stage, const BlockedPlan &plan,
                               const Surroundings &around);
std::unique_ptr<Work> makeWork(const FlatStage &stage, const SparsePlan &plan,
                               const Surroundings &around);
std::unique_ptr<Work> makeWork(const FlatStage &stage,
                               const AttentionPlan &plan,
                               const Surroundings &around);

} // namespace tenon::tuned

#endif // TENON_KERNELS_WORK_H
