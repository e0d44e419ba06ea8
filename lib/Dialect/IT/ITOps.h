#ifndef TENON_DIALECT_IT_ITOPS_H
#define TENON_DIALECT_IT_ITOPS_H

#include "Dialect/TA/TAOps.h"

#include "Dialect/IT/ITDialect.h.inc"

#define GET_OP_CLASSES
#include "Dialect/IT/ITOps.h.inc"

#endif // TENON_DIALECT_IT_ITOPS_H
