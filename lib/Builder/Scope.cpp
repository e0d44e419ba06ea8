#include "Builder/Scope.h"

using namespace mlir;

namespace tenon {

static thread_local BuilderScope *current = nullptr;

BuilderScope::BuilderScope(OpBuilder &builder, Location location)
    : own(builder.getContext()), active(builder), place(location),
      outer(std::exchange(current, this)) {}

BuilderScope::BuilderScope(Operation *op)
    : own(op), active(own), place(op->getLoc()),
      outer(std::exchange(current, this)) {}

BuilderScope::~BuilderScope() { current = outer; }

OpBuilder &builder() { return current->active; }
Location location() { return current->place; }

InBlock::InBlock(Block *block) : guard(builder()) {
  if (!block->empty() && block->back().hasTrait<OpTrait::IsTerminator>())
    builder().setInsertionPoint(&block->back());
  else
    builder().setInsertionPointToEnd(block);
}

} // namespace tenon
