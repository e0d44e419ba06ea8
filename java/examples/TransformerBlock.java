import java.nio.file.Path;
import java.util.Arrays;
import tenon.Tenon;
import tenon.Tensor;

/**
 * Self-attention and a feed-forward layer on [tokens, width], for any number of tokens. Its argument
 * is a folder of .npy files: x, query, key, value, output, up, down, scale and bias.
 */
public final class TransformerBlock {
  private static final int HEADS = 4;

  private final Path folder;

  TransformerBlock(Path folder) {
    this.folder = folder;
  }

  Tensor weights(String name) {
    return Tensor.load(folder.resolve(name + ".npy"));
  }

  /** Gives [head, token, feature]. */
  Tensor heads(Tensor x, String projection) {
    return x.matmul(weights(projection)).reshape(-1, HEADS, x.size(1) / HEADS).transpose(1, 0, 2);
  }

  Tensor attend(Tensor x) {
    Tensor query = heads(x, "query");
    Tensor scores = query.matmul(heads(x, "key").transpose(0, 2, 1)).div(Math.sqrt(query.size(2)));
    Tensor mixed = scores.softmax(-1).matmul(heads(x, "value"));
    return mixed.transpose(1, 0, 2).reshape(-1, x.size(1)).matmul(weights("output"));
  }

  Tensor normalise(Tensor x) {
    return x.layerNorm(weights("scale"), weights("bias"), 1e-5);
  }

  Tensor apply(Tensor x) {
    Tensor attended = x.add(attend(normalise(x)));
    return attended.add(normalise(attended).matmul(weights("up")).gelu().matmul(weights("down")));
  }

  public static void main(String[] arguments) {
    TransformerBlock block = new TransformerBlock(Path.of(arguments[0]));
    try (var compiled = Tenon.compile(block::apply).dynamic(0, 0)) {
      System.out.println(Arrays.toString(compiled.apply(block.weights("x")).toFloatArray()));
    }
  }
}
