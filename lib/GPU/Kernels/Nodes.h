#ifndef TENON_GPU_KERNELS_NODES_H
#define TENON_GPU_KERNELS_NODES_H

#include "GPU/Schedule/Plan.h"
#include "GPU/Shaders/Shader.h"

namespace tenon::gpu {

/// The memory of a kernel's buffers in the host's code, and what it does there.
using Bindings =
    llvm::DenseMap<const tuned::Buffer *, std::pair<mlir::Value, Use>>;
/// For each loop, the step that an unrolled one is at; 0 for the others.
using Steps = llvm::SmallVector<int64_t, 8>;

/// Emits the nodes of a stage for one thread. A loop either has a counter or is
/// unrolled. Each value is computed once, and neighbours in memory along the
/// unrolled loops come in one load. Inside a nested region use a copy, since
/// the values made there are not visible after it.
class Nodes {
public:
  Nodes(Shader &shader, const FlatStage &stage, const Bindings &bindings)
      : shader(&shader), stage(&stage), bindings(&bindings),
        dependences(stage.dependences()), counters(stage.loops.size()) {}

  /// A copy in which `position` counts through `loops`.
  Nodes at(llvm::ArrayRef<int> loops, Scalar position) const;
  Steps origin() const { return Steps(stage->loops.size()); }
  /// `from` with each step of the unrolled `loops`, in their order.
  llvm::SmallVector<Steps> stepsOf(llvm::ArrayRef<int> loops, Steps from) const;

  Scalar value(int node, const Steps &steps);
  /// Gives a node a value from outside, as a reduction needs.
  void bind(int node, const Steps &steps, Scalar value);
  /// Computes and stores the stage's results.
  void store(const Steps &steps);
  /// The same for other memory.
  Scalar position(const tuned::Linear &index, const Steps &steps) const;
  Memory memoryOf(const tuned::Buffer *buffer) const;

private:
  /// An index as a part that is computed and a constant.
  struct Place {
    Scalar computed;
    int64_t offset;
  };
  using Key = std::pair<int, Steps>;
  Key keyOf(int node, const Steps &steps) const;
  Place placeOf(const tuned::Linear &index, const Steps &steps) const;
  int64_t loadWidth(const tuned::FlatNode &load) const;
  Scalar load(int number, const Steps &steps);
  Scalar gather(const tuned::FlatNode &node, const Steps &steps);
  Scalar compute(int number, const Steps &steps);

  Shader *shader;
  const FlatStage *stage;
  const Bindings *bindings;
  std::vector<uint64_t> dependences;
  llvm::SmallVector<Scalar> counters;
  std::map<Key, Scalar> known;
};

/// Takes a position apart by the sizes, the outermost first.
llvm::SmallVector<Scalar> digitsOf(Shader &shader, Scalar position,
                                   llvm::ArrayRef<Dim> sizes);

} // namespace tenon::gpu

#endif // TENON_GPU_KERNELS_NODES_H
