#ifndef TENON_KERNELS_WORK_H
#define TENON_KERNELS_WORK_H

#include "Builder/Dim.h"

namespace tenon::tuned {

/// A stage's code, cut into items that may run in any order, on any thread.
class Work {
public:
  virtual ~Work() = default;

  virtual Dim items() const = 0;
  /// About how long all of them take.
  virtual Dim cycles() const = 0;
  virtual void emit(Scalar begin, Scalar end) = 0;
  virtual void emitAll() { emit(indexConstant(0), items().scalar()); }

  /// The code runs `onBeat`, where it is set, about so many times, evenly
  /// spread.
  virtual Dim beats() const { return 0; }
  std::function<void()> onBeat;

  /// What each thread needs for itself. Before `emit`, it is `scratchOffset`
  /// bytes into `scratch`.
  virtual int64_t scratchBytes() const { return 0; }
  mlir::Value scratch;
  Scalar scratchOffset;
};

} // namespace tenon::tuned

#endif // TENON_KERNELS_WORK_H
