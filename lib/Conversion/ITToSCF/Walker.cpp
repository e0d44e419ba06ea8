#include "Conversion/ITToSCF/Walker.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tenon::it {

/// Targets with vectors this wide have masked loads.
static constexpr int64_t kLeastMaskedBytes = 32;

static Accumulator newAccumulator(Value target, int64_t lanes) {
  Reduction reduction =
      writerOf(target).getReduction().value_or(Reduction::Add);
  return {Variable(Numbers(target).identity(reduction, lanes)),
          Variable(ta::flag(false))};
}

Walker::Walker(const TreeAnalysis &analysis, Operands operands,
               int64_t vectorBytes)
    : analysis(analysis), operands(std::move(operands)),
      vectorBytes(vectorBytes) {}

void Walker::emitRoot(llvm::iterator_range<Block::iterator> range,
                      std::optional<Range> chunk) {
  Scope scope;
  scope.place.position = indexConstant(0);
  scope.cursors.assign(analysis.accesses.size(),
                       {0, indexConstant(0), {}, ta::flag(true)});
  Access target = targetOf(analysis.result);
  auto writesResult = [&](Operation &op) {
    return op.isAncestor(analysis.result);
  };
  if (llvm::none_of(range, writesResult))
    return emitBlock(range, scope, chunk);
  if (!target.subscripts.empty())
    return enterResult(analysis.tree, scope,
                       [&](Scope inner) { emitBlock(range, inner, chunk); });
  Accumulator sum = scope.accumulators[target.tensor] =
      newAccumulator(target.tensor, 0);
  emitBlock(range, scope, chunk);
  operands.tensors[target.tensor]->values.store(
      0, select(sum.present.get(), sum.value.get(),
                Numbers(target.tensor)
                    .identity(TreeOp(analysis.tree).getBackground())));
  covers = true;
}

void Walker::emitBlock(llvm::iterator_range<Block::iterator> range, Scope scope,
                       std::optional<Range> chunk) {
  SmallVector<WorkspaceOp> rows;
  for (Operation &op : range) {
    if (auto workspace = dyn_cast<WorkspaceOp>(op)) {
      if (!workspace.getSize())
        scope.accumulators[workspace] =
            newAccumulator(workspace, scope.lanes.count);
      else if (!isa<TreeOp>(op.getParentOp()))
        rows.push_back(workspace);
      continue;
    }
    Scope inner = scope;
    resolve(analysis.accessesInside(&op), inner);
    if (auto nest = dyn_cast<IndicesOp>(op))
      emitLoop(nest, 0, inner, chunk);
    else
      emitStatement(mlir::cast<ComputeOp>(op), inner);
    sortRowsWrittenBy(&op);
  }
  for (WorkspaceOp row : rows)
    operands.rows[row]->clear(analysis.isDrained(row));
}

void Walker::sortRowsWrittenBy(Operation *op) {
  for (WorkspaceOp row : op->getBlock()->getOps<WorkspaceOp>()) {
    // A row at the root may be kept for a later run.
    bool appends = isa<TreeOp>(op->getParentOp())
                       ? !isCounting()
                       : operands.assembler && !isCounting();
    if (row.getSize() && op->isAncestor(writerOf(row)) &&
        row.getResult() != operands.unsorted &&
        analysis.needsSorting(row, appends))
      operands.rows[row]->sort(vectorBytes);
  }
}

Scalar Walker::coordinateOf(const Subscript &subscript,
                            const Scope &scope) const {
  Scalar at = isLabel(subscript.index) ? scope.labels.lookup(subscript.index)
                                       : Scalar(subscript.index);
  return at.isNull() ? at : subscript.coordinateAt(at);
}

void Walker::resolve(ArrayRef<int> accesses, Scope &scope) const {
  for (int number : accesses) {
    const Access &access = analysis.accesses[number];
    SmallVector<Subscript, 4> subscripts = access.byLevel();
    Cursor &cursor = scope.cursors[number];
    while (cursor.level < int64_t(subscripts.size())) {
      Scalar coordinate = coordinateOf(subscripts[cursor.level], scope);
      if (coordinate.isNull())
        break;
      cursor = isWorkspace(access.tensor)
                   ? operands.rows.at(access.tensor)->find(cursor, coordinate)
                   : operands.tensors.at(access.tensor)
                         ->levels[cursor.level]
                         ->find(cursor, coordinate);
    }
  }
}

Scalar Walker::isPresent(int access, const Scope &scope) const {
  if (access >= int(analysis.accesses.size()))
    return analysis.flags[access - analysis.accesses.size()];
  auto sum = scope.accumulators.find(analysis.accesses[access].tensor);
  return sum == scope.accumulators.end() ? scope.cursors[access].present
                                         : sum->second.present.get();
}

Scalar Walker::evaluate(const Presence &presence,
                        function_ref<Scalar(int)> operand) const {
  return presence.fold(ta::flag(true), ta::flag(false), operand, std::bit_and(),
                       std::bit_or());
}

void Walker::guard(const Presence &presence, Scope scope,
                   function_ref<void(Scope)> body) {
  Scalar holds =
      evaluate(presence, [&](int access) { return isPresent(access, scope); });
  scope.place.isExhaustive &= holds.constantInteger() == 1;
  ifThen(holds, [&] {
    for (auto [access, cursor] : llvm::enumerate(scope.cursors))
      if (presence.needs(access))
        cursor.present = ta::flag(true);
    body(scope);
  });
}

void Walker::enterResult(Operation *op, Scope scope,
                         function_ref<void(Scope)> body) {
  if (!operands.assembler || !op->isAncestor(analysis.result))
    return body(scope);
  auto coordinates = [&](const Subscript &subscript) {
    return coordinateOf(subscript, scope);
  };
  operands.assembler->descend(scope.place, coordinates,
                              [&](Assembler::Place place) {
                                Scope inner = scope;
                                inner.place = place;
                                body(inner);
                              });
}

static Lanes lanesOf(const Access &access, const Scope &scope) {
  return scope.vectorLabel && access.uses(scope.vectorLabel) ? scope.lanes
                                                             : Lanes();
}

Element Walker::read(const Access &access, const Scope &scope) const {
  if (auto sum = scope.accumulators.find(access.tensor);
      sum != scope.accumulators.end())
    return {sum->second.value.get(), sum->second.present.get()};
  int number = analysis.numberOf(access);
  const Cursor &cursor = scope.cursors[number];
  if (scope.gathered.contains(number))
    return scope.gathered.at(number);
  if (isWorkspace(access.tensor)) {
    const RowWorkspace &row = *operands.rows.at(access.tensor);
    Lanes lanes = lanesOf(access, scope);
    return {choose(
                cursor.present,
                [&] { return row.valueAt(cursor.position, lanes); },
                [&] { return row.identity(lanes.count); }),
            cursor.present};
  }
  const Buffer &values = operands.tensors.at(access.tensor)->values;
  Lanes lanes = lanesOf(access, scope);
  // Whether a merged list has the coordinate is not foreseeable, so a masked
  // load, where the target has them, takes the place of a branch.
  if (Numbers numbers(access.tensor); vectorBytes >= kLeastMaskedBytes &&
                                      !lanes.count && cursor.isMerged &&
                                      !cursor.present.constantInteger())
    return {
        numbers.laneOf(
            values.load(
                cursor.position,
                {2, firstLanes(toIndex(cursor.present).asUnsigned(false), 2)}),
            0),
        cursor.present};
  if (Numbers numbers(access.tensor); cursor.isReadable)
    return {numbers.select(cursor.present, values.load(cursor.position, lanes),
                           constant(0, numbers.held(lanes.count))),
            cursor.present};
  return {choose(
              cursor.present,
              [&] { return values.load(cursor.position, lanes); },
              [&] {
                return constant(0, Numbers(access.tensor).held(lanes.count));
              }),
          cursor.present};
}

void Walker::accumulate(Value target, std::optional<Reduction> reduction,
                        Scalar value, const Scope &scope) const {
  const Accumulator &sum = scope.accumulators.at(target);
  Numbers numbers(target);
  Scalar partial = sum.value.get();
  if (sum.isPartial) {
    value = numbers.spread(value, scope.lanes.count);
    if (scope.lanes.mask)
      value =
          numbers.select(scope.lanes.mask, value, numbers.identity(*reduction));
    value = numbers.reduceLanes(*reduction, value, numbers.lanesOf(partial));
  }
  sum.value.set(numbers.accumulate(reduction, partial, value));
  sum.present.set(1);
}

void Walker::writeRow(const Access &target, Scalar value, const Scope &scope) {
  Scalar offset = indexConstant(0);
  bool isWrittenWhole = true;
  for (auto [subscript, size] : llvm::drop_begin(llvm::zip(
           target.subscripts,
           mlir::cast<ShapedType>(target.tensor.getType()).getShape()))) {
    offset = offset * size + coordinateOf(subscript, scope);
    isWrittenWhole &= analysis.isUniform(subscript.index);
  }
  operands.rows[target.tensor]->add(coordinateOf(target.subscripts[0], scope),
                                    value,
                                    {offset, lanesOf(target, scope),
                                     offset == 0 || ta::flag(!isWrittenWhole)});
}

void Walker::write(ComputeOp statement, Scalar value, const Scope &scope) {
  Access target = targetOf(statement);
  std::optional<Reduction> reduction = statement.getReduction();
  if (target.subscripts.empty())
    return accumulate(target.tensor, reduction, value, scope);
  if (isWorkspace(target.tensor))
    return writeRow(target, value, scope);
  Lanes lanes = lanesOf(target, scope);
  if (operands.assembler)
    return operands.assembler->write(scope.place, value, lanes,
                                     reduction.has_value());
  if (operands.epilogue)
    return operands.epilogue(
        llvm::map_to_vector<4>(target.subscripts,
                               [&](const Subscript &subscript) {
                                 return coordinateOf(subscript, scope);
                               }),
        value, lanes);
  const Buffer &values = operands.tensors[target.tensor]->values;
  Scalar position = scope.cursors.back().position;
  if (reduction)
    value = Numbers(target.tensor)
                .accumulate(reduction, values.load(position, lanes), value);
  values.store(position, value, lanes);
}

namespace {

/// Drops the choices of 0 for a missing entry where the value already is 0.
/// Between real numbers x86 makes each a branch, which a merge cannot foresee.
class AbsentZeros {
public:
  void note(const Element &element) { flags[element.value] = element.present; }

  Value repeat(Operation &op, ArrayRef<Value> operands) {
    if (isa<arith::SelectOp>(op) &&
        matchPattern(operands[2], m_PosZeroFloat()) &&
        isZeroUnless(operands[1], operands[0]))
      return operands[1];
    return repeatHeld(op, operands);
  }

private:
  bool isZeroUnless(Value value, Value flag) const {
    Operation *sum = value.getDefiningOp();
    auto either = flag.getDefiningOp<arith::OrIOp>();
    return flags.lookup(value) == flag ||
           (either && isa_and_nonnull<arith::AddFOp, arith::SubFOp>(sum) &&
            isZeroUnless(sum->getOperand(0), either.getLhs()) &&
            isZeroUnless(sum->getOperand(1), either.getRhs()));
  }

  DenseMap<Value, Value> flags;
};

} // namespace

Element Walker::compute(ComputeOp statement, const Scope &scope) const {
  SmallVector<Element> elements;
  AbsentZeros zeros;
  for (const Access &input : inputsOf(statement)) {
    elements.push_back(read(input, scope));
    if (!isWorkspace(input.tensor) && ta::isSparse(input.tensor))
      zeros.note(elements.back());
  }
  auto substitute = [&](Value value) -> Value {
    if (isLabel(value))
      return scope.labels.at(value);
    bool isOutside = value.getParentRegion() != &statement.getBody();
    return isOutside && isa<ComplexType>(value.getType()) ? hold(value).value()
                                                          : Value();
  };
  return ta::inlineBody(statement.getBody(), elements, substitute,
                        [&](Operation &op, ArrayRef<Value> operands) {
                          return zeros.repeat(op, operands);
                        });
}

void Walker::emitStatement(ComputeOp statement, Scope scope) {
  SmallVector<Access> inputs = inputsOf(statement);
  Access target = targetOf(statement);
  if (statement == analysis.result && !operands.assembler &&
      !target.subscripts.empty()) {
    bool writesAll = scope.place.isExhaustive && !operands.keepsOld &&
                     !statement.getReduction() && target.isPermutation();
    covers = covers.value_or(true) && writesAll;
    if (writesAll) {
      // An empty sum already is the background.
      Reduction background = TreeOp(analysis.tree).getBackground();
      bool copiesSum =
          inputs.size() == 1 && isWorkspace(inputs[0].tensor) &&
          writerOf(inputs[0].tensor).getReduction() == background &&
          yieldOf(statement).value.value() ==
              statement.getBody().getArgument(0) &&
          yieldOf(statement).present.value() ==
              statement.getBody().getArgument(1);
      auto [value, present] = compute(statement, scope);
      Numbers numbers(target.tensor);
      return write(statement,
                   copiesSum ? value
                             : numbers.select(present, value,
                                              numbers.identity(background)),
                   scope);
    }
  }
  guard(analysis.presenceOf(statement), scope, [&](Scope inner) {
    Element term = compute(statement, inner);
    ifThen(term.present, [&] { write(statement, term.value, inner); });
  });
}

} // namespace tenon::it
