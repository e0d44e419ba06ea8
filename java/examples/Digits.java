import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import tenon.Tenon;
import tenon.Tensor;

/** The demo's classifier. Run with {@code java -cp tenon.jar Digits.java examples/digits}. */
public final class Digits {
  record Layer(Tensor weights, Tensor bias) {
    Tensor apply(Tensor x) {
      return x.matmul(weights).add(bias);
    }
  }

  record Answer(Tensor digit, Tensor probabilities) {}

  private final List<Layer> layers;

  Digits(Path weights) {
    layers =
        IntStream.rangeClosed(1, 3)
            .mapToObj(
                layer ->
                    new Layer(
                        Tensor.load(weights.resolve("w" + layer + ".npy")),
                        Tensor.load(weights.resolve("b" + layer + ".npy"))))
            .toList();
  }

  Answer classify(Tensor pixels) {
    Tensor x = pixels;
    for (Layer hidden : layers.subList(0, 2)) {
      x = hidden.apply(x).relu();
    }
    Tensor scores = layers.get(2).apply(x);
    return new Answer(scores.argmax(-1), scores.softmax(-1));
  }

  public static void main(String[] arguments) {
    Path folder = Path.of(arguments[0]);
    Digits network = new Digits(folder.resolve("weights"));
    try (var classify = Tenon.compile(network::classify).dynamic(0, 0)) {
      Answer answer = classify.apply(Tensor.load(folder.resolve("samples.npy")));
      System.out.println(Arrays.toString(answer.digit().toIntArray()));
      System.out.println(Arrays.toString(answer.probabilities().toFloatArray()));
    }
  }
}
