// Sequences and optionals.
#include "Builder/Indexing.h"
#include "Conversion/ONNXToLinalg/Families.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

/// Input `index` as a position from `-length` up to `last`, which is the
/// default.
Dim position(Node &node, size_t index, const Dim &last) {
  Dim length = node.datum(0).sequence().length(),
      given = node.has(index) ? node.dim(index) : last;
  requireAtMost(given, last, "position {0} is past the last one, {1}");
  requireAtMost(-length, given, "position {1} is before the first one, {0}");
  requireAtMost(0, last, "the sequence is empty");
  return fromEnd(given, length);
}

Tensor sequenceAt(Node &node) {
  const Sequence &sequence = node.datum(0).sequence();
  return sequence.at(position(node, 1, sequence.length() - 1));
}

Sequence sequenceInsert(Node &node) {
  const Sequence &sequence = node.datum(0).sequence();
  return sequence.inserted(position(node, 2, sequence.length()), node.input(1));
}

Sequence sequenceErase(Node &node) {
  const Sequence &sequence = node.datum(0).sequence();
  return sequence.erased(position(node, 1, sequence.length() - 1));
}

/// Cuts `x` along `axis` into parts whose sizes are an i64 vector.
Sequence cut(const Tensor &x, int64_t axis, const Tensor &lengths,
             std::optional<Dim> common, bool keepsAxis) {
  constexpr int64_t kMaxListed = 256;
  requireAll(
      lengths,
      [&](Scalar length) {
        return length >= 0 && toIndex(length) <= x.size(axis).scalar();
      },
      "a part's size is out of range");
  auto item = [&](const Tensor &part) {
    return keepsAxis ? part : squeeze(part, axis);
  };
  if (lengths.count().isConstant() &&
      lengths.count().constant() <= kMaxListed) {
    Dims sizes =
        common ? Dims(*lengths.count().constant(), *common) : toDims(lengths);
    return {x.element(), llvm::map_to_vector<2>(split(x, axis, sizes), item)};
  }
  CommonSizes sizes =
      replaced(join<std::optional<Dim>>(x.shape()), axis, common);
  if (!keepsAxis)
    sizes.erase(sizes.begin() + axis);
  Values initial = Sequence(x.element()).pack(sizes.size());
  initial.push_back(indexConstant(0));
  Values done = forLoop(
      0, lengths.size(0).scalar(), 1, initial, [&](Scalar index, Values now) {
        Sequence parts(x.element(), sizes, now);
        Dim length = common.value_or(max(toDim(lengths.at(index)), 0));
        Values next =
            parts
                .inserted(parts.length(),
                          item(slice(x, axis, toDim(now.back()), length)))
                .pack(sizes.size());
        next.push_back(Scalar(now.back()) + length.scalar());
        return next;
      });
  return {x.element(), sizes, done};
}

Sequence splitToSequence(Node &node) {
  Tensor x = node.input(0);
  Type i64 = builder().getI64Type();
  int64_t axis = node.axis("axis", 0);
  bool keepsAxis = node.flag("keepdims", true) || node.has(1);
  Dim total = x.size(axis);
  if (node.has(1) && node.input(1).rank() > 0) {
    Tensor lengths = convert(node.input(1, 1), i64);
    requireEqual(toDim(onlyElement(reduceSum(lengths, 0))), total,
                 "the parts add up to {0} but the axis has size {1}");
    return cut(x, axis, lengths, std::nullopt, true);
  }
  Dim chunk = node.has(1) ? node.dim(1) : 1;
  requireAtMost(1, chunk, "the parts cannot have size {1}");
  Tensor lengths =
      generateFrom({}, {ceilDiv(total, max(chunk, 1))}, i64, [&](Position at) {
        return min(chunk.scalar(), total.scalar() - at[0] * chunk.scalar());
      });
  return cut(x, axis, lengths,
             exactQuotient(total, chunk) ? std::optional(chunk) : std::nullopt,
             keepsAxis);
}

Tensor concatFromSequence(Node &node) {
  const Sequence &sequence = node.datum(0).sequence();
  requireAtMost(1, sequence.length(), "the sequence is empty");
  int64_t axis = node.integer("axis");
  if (node.flag("new_axis"))
    return moveAxis(sequence.stacked(sequence.length()), 0, axis);
  if (sequence.items())
    return concat(*sequence.items(), axis);

  Tensor first = sequence.at(0);
  axis = normalizeAxis(axis, first.rank());
  Scalar count = sequence.length().scalar();
  Dim total =
      max(toDim(forLoop(0, count, 1, {indexConstant(0)},
                        [&](Scalar index, Values sum) {
                          return Values{
                              Scalar(sum[0]) +
                              sequence.at(toDim(index)).size(axis).scalar()};
                        })[0]),
          0);
  Tensor room = empty(replaced(first.shape(), axis, total), first.element());
  Values done = forLoop(
      0, count, 1, {room.value(), indexConstant(0)},
      [&](Scalar index, Values now) {
        Tensor item = sequence.at(toDim(index));
        item = withShape(item, replaced(first.shape(), axis, item.size(axis)),
                         "an item");
        return Values{overwrite({now[0], room.element(), room.shape()}, axis,
                                toDim(now[1]), item)
                          .value(),
                      Scalar(now[1]) + item.size(axis).scalar()};
      });
  return {done[0], room.element(), room.shape()};
}

Datum optional(Node &node) {
  Type type = node.type("type");
  if (!node.has(0) && !type)
    fail("it needs an input or the attribute \"type\"");
  Datum datum = node.has(0) ? node.datum(0) : Layout::of(type).placeholder();
  datum.present = constant(node.has(0), builder().getI1Type());
  return datum;
}

Tensor optionalHasElement(Node &node) {
  return fromElements({}, builder().getI1Type(),
                      node.has(0) && node.datum(0).isOptional()
                          ? node.datum(0).present
                          : node.has(0));
}

Datum optionalGetElement(Node &node) {
  Datum datum = node.datum(0);
  if (datum.isOptional())
    require(std::exchange(datum.present, {}), "the optional is empty");
  return datum;
}

} // namespace

Lowerings containerLowerings() {
  return {
      {"ConcatFromSequence", concatFromSequence},
      {"Optional", optional},
      {"OptionalGetElement", optionalGetElement},
      {"OptionalHasElement", optionalHasElement},
      {"SequenceAt", sequenceAt},
      {"SequenceConstruct",
       [](Node &node) {
         return Sequence(node.input(0).element(), node.inputs());
       }},
      {"SequenceEmpty",
       [](Node &node) {
         return Sequence(node.type("dtype", builder().getF32Type()));
       }},
      {"SequenceErase", sequenceErase},
      {"SequenceInsert", sequenceInsert},
      {"SequenceLength",
       [](Node &node) {
         return reshape(fromDims(node.datum(0).sequence().length()), {});
       }},
      {"SplitToSequence", splitToSequence},
  };
}

} // namespace tenon::onnx
