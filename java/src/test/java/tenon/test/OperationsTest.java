package tenon.test;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static tenon.ElementType.BOOLEAN;
import static tenon.ElementType.BYTE;
import static tenon.ElementType.FLOAT;
import static tenon.ElementType.INT;
import static tenon.ElementType.LONG;

import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import tenon.Tenon;
import tenon.TenonException;
import tenon.Tensor;

/** Expected values are worked out from NumPy's and Java's definitions. */
class OperationsTest {
  private static final Tensor X = Tensor.of(new float[] {1, 2, 3, 4, 5, 6}, 2, 3);
  private static final Tensor IMAGE = Tensor.of(counting(16), 1, 4, 4, 1);

  private static float[] counting(int count) {
    float[] values = new float[count];
    IntStream.range(0, count).forEach(index -> values[index] = index);
    return values;
  }

  /** Eagerly, compiled, and compiled with its first axis dynamic. */
  private static void check(String expected, Tensor input, UnaryOperator<Tensor> method) {
    assertEquals(expected, method.apply(input).toString().replace(".0", ""));
    for (boolean isDynamic : new boolean[] {false, true}) {
      try (var compiled = Tenon.compile(method)) {
        Tensor result = (isDynamic ? compiled.dynamic(0, 0) : compiled).apply(input);
        assertEquals(expected, result.toString().replace(".0", ""));
      }
    }
  }

  @Test
  void arithmeticBroadcasts() {
    Tensor row = Tensor.of(new float[] {1, 0, -1});
    check("float[2, 3] {0, 0.5, 1, 1.5, 1.5, 1.5}", X, x -> x.sub(row.abs()).add(row.abs()).sub(1).div(2).minimum(1.5));
    check("float[2, 3] {1, 0, 0, 4, 0, 0}", X, x -> x.mul(row).relu());
    check("int[3] {-3, 0, 3}", Tensor.of(new int[] {-7, 1, 7}), x -> x.div(2));
    check("long[1] {12000000003}", Tensor.of(new long[] {4000000001L}), x -> x.mul(3));
    check("byte[2] {-128, 4}", Tensor.of(new byte[] {127, 3}), x -> x.add(1));
  }

  @Test
  void comparisonsSelectAndCasts() {
    check("float[2, 3] {-1, -2, 3, 4, -5, -6}", X, x -> x.greater(2).and(x.less(5)).select(x, x.neg()));
    Tensor odd = Tensor.of(new float[] {2.7f, -2.7f, Float.NaN, 1e20f, 300});
    check("int[5] {2, -2, 0, 2147483647, 300}", odd, x -> x.cast(INT));
    check("byte[5] {2, -2, 0, -1, 44}", odd, x -> x.cast(BYTE));
    check("long[2] {0, 1}", Tensor.of(new int[] {0, -4}), x -> x.cast(BOOLEAN).cast(LONG));
    Tensor flags = Tensor.of(new boolean[] {true, false, false, true, true, false}, 2, 3);
    check("float[2, 3] {0, 1, 1, 1, 1, 0}", X, x -> x.less(4).xor(flags).cast(FLOAT));
  }

  @Test
  void functions() {
    try (var all = Tenon.compile((Tensor x) -> Tensor.concat(0, x.exp(), x.log(), x.sqrt(), x.tanh(), x.sin(), x.sigmoid(), x.pow(1.5), x.gelu()))) {
      double[] expected = {Math.exp(2), Math.log(2), Math.sqrt(2), Math.tanh(2), Math.sin(2), 1 / (1 + Math.exp(-2)), Math.pow(2, 1.5), 1.9544997361};
      float[] actual = all.apply(Tensor.of(new float[] {2})).toFloatArray();
      assertArrayEquals(expected, IntStream.range(0, actual.length).mapToDouble(i -> actual[i]).toArray(), 1e-5);
    }
  }

  @Test
  void productsOfAnyRank() {
    Tensor vector = Tensor.of(new float[] {1, 0, 2});
    Tensor batch = Tensor.of(counting(6), 2, 3, 1);
    check("float[2] {7, 16}", X, x -> x.matmul(vector));
    check("float[2, 2] {14, 32, 32, 77}", X, x -> x.matmul(x.transpose()));
    check("float[2, 2, 1] {8, 17, 26, 62}", X, x -> x.matmul(batch));
    check("float[2, 1] {4, 13}", batch, x -> vector.matmul(x));
    check("int[] {32513}", Tensor.of(new byte[] {127, -128}), x -> x.matmul(x));
    check("long[] {9000000000000000004}", Tensor.of(new long[] {3000000000L, 2}), x -> x.matmul(x));
  }

  @Test
  void convolutionsAndPools() {
    Tensor ones = Tensor.filled(FLOAT, 1, 1, 3, 3, 1);
    check("float[1, 2, 2, 1] {10, 24, 51, 90}", IMAGE, x -> x.conv2d(ones, 2, 1));
    check("float[1, 1, 1, 1] {45}", IMAGE, x -> x.depthwiseConv2d(ones.reshape(3, 3, 1, 1), 2, 0));
    check("float[1, 2, 2, 1] {5, 7, 13, 15}", IMAGE, x -> x.maxPool2d(2, 2, 0));
    check("float[1, 2, 2, 1] {2.5, 4, 8.5, 10}", IMAGE, x -> x.avgPool2d(3, 2, 1));
  }

  @Test
  void reductions() {
    check("float[] {21}", X, x -> x.sum());
    check("float[3] {2.5, 3.5, 4.5}", X, x -> x.mean(0));
    check("int[2] {0, 0}", X, x -> x.neg().argmax(-1));
    check("boolean[2] {false, true}", X, x -> x.greater(3).any(1));
    check("long[2] {6, 120}", X, x -> x.cast(LONG).product(1));
  }

  @Test
  void movement() {
    Tensor indices = Tensor.of(new long[] {2, 0}, 1, 2);
    check("float[3, 2] {1, 2, 3, 4, 5, 6}", X, x -> x.reshape(-1, 2));
    check("float[2, 3] {9, 2, 3, 9, 5, 6}", X, x -> x.slice(1, 1, 3).pad(-1, 1, 0, 9));
    check("float[2, 1, 2] {3, 1, 6, 4}", X, x -> x.gather(1, indices));
    check("float[3, 1, 3] {1, 2, 3, 4, 5, 6, 1, 2, 3}", X, x -> Tensor.concat(0, x, x.slice(0, 0, 1)).expandDims(1));
  }

  private static void refused(String message, Executable step) {
    assertEquals(message, assertThrows(TenonException.class, step).getMessage());
  }

  @Test
  void errorsShowBothShapes() {
    refused("add of float[2, 3] and float[1, 4, 4, 2]: the shapes do not broadcast", () -> X.add(Tensor.filled(FLOAT, 0, 1, 4, 4, 2)));
    refused("matmul of float[2, 3] and float[2, 3]: the columns of the first are not the rows of the second", () -> X.matmul(X));
    refused("mul of float[2, 3] and int[1]: the types differ; cast one of them", () -> X.mul(Tensor.of(new int[1])));
    refused("axis 2 is out of range for float[2, 3]", () -> X.sum(2));
    refused("2 elements do not fit the shape [3]", () -> Tensor.of(new int[2], 3));
    refused("the number 0.5 is used with a tensor of int", () -> Tensor.of(new int[2]).add(0.5));
    refused("the tensor is float[2, 3], not of int", X::toIntArray);
  }
}
