import java.util.Arrays;
import tenon.Tenon;
import tenon.Tensor;

/** Run with {@code java -cp tenon.jar VectorAdd.java}. */
public final class VectorAdd {
  private VectorAdd() {}

  public static void main(String[] arguments) {
    try (var add = Tenon.compile((Tensor a, Tensor b) -> a.add(b)).dynamic(0, 0).dynamic(1, 0)) {
      Tensor sum = add.apply(Tensor.of(new float[] {1, 2, 3}), Tensor.of(new float[] {10, 20, 30}));
      System.out.println(Arrays.toString(sum.toFloatArray()));
      System.out.print(add.mlir());
    }
  }
}
