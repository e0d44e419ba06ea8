#include "Builder/Tensor.h"

#include "Builder/Control.h"
#include "Support/Array.h"
#include "Support/Error.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tenon {
namespace {

/// Whether an integer type is wide enough that a size is taken to fit.
bool holdsSizes(Type type) { return type.isInteger(32) || type.isInteger(64); }

/// The value of a condition on sizes, where it is the same for all of them.
std::optional<bool> decide(Scalar condition) {
  if (std::optional<int64_t> known = condition.constantInteger())
    return *known != 0;
  auto test = condition.value().getDefiningOp<arith::CmpIOp>();
  if (!test || !(holdsSizes(test.getLhs().getType()) ||
                 test.getLhs().getType().isIndex()))
    return std::nullopt;
  Dim a = toDim(test.getLhs()), b = toDim(test.getRhs());
  auto isBelow = [](const Dim &x, const Dim &y,
                    int64_t gap) -> std::optional<bool> {
    // The differences would wrap.
    if (std::abs(double(x.estimate(0))) > 1e14 ||
        std::abs(double(y.estimate(0))) > 1e14)
      return std::nullopt;
    if ((y - x - gap).isNonNegative())
      return true;
    return (x + gap - 1 - y).isNonNegative() ? std::optional(false)
                                             : std::nullopt;
  };
  using enum arith::CmpIPredicate;
  switch (test.getPredicate()) {
  case eq:
  case ne:
    if (a == b || isBelow(a, b, 1) == true || isBelow(b, a, 1) == true)
      return (a == b) == (test.getPredicate() == eq);
    return std::nullopt;
  case slt:
  case sle:
    return isBelow(a, b, test.getPredicate() == slt);
  case sgt:
  case sge:
    return isBelow(b, a, test.getPredicate() == sgt);
  default:
    return std::nullopt;
  }
}

/// Writes an integer as the cast of a canonical size, for `toDim` to find.
Scalar simplify(Scalar x) {
  if (x.type().isInteger(1)) {
    std::optional<bool> known = decide(x);
    return known ? constant(*known, x.type()) : x;
  }
  if (!holdsSizes(x.type()) || x.isUnsigned() || x.constantInteger())
    return x;
  // Room for a product of several sizes, which has to stay equal to a count.
  constexpr int64_t kLongestFormula = 256;
  return cast(toDim(x).shortened(kLongestFormula).scalar(), x.type());
}

ElementsAttr inStorageType(ElementsAttr elements, RankedTensorType type) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements)) {
    ArrayRef<char> data = resource.getData();
    int64_t bytes = llvm::divideCeil(type.getElementTypeBitWidth(), 8);
    if (int64_t(data.size()) != type.getNumElements() * bytes)
      fail("a constant of ", type.getNumElements(), " elements has ",
           data.size(), " bytes of data");
    if (type.getNumElements() > kMaxKnownElements)
      return DenseResourceElementsAttr::get(type, resource.getRawHandle());
    if (type.getElementType().isInteger(1))
      return DenseElementsAttr::get(
          type, SmallVector<bool>(data.begin(), data.end()));
    return DenseElementsAttr::getFromRawBuffer(type, data);
  }
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(elements);
  if (!dense)
    fail("this kind of constant is not supported");
  Type element = dense.getElementType(), stored = type.getElementType();
  if (element == stored)
    return elements;
  if (element.isInteger() && element.getIntOrFloatBitWidth() < 8)
    return dense.mapValues(stored, [&](const APInt &bits) {
      return element.isUnsignedInteger() ? bits.zext(8) : bits.sext(8);
    });
  return DenseElementsAttr::getFromRawBuffer(type, dense.getRawData());
}

[[noreturn]] void failWithSizes(const Twine &message, const Dim &a,
                                const Dim &b) {
  std::string text = message.str();
  for (auto [mark, size] : {std::pair("{0}", &a), std::pair("{1}", &b)})
    if (size_t place = text.find(mark); place != std::string::npos)
      text.replace(place, 3, std::to_string(*size->constant()));
  fail(text);
}

} // namespace

Tensor::Tensor(Value value, Type element)
    : ssa(value), realElement(element ? element : getElementTypeOrSelf(value)),
      sizes(dimsOf(value)) {}

Tensor::Tensor(Value value, Type element, Dims shape)
    : ssa(castTo(tensorType(shape, element), value)), realElement(element),
      sizes(std::move(shape)) {}

const Dim &Tensor::size(int64_t axis) const {
  return sizes[normalizeAxis(axis, rank())];
}

Scalar Tensor::at(Position position) const {
  if (int64_t(position.size()) != rank())
    fail("a tensor has rank ", rank(), " where rank ", position.size(),
         " is needed");
  Type stored = storageType(realElement);
  bool isUnsigned = realElement.isUnsignedInteger();
  SmallVector<Value> indices;
  bool exists = count() != 0;
  for (auto [index, size] : llvm::zip(position, sizes)) {
    indices.push_back(index);
    if (std::optional<int64_t> known = index.constantInteger();
        known && size.isConstant())
      exists &= *known >= 0 && *known < *size.constant();
  }
  // Code that is never reached may name an element that does not exist.
  if (!exists)
    return constant(0, stored).asUnsigned(isUnsigned);
  return {createOrFold<tensor::ExtractOp>(ssa, indices), isUnsigned};
}

bool Tensor::isKnown() const {
  DenseElementsAttr elements;
  return isFew(sizes) &&
         (count() == 0 || ssa.getDefiningOp<tensor::FromElementsOp>() ||
          matchPattern(ssa, m_Constant(&elements)));
}

bool isFew(ArrayRef<Dim> shape) {
  return llvm::all_of(shape,
                      [](const Dim &size) {
                        return size.isConstant() &&
                               size.constant() <= kMaxKnownElements;
                      }) &&
         elementCount(staticShape(shape)) <= kMaxKnownElements;
}

RankedTensorType tensorType(ArrayRef<Dim> shape, Type element) {
  if (shape.size() > kMaxRank)
    fail("a tensor has rank ", shape.size(), ", and the limit is ", kMaxRank);
  Integers constants;
  for (const Dim &size : shape)
    constants.push_back(size.constant().value_or(1));
  elementCount(constants);
  return RankedTensorType::get(staticShape(shape), storageType(element));
}

Value castTo(Type type, Value value) {
  if (value.getType() == type)
    return value;
  if (!tensor::CastOp::areCastCompatible(value.getType(), type))
    fail(llvm::formatv("a {0} stands where a {1} is needed", value.getType(),
                       type)
             .str());
  return create<tensor::CastOp>(type, value);
}

Tensor empty(const Dims &shape, Type element) {
  return {
      create<tensor::EmptyOp>(tensorType(shape, element), dynamicSizes(shape)),
      element, shape};
}

Tensor full(const Dims &shape, Type element, Scalar value) {
  Value room = empty(shape, element).value();
  Value stored = value.withType(storageType(element));
  return {create<linalg::FillOp>(stored, room).getResult(0), element, shape};
}

Tensor constantTensor(ElementsAttr elements) {
  Dims shape = join<Dim>(elements.getShapedType().getShape());
  Type element = elements.getElementType();
  if (product(shape) == 0)
    return empty(shape, element);
  return {create<arith::ConstantOp>(
              inStorageType(elements, tensorType(shape, element))),
          element, shape};
}

Tensor constantTensor(ArrayRef<int64_t> values) {
  auto type =
      RankedTensorType::get(int64_t(values.size()), builder().getI64Type());
  return constantTensor(DenseElementsAttr::get(type, values));
}

Tensor constantTensor(ArrayRef<double> values, Type element) {
  const llvm::fltSemantics &format =
      mlir::cast<FloatType>(element).getFloatSemantics();
  SmallVector<APFloat> rounded;
  bool inexact = false;
  for (double value : values)
    rounded.emplace_back(value).convert(format, APFloat::rmNearestTiesToEven,
                                        &inexact);
  return constantTensor(DenseElementsAttr::get(
      RankedTensorType::get(int64_t(values.size()), element), rounded));
}

Tensor fromElements(const Dims &shape, Type element,
                    ArrayRef<Scalar> elements) {
  if (elements.empty())
    return empty(shape, element);
  RankedTensorType type = tensorType(shape, element);
  SmallVector<Value> values;
  SmallVector<Attribute> constants;
  for (Scalar x : elements) {
    values.push_back(simplify(x.withType(type.getElementType())));
    if (Attribute known; matchPattern(values.back(), m_Constant(&known)) &&
                         isa<IntegerAttr, FloatAttr>(known))
      constants.push_back(known);
  }
  if (constants.size() == values.size())
    return {create<arith::ConstantOp>(DenseElementsAttr::get(type, constants)),
            element, shape};
  return {create<tensor::FromElementsOp>(type, values), element, shape};
}

Tensor fromDims(ArrayRef<Dim> entries) {
  Type i64 = builder().getI64Type();
  Scalars elements;
  for (const Dim &entry : entries)
    elements.push_back(cast(entry.scalar(), i64));
  return fromElements({int64_t(entries.size())}, i64, elements);
}

Scalars elementsOf(const Tensor &tensor) {
  constexpr int64_t kMaxListed = 1 << 16;
  std::optional<int64_t> count = tensor.count().constant();
  if (!count)
    fail("the length of a list of sizes or axes is not known at compile time; "
         "fix the inputs' sizes with --shape or --dim");
  if (*count > kMaxListed)
    fail("a list of sizes or axes has ", *count, " entries, and the limit is ",
         kMaxListed);
  Scalars elements, position(tensor.rank());
  for (int64_t flat = 0; flat < *count; ++flat) {
    for (int64_t axis = tensor.rank() - 1, rest = flat; axis >= 0; --axis) {
      position[axis] = rest % *tensor.size(axis).constant();
      rest /= *tensor.size(axis).constant();
    }
    elements.push_back(tensor.at(position));
  }
  return elements;
}

Scalar onlyElement(const Tensor &tensor) {
  requireEqual(tensor.count(), 1,
               "a tensor has {0} elements where a single value is needed");
  return tensor.at(Scalars(tensor.rank(), 0));
}

/// The arithmetic that gives `integer`, as if it did not overflow.
static std::optional<Dim> formulaOf(Scalar integer) {
  Operation *op = integer.value().getDefiningOp();
  if (!op || !holdsSizes(integer.type()) || integer.isUnsigned())
    return std::nullopt;
  auto operand = [&](int i) { return toDim(op->getOperand(i)); };
  if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
    return operand(0);
  if (isa<arith::AddIOp>(op))
    return operand(0) + operand(1);
  if (isa<arith::SubIOp>(op))
    return operand(0) - operand(1);
  if (isa<arith::MulIOp>(op))
    return operand(0) * operand(1);
  if (isa<arith::MinSIOp>(op))
    return min(operand(0), operand(1));
  if (isa<arith::MaxSIOp>(op))
    return max(operand(0), operand(1));
  if (isa<arith::DivSIOp>(op) && operand(0).isNonNegative() &&
      operand(1).isNonNegative())
    return floorDiv(operand(0), operand(1));
  if (isa<arith::SelectOp>(op))
    if (std::optional<bool> known = decide(op->getOperand(0)))
      return operand(*known ? 1 : 2);
  return std::nullopt;
}

Dim toDim(Scalar integer) {
  if (integer.isFloat())
    fail("a size or an index has to be an integer");
  if (std::optional<int64_t> known = integer.constantInteger())
    return *known;
  if (integer.type().isIndex())
    return Dim::of(integer.value());
  // What outgrows an i32 even for small sizes, as a hash does, is no size.
  if (std::optional<Dim> formula = formulaOf(integer);
      formula &&
      (integer.type().isInteger(64) || llvm::isInt<32>(formula->estimate(16))))
    return *formula;
  return Dim::of(toIndex(integer).value());
}

Dims toDims(const Tensor &integers) {
  return llvm::map_to_vector<4>(elementsOf(integers), toDim);
}

std::optional<Integers> toConstants(ArrayRef<Dim> dims) {
  if (!llvm::all_of(dims, [](const Dim &dim) { return dim.isConstant(); }))
    return std::nullopt;
  return staticShape(dims);
}

std::optional<double> constantReal(Scalar x) {
  APFloat value(0.0);
  if (!matchPattern(x.value(), m_ConstantFloat(&value)))
    return std::nullopt;
  return value.convertToDouble();
}

void requireEqual(const Dim &a, const Dim &b, const Twine &message) {
  if (a == b)
    return;
  if (a.isConstant() && b.isConstant())
    failWithSizes(message, a, b);
  // Not folded, since the message prints the operands in this order.
  check(create<arith::CmpIOp>(arith::CmpIPredicate::eq, a.scalar().value(),
                              b.scalar().value())
            .getResult(),
        message);
}

void requireAtMost(const Dim &a, const Dim &b, const Twine &message) {
  if (min(a, b) == a)
    return;
  if (a.isConstant() && b.isConstant())
    failWithSizes(message, a, b);
  check(create<arith::CmpIOp>(arith::CmpIPredicate::sle, a.scalar().value(),
                              b.scalar().value())
            .getResult(),
        message);
}

void require(Scalar condition, const Twine &message) {
  if (condition.constantInteger() == 0)
    fail(message.str());
  check(condition, message);
}

void requireCountable(ArrayRef<Dim> sizes) {
  bool comesFromData = false;
  double least = 1;
  for (const Dim &size : sizes) {
    size.forEachLeaf(
        [&](Value leaf) { comesFromData |= leaf.getType().isIndex(); });
    least *= std::max(std::abs(double(size.estimate(1))), 1.0);
  }
  if (!comesFromData && least < 0x1p28)
    return;
  Scalar count = 1.0;
  for (const Dim &size : sizes)
    count = count * max(abs(cast(size.scalar(), builder().getF64Type())), 1);
  require(count <= 0x1p56, "the tensor has too many elements");
}

Dim unify(const Dim &a, const Dim &b, const Twine &message) {
  requireEqual(a, b, message);
  return b.isConstant() || (a.asMin() && !b.asMin()) ? b : a;
}

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    fail("axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Integers normalizeAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Integers normal;
  for (int64_t axis : axes) {
    if (llvm::is_contained(normal, normalizeAxis(axis, rank)))
      fail("axis ", axis, " is given twice");
    normal.push_back(normalizeAxis(axis, rank));
  }
  return normal;
}

Integers axisRange(int64_t begin, int64_t end) {
  return Integers(llvm::to_vector(llvm::seq(begin, std::max(begin, end))));
}

Integers axesAfterMoving(int64_t rank, int64_t from, int64_t to) {
  Integers axes = axisRange(0, rank);
  from = normalizeAxis(from, rank);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + normalizeAxis(to, rank), from);
  return axes;
}

} // namespace tenon
