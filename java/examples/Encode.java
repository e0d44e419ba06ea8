import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import tenon.ElementType;
import tenon.Tenon;
import tenon.Tensor;

/**
 * Runs a text encoder that was compiled ahead of time, with no compiler present: {@code java -cp
 * tenon.jar Encode.java minilm.so 101 7592 102}.
 */
public final class Encode {
  private Encode() {}

  public static void main(String[] arguments) {
    long[] ids = Arrays.stream(arguments).skip(1).mapToLong(Long::parseLong).toArray();
    try (var model = Tenon.load(Path.of(arguments[0]))) {
      Map<String, Tensor> outputs =
          model.run(
              Map.of(
                  "input_ids", Tensor.of(ids, 1, ids.length),
                  "attention_mask", Tensor.filled(ElementType.LONG, 1, 1, ids.length),
                  "token_type_ids", Tensor.filled(ElementType.LONG, 0, 1, ids.length)));
      System.out.println(Arrays.toString(outputs.get("last_hidden_state").toFloatArray()));
    }
  }
}
