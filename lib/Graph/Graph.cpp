#include "Graph/Graph.h"

#include "Graph/Evaluator.h"

using namespace mlir;

namespace tenon::tuned {

Buffer *Graph::addBuffer(Type element, Dims shape) {
  return &buffers.emplace_back(Buffer{element, std::move(shape)});
}

Access sweep(Stage &stage, Buffer *buffer) {
  Access access{buffer};
  for (const Dim &size : buffer->shape)
    access.indices.push_back(stage.addLoop(size));
  return access;
}

Access Graph::extract(Position consumer, int node, ArrayRef<int> loops,
                      function_ref<void(Buffer &)> arrange) {
  Buffer *buffer = addBuffer(consumer->nodes[node].type, {});
  Access access{buffer};
  SmallVector<Linear> outer = consumer->counters(), inner(outer.size());
  for (int loop : loops) {
    buffer->shape.push_back(consumer->loops[loop].extent);
    access.indices.push_back(outer[loop]);
  }
  if (arrange)
    arrange(*buffer);

  Stage stage{.anchor = consumer->anchor,
              .sources = {consumer->sources.front()}};
  Access whole = sweep(stage, buffer);
  for (auto [loop, counter] : llvm::zip(loops, whole.indices))
    inner[loop] = counter;
  llvm::SmallDenseMap<int, int> known;
  stage.stores.push_back({whole, stage.copy(*consumer, node, inner, known)});
  if (!evaluate(stage))
    stages.insert(consumer, std::move(stage));
  return access;
}

void Graph::fillAround(Position before, const Stage &stage, Buffer *target,
                       ArrayRef<Dim> starts, ArrayRef<Dim> sizes) {
  for (size_t axis : llvm::seq(starts.size())) {
    Dim end = starts[axis] + sizes[axis];
    for (const auto &[first, count] :
         {std::pair(Dim(0), starts[axis]),
          std::pair(end, target->shape[axis] - end)}) {
      if (count == 0)
        continue;
      Stage &slab = *stages.insert(before, stage);
      Access access{target};
      for (size_t other : llvm::seq(starts.size()))
        access.indices.push_back(
            other == axis  ? slab.addLoop(count) + first
            : other < axis ? slab.addLoop(sizes[other]) + starts[other]
                           : slab.addLoop(target->shape[other]));
      slab.stores.push_back({access, 0});
    }
  }
}

void Graph::removeDeadStages() {
  DenseSet<Buffer *> read;
  for (auto stage = stages.end(); stage != stages.begin();) {
    --stage;
    if (stage->output()->tensor || read.contains(stage->output()))
      read.insert_range(stage->inputs());
    else
      stage = stages.erase(stage);
  }
}

} // namespace tenon::tuned
