#include "Conversion/ITToSCF/Numbers.h"

#include "IR/Diagnostics.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::it {

using ta::Reduction;

Scalar shuffle(Scalar a, Scalar b, int64_t lanes,
               function_ref<int64_t(int64_t)> source) {
  return create<vector::ShuffleOp>(
             a.value(), b.value(),
             llvm::map_to_vector(llvm::seq(lanes), source))
      .getResult();
}

static Scalar interleave(Scalar even, Scalar odd) {
  int64_t count = std::max<int64_t>({even.lanes(), odd.lanes(), 1});
  return shuffle(splat(even, count), splat(odd, count), 2 * count,
                 [&](int64_t lane) { return lane / 2 + lane % 2 * count; });
}

static Scalar partOf(Scalar z, int64_t which) {
  if (z.lanes() == 2)
    return create<vector::ExtractOp>(z.value(), which).getResult();
  return shuffle(z, z, z.lanes() / 2,
                 [&](int64_t lane) { return 2 * lane + which; });
}

/// Negates one part of each number.
static Scalar negatePart(Scalar z, int64_t which) {
  return shuffle(z, -z, z.lanes(), [&](int64_t lane) {
    return lane + (lane % 2 == which) * z.lanes();
  });
}

Scalar hold(Scalar complex) {
  return interleave(realPart(complex), imaginaryPart(complex));
}

Numbers::Numbers(Type type) : type(getElementTypeOrSelf(type)) {}

int64_t Numbers::bytes() const {
  return parts() * partType(type).getIntOrFloatBitWidth() / 8;
}

Type Numbers::held(int64_t lanes) const {
  return withLanes(partType(type),
                   parts() == 1 ? lanes : 2 * std::max<int64_t>(lanes, 1));
}

int64_t Numbers::lanesOf(Scalar x) const {
  return parts() == 2 && x.lanes() == 2 ? 0 : x.lanes() / parts();
}

Scalar Numbers::spread(Scalar x, int64_t lanes) const {
  if (x.isLiteral() && parts() == 2)
    x = interleave(constant(x, partType(type)), constant(0, partType(type)));
  if (parts() == 1 || !lanes || lanesOf(x))
    return splat(x, lanes);
  return shuffle(x, x, 2 * lanes, [](int64_t lane) { return lane % 2; });
}

Scalar Numbers::join(ArrayRef<Scalar> elements) const {
  size_t half = elements.size() / 2;
  if (!half)
    return splat(elements[0], 1);
  return shuffle(join(elements.take_front(half)),
                 join(elements.drop_front(half)), 2 * half * parts(),
                 [](int64_t lane) { return lane; });
}

Scalar Numbers::laneOf(Scalar vector, int64_t lane) const {
  if (parts() == 2)
    return shuffle(vector, vector, 2,
                   [&](int64_t part) { return 2 * lane + part; });
  return create<vector::ExtractOp>(vector.value(), lane).getResult();
}

Scalar Numbers::spreadMask(Scalar mask) const {
  return parts() == 2 && mask.lanes() ? interleave(mask, mask) : mask;
}

Scalar Numbers::select(Scalar condition, Scalar a, Scalar b) const {
  int64_t lanes = std::max({condition.lanes(), lanesOf(a), lanesOf(b)});
  return tenon::select(spreadMask(condition), spread(a, lanes),
                       spread(b, lanes));
}

Scalar Numbers::identity(Reduction reduction, int64_t lanes) const {
  if (parts() == 2 && reduction == Reduction::Mul)
    return spread(1, lanes);
  return ta::identityOf(reduction, held(lanes));
}

Scalar Numbers::multiply(Scalar a, Scalar b) const {
  if (parts() == 1)
    return a * b;
  // The shuffles of a factor that all lanes share can leave the loop.
  if (a.lanes() > b.lanes())
    std::swap(a, b);
  int64_t lanes = b.lanes();
  a = spread(a, lanesOf(b));
  Scalar real = shuffle(a, a, lanes, [](int64_t lane) { return lane & -2; });
  Scalar imaginary =
      shuffle(a, a, lanes, [](int64_t lane) { return lane | 1; });
  Scalar swapped = shuffle(b, b, lanes, [](int64_t lane) { return lane ^ 1; });
  return multiplyAdd(real, b, negatePart(imaginary, 0) * swapped);
}

Scalar Numbers::reduce(Reduction reduction, Scalar partial, Scalar term) const {
  term = spread(term, lanesOf(partial));
  return reduction == Reduction::Mul ? multiply(partial, term)
                                     : ta::reduce(reduction, partial, term);
}

/// In vectors a product joins its sum as one instruction. A scalar sum waits
/// for each addition, which is quicker alone.
Scalar Numbers::accumulate(std::optional<Reduction> reduction, Scalar partial,
                           Scalar term) const {
  term = spread(term, lanesOf(partial));
  auto product = term.value().getDefiningOp<arith::MulFOp>();
  if (reduction == Reduction::Add && product && lanesOf(term))
    return multiplyAdd(product.getLhs(), product.getRhs(), partial);
  return reduction ? reduce(*reduction, partial, term) : term;
}

Scalar Numbers::reduceLanes(Reduction reduction, Scalar vector,
                            int64_t lanes) const {
  while (vector.lanes() > parts() * std::max<int64_t>(lanes, 1)) {
    int64_t half = vector.lanes() / 2;
    auto from = [&](int64_t first) {
      return shuffle(vector, vector, half,
                     [&](int64_t lane) { return first + lane; });
    };
    vector = reduce(reduction, from(0), from(half));
  }
  if (lanes || parts() == 2)
    return vector;
  return create<vector::ExtractOp>(vector.value(), 0).getResult();
}

/// Whether a complex value is a real one that was only converted.
static bool isReal(Value complex) {
  auto made = complex.getDefiningOp<complex::CreateOp>();
  return made && matchPattern(made.getImaginary(), m_AnyZeroFloat());
}

Value repeatHeld(Operation &op, ArrayRef<Value> operands) {
  Type result = op.getResult(0).getType();
  // The kernel replaces a lookup once it has its buffers.
  if (auto lookup = dyn_cast<ta::LookupOp>(op)) {
    Value element = ta::repeat(op, operands);
    element.setType(Numbers(result).held(0));
    return element;
  }
  if (!isComplex(result) && !isa<complex::ComplexDialect>(op.getDialect()))
    return ta::repeat(op, operands);
  Numbers numbers(result);
  auto at = [&](int index) { return Scalar(operands[index]); };
  auto alike = [&](int index) {
    return numbers.spread(at(index), numbers.lanesOf(at(1 - index)));
  };
  return TypeSwitch<Operation *, Value>(&op)
      .Case([&](complex::CreateOp) { return interleave(at(0), at(1)); })
      .Case([&](complex::ReOp) { return partOf(at(0), 0); })
      .Case([&](complex::ImOp) { return partOf(at(0), 1); })
      .Case([&](complex::NegOp) { return -at(0); })
      .Case([&](complex::ConjOp) { return negatePart(at(0), 1); })
      .Case([&](complex::AddOp) { return alike(0) + alike(1); })
      .Case([&](complex::SubOp) { return alike(0) - alike(1); })
      .Case([&](complex::MulOp) {
        for (int real : {0, 1})
          if (isReal(op.getOperand(real)))
            return numbers.spreadMask(partOf(at(real), 0)) * alike(1 - real);
        return numbers.multiply(at(0), at(1));
      })
      .Case(
          [&](arith::SelectOp) { return numbers.select(at(0), at(1), at(2)); })
      .Default([&](Operation *) -> Value {
        failAt(op.getLoc(), op.getName().getStringRef().str(),
               " is not supported here; write it on the number's parts");
      });
}

} // namespace tenon::it
