#include "Dialect/TA/SkippedZeros.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tenon::ta {
namespace {

/// For the values of a body, a flag without which each is zero.
class NonzeroFlags {
public:
  Scalar of(Value value) const {
    auto found = flags.find(value);
    return found != flags.end() ? found->second : flag(!isZero(value));
  }
  void set(Value value, Scalar holds) { flags[value] = holds; }

  void follow(Operation &op) {
    auto at = [&](int operand) { return of(op.getOperand(operand)); };
    auto mayBeZero = [&](int operand) {
      return at(operand).constantInteger() != 1;
    };
    Value result = op.getResult(0);
    if (isa<arith::MulFOp, arith::MulIOp, complex::MulOp>(op)) {
      set(result, at(0) && at(1));
      for (int side : {0, 1})
        if (mayBeZero(side) && !isa<arith::MulIOp>(op))
          skipped.assumptions.push_back({&op.getOpOperand(1 - side), false});
    } else if (isa<arith::DivFOp>(op)) {
      set(result, at(0));
      if (mayBeZero(0))
        skipped.assumptions.push_back({&op.getOpOperand(1), true});
      skipped.showsSigns |= mayBeZero(1);
    } else if (isa<arith::AddFOp, arith::AddIOp, arith::SubFOp, arith::SubIOp,
                   arith::MinimumFOp, arith::MaximumFOp, arith::MinSIOp,
                   arith::MaxSIOp, complex::AddOp, complex::SubOp,
                   complex::CreateOp>(op)) {
      set(result, at(0) || at(1));
    } else if (isa<arith::NegFOp, arith::ExtFOp, arith::TruncFOp,
                   arith::ExtSIOp, arith::SIToFPOp, math::AbsFOp, math::AbsIOp,
                   math::SqrtOp, math::TanhOp, math::SinOp, complex::NegOp,
                   complex::ConjOp, complex::ReOp, complex::ImOp>(op)) {
      set(result, at(0));
    } else if (auto choice = dyn_cast<arith::SelectOp>(op)) {
      set(result, (Scalar(choice.getCondition()) && at(1)) || at(2));
    } else if (isa<arith::CmpFOp, arith::CmpIOp>(op)) {
      narrow(op);
    } else if (isa<math::PowFOp, math::CopySignOp, arith::BitcastOp>(op)) {
      skipped.showsSigns = true;
    }
  }

  SkippedZeros skipped;
  bool hasNarrowed = false;

private:
  /// A comparison that zero fails, such as a mask's, needs an entry to hold.
  void narrow(Operation &comparison) {
    for (int side : {0, 1}) {
      SmallVector<Value> operands(comparison.getOperands());
      Value compared =
          std::exchange(operands[side], constant(0, operands[side].getType()));
      if (of(compared).constantInteger() ||
          Scalar(repeat(comparison, operands)).constantInteger() != 0)
        continue;
      Value result = comparison.getResult(0);
      auto narrowed = create<arith::AndIOp>(result, of(compared).value());
      hasNarrowed = true;
      return result.replaceAllUsesExcept(narrowed, narrowed);
    }
  }

  DenseMap<Value, Scalar> flags;
};

} // namespace

SkippedZeros readMissingAsZeros(Block &body, ArrayRef<unsigned> inputs,
                                bool dropsZeros) {
  SmallVector<Operation *> operations(
      llvm::make_pointer_range(body.without_terminator()));
  OpBuilder::InsertionGuard guard(builder());
  builder().setInsertionPointToStart(&body);
  NonzeroFlags nonzero;
  for (unsigned input : inputs) {
    Value value = body.getArgument(2 * input),
          present = body.getArgument(2 * input + 1);
    present.replaceAllUsesWith(flag(true));
    Value orZero = Element{value, present}.orZero();
    value.replaceAllUsesExcept(orZero, orZero.getDefiningOp());
    nonzero.set(orZero, present);
  }
  for (Operation *inner : operations) {
    builder().setInsertionPointAfter(inner);
    nonzero.follow(*inner);
  }
  auto yield = mlir::cast<YieldOp>(body.getTerminator());
  builder().setInsertionPoint(yield);
  Scalar isNonzero = dropsZeros ? nonzero.of(yield.getValue()) : flag(true);
  yield.getPresentMutable().set(Scalar(yield.getPresent()) && isNonzero);
  if (isNonzero.constantInteger() == 1 && !nonzero.hasNarrowed)
    nonzero.skipped.assumptions.clear();
  return nonzero.skipped;
}

Operation *withDroppedZeros(ReduceOp extremum) {
  Type real = builder().getF64Type();
  Computation computation = describe(extremum);
  const Labels &kept = computation.result.labels;
  Scalar one = constant(1, real), all = one;
  for (auto [label, size] : llvm::enumerate(computation.sizes))
    if (!llvm::is_contained(kept, label))
      all = all * cast(size, real);

  auto count = mlir::cast<ReduceOp>(builder().clone(*extremum));
  count.setReduction(Reduction::Add);
  count.getResult().setType(extremum.getType().clone(real));
  count.getBody().front().getTerminator()->setOperand(0, one);

  Labels same = llvm::to_vector<4>(llvm::seq<unsigned>(kept.size()));
  SmallVector<Value> inputs{extremum, count};
  auto both = create<ElementwiseOp>(
      extremum.getType(), inputs, extentsOf(extremum),
      indexingMaps({{extremum, same}, {count, same}}, same, same.size()),
      Value(), MaskMethod::Auto);
  SmallVector<Element> in =
      addElementArguments(both.getBody(), inputs, {true, true});
  InBlock inside(&both.getBody().front());
  Scalar found = in[0].value;
  create<YieldOp>(select(in[1].value < all,
                         reduce(extremum.getReduction(), found, 0), found)
                      .value(),
                  flag(true).value());
  return both;
}

} // namespace tenon::ta
