#include "Conversion/ONNXToLinalg/Sequence.h"

#include "Builder/Reduce.h"
#include "Builder/Reshape.h"
#include "Support/Error.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

Value asVectorOfAnyLength(const Tensor &x) {
  return castTo(
      RankedTensorType::get(ShapedType::kDynamic, storageType(x.element())),
      x.value());
}

Tensor rowOfSizes(const Tensor &item) {
  return unsqueeze(fromDims(item.shape()), 0);
}

/// `x` with `count` entries from `start` on replaced by `part`, of `length` in
/// all.
Tensor splice(const Tensor &x, const Dim &length, const Dim &start,
              const Dim &count, const Tensor &part) {
  return concat({slice(x, 0, 0, start), part,
                 slice(x, 0, start + count, length - start - count)},
                0);
}

} // namespace

CommonSizes intersect(const CommonSizes &a, const CommonSizes &b) {
  if (a.size() != b.size())
    fail("tensors of ranks ", a.size(), " and ", b.size(),
         " meet where the rank has to be known at compile time");
  CommonSizes common;
  for (auto [left, right] : llvm::zip(a, b))
    common.push_back(left == right ? left : std::nullopt);
  return common;
}

Sequence::Sequence(Type element, Tensors items)
    : elementType(element), listed(std::make_shared<Tensors>(std::move(items))),
      listedCount(listed->size()) {}

Sequence::Sequence(Type element, CommonSizes sizes, ValueRange packed)
    : elementType(element), shared(std::move(sizes)), data(packed[0], element),
      table(packed[1]), used(max(Dim::of(packed[2]), 0)) {}

std::optional<ArrayRef<Tensor>> Sequence::items() const {
  if (!listed)
    return std::nullopt;
  return ArrayRef(*listed).take_front(listedCount);
}

Dim Sequence::length() const {
  return listed ? Dim(listedCount) : table.size(0);
}

std::optional<CommonSizes> Sequence::commonSizes() const {
  if (!listed)
    return shared;
  std::optional<CommonSizes> common;
  for (ArrayRef<Tensor> all = *items(); const Tensor &item : all) {
    CommonSizes own = join<std::optional<Dim>>(item.shape());
    common = common ? intersect(*common, own) : own;
  }
  return common;
}

Sequence Sequence::packed(int64_t rank) const {
  if (!listed)
    return *this;
  Sequence result(elementType);
  result.listed.reset();
  result.shared = commonSizes().value_or(CommonSizes(rank));
  Tensors elements{empty({0}, elementType)},
      rows{empty({0, rank}, builder().getI64Type())};
  for (ArrayRef<Tensor> all = *items(); const Tensor &item : all) {
    elements.push_back(flatten(item));
    rows.push_back(rowOfSizes(item));
  }
  result.data = concat(elements, 0);
  result.table = concat(rows, 0);
  result.used = result.data.size(0);
  return result;
}

Values Sequence::pack(int64_t rank) const {
  Sequence flat = packed(rank);
  auto tableType = RankedTensorType::get({ShapedType::kDynamic, rank},
                                         builder().getI64Type());
  return {asVectorOfAnyLength(flat.data), castTo(tableType, flat.table.value()),
          flat.used.scalar()};
}

Dim Sequence::offsetOf(const Dim &position) const {
  if (position == length())
    return used;
  if (llvm::all_of(shared, std::mem_fn(&std::optional<Dim>::has_value)))
    return position * product(llvm::map_to_vector<4>(
                          shared, [](const auto &size) { return *size; }));
  return max(toDim(onlyElement(
                 reduceSum(reduceProduct(slice(table, 0, 0, position), 1), 0))),
             0);
}

Tensor Sequence::at(const Dim &position) const {
  if (listed && !listedCount)
    fail("the sequence is empty");
  if (listed)
    return position.isConstant() ? (*listed)[*position.constant()]
                                 : packed(listed->front().rank()).at(position);
  Dims shape;
  for (auto [axis, size] : llvm::enumerate(shared))
    shape.push_back(size ? *size
                         : max(toDim(table.at({position.scalar(), axis})), 0));
  // The table may be a caller's.
  Dim offset = offsetOf(position);
  requireAtMost(0, product(shape), "the sequence's sizes are too large");
  requireAtMost(offset, used - product(shape),
                "the sequence has fewer elements than its sizes say");
  return reshape(slice(data, 0, offset, product(shape)), shape);
}

Sequence Sequence::inserted(const Dim &position, const Tensor &item) const {
  if (item.element() != elementType && length() != 0)
    fail("a tensor of ", elementName(item.element()),
         " cannot join a sequence of ", elementName(elementType));
  if (listed && listedCount && position == listed->size()) {
    Sequence longer = *this;
    longer.listed->push_back(item);
    ++longer.listedCount;
    return longer;
  }
  if (listed && (position.isConstant() || !listedCount)) {
    Tensors longer(*items());
    longer.insert(longer.begin() + position.constant().value_or(0), item);
    return {item.element(), longer};
  }
  Sequence result = packed(item.rank());
  result.shared =
      intersect(result.shared, join<std::optional<Dim>>(item.shape()));
  if (listed)
    return packed(item.rank()).inserted(position, item);
  result.used = used + item.count();
  result.table = splice(table, length(), position, 0, rowOfSizes(item));
  if (position != length()) {
    result.data = splice(data, used, offsetOf(position), 0, flatten(item));
    return result;
  }
  // The room doubles, so that appending in a loop takes linear time.
  Values room = ifElse(
      result.used.scalar() <= data.size(0).scalar(),
      [&] { return Values{asVectorOfAnyLength(data)}; },
      [&] {
        return Values{
            asVectorOfAnyLength(overwrite(empty({result.used * 2}, elementType),
                                          0, 0, slice(data, 0, 0, used)))};
      });
  result.data = overwrite(Tensor(room[0], elementType), 0, used, flatten(item));
  return result;
}

Sequence Sequence::erased(const Dim &position) const {
  if (listed && !listedCount)
    fail("the sequence is empty");
  if (listed && !position.isConstant())
    return packed(listed->front().rank()).erased(position);
  if (listed) {
    Tensors shorter(*items());
    shorter.erase(shorter.begin() + *position.constant());
    return {elementType, shorter};
  }
  Sequence result = *this;
  Dim count = at(position).count();
  result.data =
      splice(data, used, offsetOf(position), count, empty({0}, elementType));
  result.table = splice(table, length(), position, 1,
                        empty({0, table.size(1)}, table.element()));
  result.used = result.data.size(0);
  return result;
}

Tensor Sequence::stacked(const Dim &count) const {
  if (listed && !listedCount)
    fail("the sequence is empty");
  if (listed)
    return stack(*items(), 0);
  Dims shape{count};
  for (auto [axis, size] : llvm::enumerate(shared)) {
    if (size) {
      shape.push_back(*size);
      continue;
    }
    Tensor column = take(table, 1, axis);
    Scalar largest = max(onlyElement(reduceMax(column, 0)), 0);
    requireAll(
        column, [&](Scalar own) { return own == largest; },
        "the tensors to join differ in size along axis " + Twine(axis));
    shape.push_back(max(toDim(largest), 0));
  }
  return reshape(slice(data, 0, 0, used), shape);
}

} // namespace tenon::onnx
