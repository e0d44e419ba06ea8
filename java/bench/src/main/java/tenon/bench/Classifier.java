package tenon.bench;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;
import tenon.CompiledFunction;
import tenon.Tenon;
import tenon.Tensor;

/** The demo's classifier on one digit and one thread, and the cost of a call that does nothing. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(1)
@Warmup(iterations = 2, time = 500, timeUnit = TimeUnit.MILLISECONDS)
@Measurement(iterations = 5, time = 200, timeUnit = TimeUnit.MILLISECONDS)
public class Classifier {
  private static final Path FOLDER = Path.of("examples/digits");

  private final float[][] weights = new float[3][];
  private final float[][] biases = new float[3][];
  private float[] values;
  private Tensor pixels;
  private CompiledFunction<List<Tensor>> compiled;
  private CompiledFunction<Tensor> trivial;
  private OrtSession session;
  private Map<String, OnnxTensor> feed;

  private static Tensor load(String kind, int layer) {
    return Tensor.load(FOLDER.resolve("weights/" + kind + (layer + 1) + ".npy"));
  }

  private static List<Tensor> classify(Tensor pixels) {
    Tensor x = pixels;
    for (int layer = 0; layer < 3; ++layer) {
      x = (layer == 0 ? x : x.relu()).matmul(load("w", layer)).add(load("b", layer));
    }
    return List.of(x.argmax(1), x.softmax(1));
  }

  @Setup
  public void prepare() throws OrtException {
    for (int layer = 0; layer < 3; ++layer) {
      weights[layer] = load("w", layer).toFloatArray();
      biases[layer] = load("b", layer).toFloatArray();
    }
    pixels = Tensor.load(FOLDER.resolve("samples.npy")).slice(0, 0, 1);
    values = pixels.toFloatArray();
    Tenon.setNumThreads(1);
    compiled = Tenon.compile(Classifier::classify);
    trivial = Tenon.compile((Tensor x) -> x.slice(1, 0, 1));
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(1);
    session = environment.createSession(FOLDER.resolve("digits.onnx").toString(), options);
    feed = Map.of("pixels", OnnxTensor.createTensor(environment, FloatBuffer.wrap(values), pixels.shape()));

    float[] expected = onnxRuntime();
    for (float[] actual : List.of(tenon(), plainLoops())) {
      for (int digit = 0; digit < expected.length; ++digit) {
        if (!(Math.abs(actual[digit] - expected[digit]) < 1e-4)) {
          throw new IllegalStateException("the contenders disagree");
        }
      }
    }
  }

  @Benchmark
  public float[] tenon() {
    return compiled.apply(pixels).get(1).toFloatArray();
  }

  @Benchmark
  public Tensor tenonOverhead() {
    return trivial.apply(pixels);
  }

  @Benchmark
  public float[] onnxRuntime() throws OrtException {
    try (OrtSession.Result result = session.run(feed)) {
      return ((OnnxTensor) result.get(1)).getFloatBuffer().array();
    }
  }

  @Benchmark
  public float[] plainLoops() {
    float[] x = values;
    for (int layer = 0; layer < 3; ++layer) {
      float[] y = biases[layer].clone();
      for (int row = 0; row < x.length; ++row) {
        float factor = layer == 0 ? x[row] : Math.max(x[row], 0);
        for (int column = 0; column < y.length; ++column) {
          y[column] += factor * weights[layer][row * y.length + column];
        }
      }
      x = y;
    }
    float largest = Float.NEGATIVE_INFINITY;
    for (float score : x) {
      largest = Math.max(largest, score);
    }
    float sum = 0;
    for (int digit = 0; digit < x.length; ++digit) {
      x[digit] = (float) Math.exp(x[digit] - largest);
      sum += x[digit];
    }
    for (int digit = 0; digit < x.length; ++digit) {
      x[digit] /= sum;
    }
    return x;
  }
}
