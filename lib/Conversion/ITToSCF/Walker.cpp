#include "Conversion/ITToSCF/Walker.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::it {

Scalar reduceLanes(Reduction reduction, Scalar vector, int64_t lanes) {
  while (vector.lanes() > std::max<int64_t>(lanes, 1)) {
    int64_t half = vector.lanes() / 2;
    auto part = [&](int64_t first) -> Scalar {
      return create<vector::ShuffleOp>(
                 vector.value(), vector.value(),
                 llvm::to_vector(llvm::seq(first, first + half)))
          .getResult();
    };
    vector = ta::reduce(reduction, part(0), part(half));
  }
  return lanes
             ? vector
             : Scalar(create<vector::ExtractOp>(vector.value(), 0).getResult());
}

/// In vectors a product joins its sum as one instruction. A scalar sum waits
/// for each addition, which is quicker alone.
static Scalar addTerm(std::optional<Reduction> reduction, Scalar partial,
                      Scalar term) {
  auto product = term.value().getDefiningOp<arith::MulFOp>();
  if (reduction == Reduction::Add && product && term.lanes())
    return multiplyAdd(product.getLhs(), product.getRhs(), partial);
  return reduction ? ta::reduce(*reduction, partial, term) : term;
}

static Accumulator newAccumulator(Value target, int64_t lanes) {
  Reduction reduction =
      writerOf(target).getReduction().value_or(Reduction::Add);
  return {Variable(ta::identityOf(
              reduction, withLanes(getElementTypeOrSelf(target), lanes))),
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
    return emitBlock(range, scope);
  if (!target.subscripts.empty())
    return enterResult(analysis.tree, scope,
                       [&](Scope inner) { emitBlock(range, inner, chunk); });
  Accumulator sum = scope.accumulators[target.tensor] =
      newAccumulator(target.tensor, 0);
  emitBlock(range, scope, chunk);
  operands.tensors[target.tensor]->values.store(
      0, select(sum.present.get(), sum.value.get(),
                ta::identityOf(TreeOp(analysis.tree).getBackground(),
                               sum.value.type())));
  covers = true;
}

void Walker::emitBlock(llvm::iterator_range<Block::iterator> range, Scope scope,
                       std::optional<Range> chunk) {
  SmallVector<RowWorkspace *> rows;
  for (Operation &op : range) {
    if (auto workspace = dyn_cast<WorkspaceOp>(op)) {
      if (!workspace.getSize())
        scope.accumulators[workspace] =
            newAccumulator(workspace, scope.lanes.count);
      else if (!isa<TreeOp>(op.getParentOp()))
        rows.push_back(operands.rows[workspace].get());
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
  for (RowWorkspace *row : rows)
    row->clear();
}

void Walker::sortRowsWrittenBy(Operation *op) {
  for (WorkspaceOp row : op->getBlock()->getOps<WorkspaceOp>()) {
    if (!row.getSize() || !op->isAncestor(writerOf(row)) ||
        analysis.isLookup(row))
      continue;
    bool appends = operands.assembler && !isCounting();
    if (appends || !analysis.isReadAlone(row))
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
                   ? operands.rows.at(access.tensor)->lookUp(coordinate)
                   : operands.tensors.at(access.tensor)
                         ->levels[cursor.level]
                         ->find(cursor, coordinate);
    }
  }
}

Scalar Walker::isPresent(int access, const Scope &scope) const {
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
  const Cursor &cursor = scope.cursors[analysis.numberOf(access)];
  if (isWorkspace(access.tensor)) {
    const RowWorkspace &row = *operands.rows.at(access.tensor);
    return {choose(
                cursor.present, [&] { return row.valueAt(cursor.position); },
                [&] { return row.identity(); }),
            cursor.present};
  }
  const Buffer &values = operands.tensors.at(access.tensor)->values;
  Lanes lanes = lanesOf(access, scope);
  return {
      choose(
          cursor.present, [&] { return values.load(cursor.position, lanes); },
          [&] {
            return constant(0, withLanes(values.elementType(), lanes.count));
          }),
      cursor.present};
}

void Walker::accumulate(const Accumulator &sum,
                        std::optional<Reduction> reduction, Scalar value,
                        const Scope &scope) const {
  Scalar partial = sum.value.get();
  if (sum.isPartial) {
    value = splat(value, scope.lanes.count);
    if (scope.lanes.mask)
      value = select(scope.lanes.mask, value,
                     ta::identityOf(*reduction, value.type()));
    value = reduceLanes(*reduction, value, partial.lanes());
  }
  sum.value.set(addTerm(reduction, partial, value));
  sum.present.set(1);
}

void Walker::write(ComputeOp statement, Scalar value, const Scope &scope) {
  Access target = targetOf(statement);
  std::optional<Reduction> reduction = statement.getReduction();
  if (target.subscripts.empty())
    return accumulate(scope.accumulators.at(target.tensor), reduction, value,
                      scope);
  if (isWorkspace(target.tensor))
    return operands.rows[target.tensor]->add(
        coordinateOf(target.subscripts[0], scope), value);
  Lanes lanes = lanesOf(target, scope);
  if (operands.assembler)
    return operands.assembler->write(scope.place, value, lanes);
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
    value = addTerm(reduction, values.load(position, lanes), value);
  values.store(position, value, lanes);
}

Element Walker::compute(ComputeOp statement, const Scope &scope) const {
  SmallVector<Element> elements;
  for (const Access &input : inputsOf(statement))
    elements.push_back(read(input, scope));
  return ta::inlineBody(statement.getBody(), elements, [&](Value value) {
    return isLabel(value) ? scope.labels.at(value).value() : Value();
  });
}

void Walker::emitStatement(ComputeOp statement, Scope scope) {
  SmallVector<Access> inputs = inputsOf(statement);
  Access target = targetOf(statement);
  if (statement == analysis.result && !operands.assembler &&
      !target.subscripts.empty()) {
    bool writesAll = scope.place.isExhaustive && !statement.getReduction() &&
                     target.isPermutation();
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
      return write(statement,
                   copiesSum ? value
                             : select(present, value,
                                      ta::identityOf(background, value.type())),
                   scope);
    }
  }
  guard(analysis.presenceOf(statement), scope, [&](Scope inner) {
    Element term = compute(statement, inner);
    ifThen(term.present, [&] { write(statement, term.value, inner); });
  });
}

} // namespace tenon::it
