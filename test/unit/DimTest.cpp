#include "Builder/Dim.h"
#include "mlir/IR/BuiltinTypes.h"

#include <gtest/gtest.h>

using namespace tenon;

namespace {

class DimTest : public testing::Test {
protected:
  mlir::MLIRContext context;
  mlir::Block block;
  mlir::Value tensor = block.addArgument(
      mlir::RankedTensorType::get(
          {mlir::ShapedType::kDynamic, mlir::ShapedType::kDynamic},
          mlir::Float32Type::get(&context)),
      mlir::UnknownLoc::get(&context));
  Dim n = dimOf(tensor, 0), m = dimOf(tensor, 1);
};

TEST_F(DimTest, EqualPolynomialsCompareEqual) {
  EXPECT_TRUE((n + 1) * (m + 2) == 2 + m + n * 2 + m * n);
  EXPECT_FALSE(n == m);
  EXPECT_EQ((n - n).constant(), 0);
}

TEST_F(DimTest, DividesExactly) {
  EXPECT_TRUE(*exactQuotient(n * m * 384, n * 12) == m * 32);
  EXPECT_TRUE(*exactQuotient((n + 1) * m, n + 1) == m);
  EXPECT_FALSE(exactQuotient(n * 3, 2));
}

TEST_F(DimTest, MergesNestedDivisions) {
  EXPECT_TRUE(floorDiv(floorDiv(n + 1, 2) + 1, 2) == floorDiv(n + 3, 4));
  EXPECT_TRUE(floorDiv(n * 4 + 7, 2) == n * 2 + 3);
}

TEST_F(DimTest, UsesThatExtentsAreNotNegative) {
  EXPECT_TRUE(max(n, 0) == n);
  EXPECT_TRUE(min(min(n, 512), n) == min(n, 512));
  EXPECT_FALSE((n - 1).isNonNegative());
}

} // namespace
