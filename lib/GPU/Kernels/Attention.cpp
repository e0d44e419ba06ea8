// Attention with no matrix of scores. A workgroup has a few queries of one
// head, and one part of the keys:
//
//   the queries go to shared memory
//   for each block of as many keys as there are threads
//     each thread scores one key against all the queries
//     each subgroup takes a query: its largest score so far, and the weights
//     each thread's sums = sums * fade + weights * its column of the values
//   store the sums over the total weight

#include "GPU/Kernels/Parts.h"

#include "Builder/Control.h"
#include "GPU/Shaders/Numbers.h"
#include "Graph/Analysis/Attention.h"
#include "Kernels/Iteration.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace tenon::gpu {
namespace {

/// `exp(score - most)`. While all scores are minus infinity, so is `most`.
Scalar weightOf(Scalar score, Scalar most) {
  tuned::NodeBase node = reductionBy<math::ExpOp>(score.type());
  node.kind = tuned::NodeBase::Kind::Apply;
  return apply(node, node.type, score - select(most == -INFINITY, 0, most));
}

/// A result from its weighted sum and the total of the weights.
Scalar normalised(Shader &shader, const FlatStage &stage, Scalar sum,
                  Scalar total) {
  using tuned::EmptyRow;
  EmptyRow rule =
      stage.nodes[tuned::AttentionNodes::of(stage).softmax].emptyRow;
  Scalar isZero = shader.count(stage.count(stage.reductionLoops())) == 0;
  if (rule != EmptyRow::NaN)
    isZero = isZero || (rule == EmptyRow::Zero ? !(total > 0) : total == 0);
  return select(isZero, 0, sum / total);
}

class AttentionEmitter {
public:
  AttentionEmitter(Shader &shader, const Work &work, const AttentionPlan &plan)
      : shader(shader), work(work), stage(work.kernel.stage), plan(plan),
        parts(tuned::AttentionNodes::of(stage)), keys(stage.reductionLoops()),
        f32(builder().getF32Type()), queries(plan.queries),
        inner(*stage.count(stage.innerLoops()).constant()),
        width(*stage.extent(plan.width).constant()),
        span(std::min<int64_t>(std::bit_ceil<uint64_t>(width), kGroupThreads)),
        place(digitsOf(shader, shader.group(),
                       {work.kernel.parts, stage.count(plan.heads),
                        ceilDiv(stage.count(plan.rows), queries)})),
        head(work.nodesFor(shader).at(plan.heads, place[1])),
        numbers(shader.shared(f32, queries * inner)),
        weights(shader.shared(f32, queries * kGroupThreads)),
        most(shader.shared(f32, queries)), total(shader.shared(f32, queries)),
        fade(shader.shared(f32, queries)) {}

  void emit() {
    loadQueries();
    Work::Range range = work.rangeOf(shader, place[0], stage.count(keys));
    Values sums = forLoop(
        range.begin, range.end, kGroupThreads,
        Values(queries * llvm::divideCeil(width, span), constant(0, f32)),
        [&](Scalar block, Values now) {
          Scalar count = min(range.end - block, kGroupThreads);
          score(block, count);
          shader.barrier();
          forLoop(shader.subgroup(), queries, shader.subgroups(),
                  [&](Scalar query) { weigh(query); });
          shader.barrier();
          now = addValues(block, count, now);
          shader.barrier();
          return now;
        });
    for (int64_t first = 0; first < width; first += span)
      deliver(first, ArrayRef(sums).slice(first / span * queries, queries));
  }

private:
  Scalar rowOf(Scalar query) const { return place[2] * queries + query; }
  /// A query beyond the last repeats that one, and its results are dropped.
  Nodes atQuery(const Nodes &nodes, Scalar query) const {
    return nodes.at(
        plan.rows, min(rowOf(query), shader.count(stage.count(plan.rows) - 1)));
  }

  void loadQueries() const {
    Loops all = plan.inner;
    all.append(plan.run);
    forLoop(shader.thread(), queries * inner, kGroupThreads, [&](Scalar at) {
      SmallVector<Scalar> digits = digitsOf(shader, at, {queries, inner});
      Nodes nodes = atQuery(head, digits[0]).at(all, digits[1]);
      numbers.store(nodes.value(parts.query, nodes.origin()), at);
    });
    ifThen(shader.thread() < queries, [&] {
      most.store(constant(-INFINITY, f32), shader.thread());
      total.store(constant(0, f32), shader.thread());
    });
    shader.barrier();
  }

  /// Each thread takes one key of the block.
  void score(Scalar block, Scalar count) const {
    Nodes key = head.at(keys, block + min(shader.thread(), count - 1));
    int64_t run = *stage.count(plan.run).constant();
    Values dots =
        forLoop(i32(0), inner / run, 1, Values(queries, constant(0, f32)),
                [&](Scalar position, Values now) {
                  Nodes nodes = key.at(plan.inner, position);
                  for (auto [step, steps] :
                       llvm::enumerate(nodes.stepsOf(plan.run, nodes.origin())))
                    for (auto [query, dot] : llvm::enumerate(now))
                      dot = multiplyAdd(
                          numbers.load(position * run + (query * inner + step)),
                          nodes.value(parts.key, steps), dot);
                  return now;
                });
    for (auto [query, dot] : llvm::enumerate(dots)) {
      Nodes nodes = atQuery(key, query);
      nodes.bind(parts.dot, nodes.origin(), dot);
      weights.store(select(shader.thread() < count,
                           nodes.value(parts.score, nodes.origin()), -INFINITY),
                    shader.thread() + query * kGroupThreads);
    }
  }

  /// A subgroup turns one query's scores into weights.
  void weigh(Scalar query) const {
    auto overScores = [&](const tuned::NodeBase &reduction, Scalar start,
                          function_ref<Scalar(Scalar at)> term) {
      Scalar own =
          forLoop(shader.lane(), kGroupThreads, shader.subgroupSize(), {start},
                  [&](Scalar key, const Values &now) -> Values {
                    return {combine(reduction, now[0],
                                    term(query * kGroupThreads + key))};
                  })[0];
      return shader.reduceInSubgroup(reduction, own);
    };
    Scalar earlier = most.load(query);
    Scalar largest = overScores(reductionBy<arith::MaximumFOp>(f32), earlier,
                                [&](Scalar at) { return weights.load(at); });
    Scalar added = overScores(
        reductionBy<arith::AddFOp>(f32), constant(0, f32), [&](Scalar at) {
          Scalar weight = weightOf(weights.load(at), largest);
          weights.store(weight, at);
          return weight;
        });
    ifThen(shader.lane() == 0, [&] {
      Scalar factor = weightOf(earlier, largest);
      fade.store(factor, query);
      total.store(multiplyAdd(total.load(query), factor, added), query);
      most.store(largest, query);
    });
  }

  /// Neighbouring threads take neighbouring columns of the values. Where those
  /// are few, several slices of the threads take turns along the keys.
  Values addValues(Scalar block, Scalar count, Values sums) const {
    for (auto [index, sum] : llvm::enumerate(sums))
      sum = sum * fade.load(index % queries);
    int64_t slices = kGroupThreads / span;
    SmallVector<Scalar> digits =
        digitsOf(shader, shader.thread(), {slices, span});
    return forLoop(digits[0], count, slices, sums, [&](Scalar key, Values now) {
      for (int64_t first = 0; first < width; first += span) {
        Nodes nodes = head.at(keys, block + key)
                          .at(plan.width, min(digits[1] + first, width - 1));
        Scalar value = nodes.value(parts.value, nodes.origin());
        for (int64_t query : llvm::seq(queries)) {
          Value &sum = now[first / span * queries + query];
          sum = multiplyAdd(weights.load(key + query * kGroupThreads), value,
                            sum);
        }
      }
      return now;
    });
  }

  /// Adds up the slices' sums for `span` columns from `first` on.
  void deliver(int64_t first, ArrayRef<Value> sums) const {
    for (auto [query, sum] : llvm::enumerate(sums))
      weights.store(sum, shader.thread() + query * kGroupThreads);
    shader.barrier();
    forLoop(shader.thread(), queries * span, kGroupThreads, [&](Scalar at) {
      SmallVector<Scalar> digits = digitsOf(shader, at, {queries, span});
      Scalar query = digits[0], column = digits[1] + first;
      Scalar sum = forLoop(
          digits[1], kGroupThreads, span, {constant(0, f32)},
          [&](Scalar thread, const Values &now) -> Values {
            return {now[0] + weights.load(query * kGroupThreads + thread)};
          })[0];
      ifThen(column < width &&
                 rowOf(query) < shader.count(stage.count(plan.rows)),
             [&] {
               deliver(atQuery(head, query).at(plan.width, column), query, sum);
             });
    });
    shader.barrier();
  }

  void deliver(const Nodes &nodes, Scalar query, Scalar sum) const {
    auto finish = [&] {
      work.finish(nodes, nodes.origin(),
                  normalised(shader, stage, sum, total.load(query)));
    };
    ifThen(shader.count(work.kernel.parts) == 1, finish, [&] {
      Scalar part = place[0];
      for (Scalar number : {sum, total.load(query), most.load(query)}) {
        nodes.memoryOf(work.partials)
            .store(number, work.placeOf(shader, nodes, nodes.origin(), part));
        part = part + shader.count(work.kernel.parts);
      }
    });
  }

  Shader &shader;
  const Work &work;
  const FlatStage &stage;
  const AttentionPlan &plan;
  tuned::AttentionNodes parts;
  Loops keys;
  Type f32;
  /// `span` is how many columns of the values the threads take at a time.
  int64_t queries, inner, width, span;
  /// The part, the head, and the number of this group of queries.
  SmallVector<Scalar> place;
  Nodes head;
  /// The queries; a block's scores and then weights; and for each query the
  /// largest score and the total weight so far, and the factor by which the
  /// latest block has made earlier weights smaller.
  Shared numbers, weights, most, total, fade;
};

} // namespace

void dispatch(Dispatcher &dispatcher, const Work &work,
              const AttentionPlan &plan) {
  dispatcher.dispatch(
      groupsOf(work.kernel.stage, plan) * work.kernel.parts,
      [&](Shader &shader) { AttentionEmitter(shader, work, plan).emit(); });
}

void combineAttention(Dispatcher &dispatcher, const Work &work) {
  dispatcher.dispatch(
      ceilDiv(work.points(), kGroupThreads), [&](Shader &shader) {
        Scalar point = shader.group() * kGroupThreads + shader.thread();
        ifThen(point < shader.count(work.points()), [&] {
          Nodes nodes = work.nodesFor(shader).at(work.pointLoops(), point);
          Scalar parts = shader.count(work.kernel.parts),
                 zero = constant(0, builder().getF32Type());
          Values all =
              forLoop(i32(0), parts, 1, {zero, zero, zero - INFINITY},
                      [&](Scalar part, const Values &now) -> Values {
                        auto plane = [&](int64_t number) {
                          return nodes.memoryOf(work.partials)
                              .load((parts * number + part) *
                                        shader.count(work.points()) +
                                    point);
                        };
                        Scalar own = plane(2), most = max(own, now[2]);
                        Scalar kept = weightOf(now[2], most),
                               added = weightOf(own, most);
                        return {now[0] * kept + plane(0) * added,
                                now[1] * kept + plane(1) * added, most};
                      });
          work.finish(nodes, nodes.origin(),
                      normalised(shader, work.kernel.stage, all[0], all[1]));
        });
      });
}

} // namespace tenon::gpu
