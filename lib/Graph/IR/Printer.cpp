#include "Graph/IR/Printer.h"

#include "IR/Signature.h"
#include "Support/Error.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

using Kind = NodeBase::Kind;

/// A longer expression gets a line and a name of its own.
constexpr size_t kLongestOperand = 72;

template <typename Printable> std::string textOf(Printable printable) {
  return llvm::formatv("{0}", printable);
}

/// The attributes of the function's argument or result that `tensor` is.
DictionaryAttr attributesOf(Value tensor) {
  if (auto argument = dyn_cast<BlockArgument>(tensor))
    if (auto function =
            dyn_cast_or_null<func::FuncOp>(argument.getOwner()->getParentOp()))
      return function.getArgAttrDict(argument.getArgNumber());
  for (OpOperand &use : tensor.getUses())
    if (auto exit = dyn_cast<func::ReturnOp>(use.getOwner()))
      return exit.getParentOp().getResultAttrDict(use.getOperandNumber());
  return {};
}

/// The name, if it cannot be misread in a formula; otherwise nothing.
std::string asIdentifier(Attribute name) {
  auto text = dyn_cast_or_null<StringAttr>(name);
  bool isPlain =
      text && !text.empty() && !llvm::isDigit(text.getValue()[0]) &&
      llvm::all_of(text, [](char letter) {
        return llvm::isAlnum(letter) || letter == '_' || letter == '.';
      });
  return isPlain ? text.str() : "";
}

std::string constantText(Attribute constant) {
  if (auto real = dyn_cast<FloatAttr>(constant))
    return concatenate(real.getValueAsDouble());
  auto integer = mlir::cast<IntegerAttr>(constant);
  return llvm::toString(integer.getValue(), 10,
                        /*Signed=*/!integer.getType().isInteger(1));
}

const char *infixOf(const NodeBase &node) {
  return node.is<arith::AddFOp, arith::AddIOp>()   ? " + "
         : node.is<arith::SubFOp, arith::SubIOp>() ? " - "
         : node.is<arith::MulFOp, arith::MulIOp>() ? " * "
         : node.is<arith::DivFOp>()                ? " / "
                                                   : nullptr;
}

/// Such as "exp", "cmpf.olt" or "extsi.i32".
std::string functionOf(const NodeBase &node, Type operandType) {
  std::string name = node.name->stripDialect().str();
  if (node.sumsBlocks)
    return "sum.by_blocks";
  if (node.kind == Kind::Reduce)
    return node.reducesBy<arith::AddFOp>() || node.reducesBy<arith::AddIOp>()
               ? "sum"
               : "reduce." + name;
  if (!node.is<arith::CmpFOp, arith::CmpIOp>())
    return node.type == operandType ? name : name + "." + textOf(node.type);
  uint64_t predicate = mlir::cast<DictionaryAttr>(node.attribute)
                           .getAs<IntegerAttr>("predicate")
                           .getInt();
  return name + "." +
         (node.is<arith::CmpFOp>()
              ? stringifyEnum(arith::CmpFPredicate(predicate))
              : stringifyEnum(arith::CmpIPredicate(predicate)))
             .str();
}

const char *textOf(Product::Packing packing) {
  switch (packing) {
  case Product::Packing::None:
    return "not packed";
  case Product::Packing::Strips:
    return "right operand in strips";
  case Product::Packing::Blocks:
    return "packed block by block";
  case Product::Packing::Sparse:
    return "right operand sparse";
  }
  return "";
}

} // namespace

void Printer::name(Value unknown, std::string name) {
  unknowns[{unknown, 0}] = std::move(name);
}

std::string Printer::nameOf(Value unknown, int64_t axis) {
  std::string &name =
      unknowns[{unknown, isa<ShapedType>(unknown.getType()) ? axis : 0}];
  if (!name.empty())
    return name;
  if (DictionaryAttr attributes = attributesOf(unknown))
    if (auto names = attributes.getAs<ArrayAttr>(attribute::kDims);
        names && size_t(axis) < names.size())
      name = asIdentifier(names[axis]);
  if (name.empty())
    name = concatenate("s", unnamedCount++);
  return name;
}

std::string Printer::nameOf(const Buffer &buffer) {
  DictionaryAttr attributes =
      buffer.tensor ? attributesOf(buffer.tensor) : nullptr;
  std::string name =
      attributes ? asIdentifier(attributes.get(attribute::kName)) : "";
  return "%" + (name.empty() ? std::to_string(buffer.number) : name);
}

std::string Printer::text(const Dim &size) {
  return size.str([&](Value leaf, int64_t axis) { return nameOf(leaf, axis); });
}

std::string Printer::text(ArrayRef<Dim> shape) {
  auto sizes =
      llvm::map_to_vector(shape, [&](const Dim &size) { return text(size); });
  return "[" + llvm::join(sizes, ", ") + "]";
}

std::string Printer::text(ArrayRef<Loop> loops, ArrayRef<int> chosen) {
  return llvm::join(llvm::map_to_vector(chosen,
                                        [&](int loop) {
                                          // The verifier prints broken stages
                                          // too.
                                          const char *kind =
                                              size_t(loop) >= loops.size() ? "?"
                                              : loops[loop].isInner        ? "d"
                                              : loops[loop].isReduction    ? "r"
                                                                        : "i";
                                          return concatenate(kind, loop);
                                        }),
                    " ");
}

std::string Printer::text(const Linear &index, ArrayRef<Loop> loops) {
  std::string sum;
  auto add = [&](StringRef term) {
    if (!sum.empty())
      sum += term.consume_front("-") ? " - " : " + ";
    sum += term;
  };
  for (const auto &[loop, step] : index.terms) {
    std::string factor = text(step);
    if (StringRef(factor).contains(" + ") || StringRef(factor).contains(" - "))
      factor = "(" + factor + ")";
    add((step == 1 ? "" : step == -1 ? "-" : factor + "*") + text(loops, loop));
  }
  if (index.offset != 0 || sum.empty())
    add(text(index.offset));
  return sum;
}

std::string Printer::text(const Access &access, ArrayRef<Loop> loops,
                          ArrayRef<int> gatheredAxes,
                          ArrayRef<std::string> gathered) {
  auto indices = llvm::map_to_vector(
      access.indices, [&](const Linear &index) { return text(index, loops); });
  for (auto [axis, value] : llvm::zip(gatheredAxes, gathered))
    if (size_t(axis) < indices.size())
      indices[axis] =
          indices[axis] == "0" ? value : indices[axis] + " + " + value;
  return (access.buffer ? nameOf(*access.buffer) : "%?") + "[" +
         llvm::join(indices, ", ") + "]";
}

std::string Printer::text(const FlatAccess &access, ArrayRef<Loop> loops,
                          ArrayRef<int> gatheredAxes,
                          ArrayRef<std::string> gathered) {
  std::string address = text(access.address, loops);
  for (auto [axis, value] : llvm::zip(gatheredAxes, gathered))
    address += " + " + text(access.buffer->strides()[axis]) + "*" + value;
  if (access.stripLoop >= 0)
    address += "; strips " + text(access.stripStride) + " apart";
  return nameOf(*access.buffer) + "[" + address + "]";
}

void Printer::declare(const Buffer &buffer, unsigned indent) {
  if (!declared.insert(&buffer).second)
    return;
  out.indent(indent) << nameOf(buffer) << ": " << buffer.element
                     << text(buffer.shape);
  if (buffer.constant)
    out << ", constant";
  if (buffer.tensor)
    out << ", external";
  if (buffer.initial)
    out << ", updates a tensor";
  if (buffer.order && !llvm::is_sorted(*buffer.order)) {
    out << ", order [";
    llvm::interleaveComma(*buffer.order, out);
    out << "]";
  }
  if (buffer.strips)
    out << ", in strips " << text(buffer.storedShape());
  if (buffer.sparse)
    out << ", constant, " << text(buffer.sparse->values->shape[0])
        << " nonzeros";
  out << "\n";
}

void Printer::declareBuffers(const Stage &stage, unsigned indent) {
  for (const Node &node : stage.nodes)
    if (node.access.buffer)
      declare(*node.access.buffer, indent);
  for (const Store &store : stage.stores)
    if (store.access.buffer)
      declare(*store.access.buffer, indent);
}

template <typename A>
void Printer::printBody(const Nest<A> &nest, unsigned indent) {
  auto loops = llvm::to_vector(llvm::concat<int>(
      nest.parallelLoops(), nest.reductionLoops(), nest.innerLoops()));
  if (!loops.empty()) {
    out.indent(indent) << "for ";
    llvm::interleaveComma(loops, out, [&](int loop) {
      out << text(nest.loops, loop) << " < " << text(nest.extent(loop));
    });
    out << "\n";
  }

  DenseMap<int, int> uses;
  for (const NodeBase &node : nest.nodes)
    for (int operand : node.operands)
      ++uses[operand];
  for (const auto &store : nest.stores)
    ++uses[store.value];

  struct Expression {
    std::string text;
    bool needsBrackets = false;
    Type type;
  };
  std::vector<Expression> written;
  auto expressionOf = [&](int number) {
    return size_t(number) < written.size()
               ? written[number]
               : Expression{concatenate("?", number)};
  };
  for (const auto &node : nest.nodes) {
    const char *infix = node.operands.size() == 2 ? infixOf(node) : nullptr;
    SmallVector<std::string> operands;
    for (int number : node.operands) {
      Expression operand = expressionOf(number);
      operands.push_back(infix && operand.needsBrackets
                             ? "(" + operand.text + ")"
                             : operand.text);
    }
    Expression own{.type = node.type};
    if (node.kind == Kind::Constant)
      own.text = constantText(node.attribute);
    else if (node.kind == Kind::Outer)
      own.text = nameOf(node.outer, 0);
    else if (node.kind == Kind::Index)
      own.text = "index(" + text(node.index, nest.loops) + ")";
    else if (node.kind == Kind::Load)
      own.text = text(node.access, nest.loops, node.gatheredAxes, operands);
    else if (node.kind == Kind::InnerSum)
      own.text = "inner_sum(" + llvm::join(operands, ", ") + ")";
    else if (node.kind == Kind::Softmax)
      own.text =
          (node.emptyRow == EmptyRow::NaN ? "softmax(" : "softmax.or_0(") +
          llvm::join(operands, ", ") + ")";
    else if (infix)
      own = {llvm::join(operands, infix), true, node.type};
    else if (node.name && !operands.empty())
      own.text = functionOf(node, expressionOf(node.operands.back()).type) +
                 "(" + llvm::join(operands, ", ") + ")";

    int number = int(written.size());
    bool isShort = node.kind == Kind::Constant || node.kind == Kind::Outer;
    bool isStoredAtOnce = nest.stores.size() == 1 &&
                          nest.stores[0].value == number && uses[number] == 1;
    if (!isShort && !isStoredAtOnce &&
        (uses[number] != 1 || own.text.size() > kLongestOperand)) {
      out.indent(indent) << "v" << number << " = " << own.text << "\n";
      own = {concatenate("v", number), false, node.type};
    }
    written.push_back(own);
  }
  for (const auto &store : nest.stores)
    out.indent(indent) << text(store.access, nest.loops) << " = "
                       << expressionOf(store.value).text << "\n";
}

template void Printer::printBody(const Nest<Access> &, unsigned);
template void Printer::printBody(const Nest<FlatAccess> &, unsigned);

void Printer::print(const Stage &stage) {
  out << "  stage " << stage.name() << "\n";
  if (stage.onlyIfNaN)
    out << "    only if " << nameOf(*stage.onlyIfNaN) << " is NaN\n";
  if (const std::optional<Product> &product = stage.product) {
    out << "    product along " << text(stage.loops, product->column) << ", "
        << textOf(product->packing);
    if (product->laneLoop >= 0)
      out << ", " << text(stage.loops, product->laneLoop) << " within a lane";
    if (product->fieldLoop >= 0)
      out << ", " << text(stage.loops, product->fieldLoop) << " within a byte";
    if (product->pairSums)
      out << ", balanced for pairs";
    out << "\n";
  }
  printBody(stage, 4);
}

void Printer::print(const Graph &graph) {
  for (const Stage &stage : graph.stages) {
    declareBuffers(stage, 2);
    print(stage);
  }
}

} // namespace tenon::tuned
