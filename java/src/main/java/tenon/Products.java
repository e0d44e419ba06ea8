package tenon;

import static tenon.ElementType.BYTE;
import static tenon.ElementType.FLOAT;
import static tenon.ElementType.INT;
import static tenon.Elementwise.require;
import static tenon.Elementwise.zero;

import java.util.Arrays;
import java.util.List;
import tenon.Movement.Size;
import tenon.Trace.Type;

/** Records matrix products, convolutions and pools. */
final class Products {
  private Products() {}

  private static ElementType sumType(Tensor x) {
    return x.type() == BYTE ? INT : x.type();
  }

  private static Tensor batched(Tensor a, Tensor b) {
    long[] shape = {Math.max(a.sizes[0], b.sizes[0]), a.sizes[1], b.sizes[2]};
    return Trace.current()
        .add("tosa.matmul", "", new Type(sumType(a), shape), a, b, zero(a.type()), zero(b.type()));
  }

  static Tensor matmul(Tensor a, Tensor b) {
    require(a.type() == b.type() && a.type() != ElementType.BOOLEAN,
        "matmul", "it takes numbers of one type", a, b);
    require(a.rank() > 0 && b.rank() > 0
            && Shapes.mayEqual(a.sizes[a.rank() - 1], b.sizes[Math.max(b.rank() - 2, 0)]),
        "matmul", "the columns of the first are not the rows of the second", a, b);
    int last = a.rank() - 1;
    if (b.rank() <= 2) {
      Tensor left = Movement.regroup(a, Size.ONE, new Size(a, 0, last), new Size(a, last, last + 1));
      Tensor right = Movement.regroup(b, Size.ONE, new Size(b, 0, 1), new Size(b, 1, b.rank()));
      return Movement.regroup(batched(left, right), Size.each(a, 0, last), Size.each(b, 1, b.rank()));
    }

    int depth = Math.max(a.rank(), b.rank()) - 2;
    Tensor left = Movement.withRank(a, depth + 2);
    Tensor right = Movement.withRank(b, depth + 2);
    require(Shapes.broadcast(Arrays.copyOf(left.sizes, depth), Arrays.copyOf(right.sizes, depth)) != null,
        "matmul", "the batches do not broadcast", a, b);
    left = stretched(left, right, depth);
    right = stretched(right, left, depth);
    Tensor product =
        batched(
            Movement.regroup(left, new Size(left, 0, depth), Size.each(left, depth, depth + 2)),
            Movement.regroup(right, new Size(right, 0, depth), Size.each(right, depth, depth + 2)));
    return Movement.regroup(product, Size.each(left, 0, a.rank() == 1 ? depth : depth + 1),
        new Size(right, depth + 1, depth + 2));
  }

  /** Repeats the matrices of {@code x} along the batch axes that only {@code other} has. */
  private static Tensor stretched(Tensor x, Tensor other, int depth) {
    for (int axis = 0; axis < depth; ++axis) {
      if (x.sizes[axis] == 1 && other.sizes[axis] != 1) {
        Tensor corner = Movement.slice(Movement.slice(other, depth, 0, 1), depth + 1, 0, 1);
        return Elementwise.select(Elementwise.compare("equal", corner, corner), x, x);
      }
    }
    return x;
  }

  /** An image cut and padded so that its windows fit exactly, as TOSA demands. */
  private record Windows(Tensor image, long[] shape, String attributes) {
    static Windows of(String name, Tensor x, long[] kernel, int stride, int padding, int dilation, long channels) {
      require(stride > 0 && dilation > 0 && padding >= 0 && kernel[0] > 0 && kernel[1] > 0,
          name, "a size of the window is out of range", x);
      Tensor image = x;
      long[] shape = {x.sizes[0], Shapes.DYNAMIC, Shapes.DYNAMIC, channels};
      long[] after = {padding, padding};
      for (int axis = 1; axis <= 2; ++axis) {
        if (x.sizes[axis] < 0) {
          continue;
        }
        long room = x.sizes[axis] + 2L * padding - (kernel[axis - 1] - 1) * dilation - 1;
        require(room >= 0, name, "the window " + Shapes.format(kernel) + " is larger than the image", x);
        shape[axis] = room / stride + 1;
        after[axis - 1] = Math.max(padding - room % stride, 0);
        if (room % stride > padding) {
          image = Movement.slice(image, axis, 0, x.sizes[axis] + padding - room % stride);
        }
      }
      return new Windows(image, shape,
          "pad = array<i64: %s, %s, %s, %s>, stride = array<i64: %s, %s>"
              .formatted(padding, after[0], padding, after[1], stride, stride));
    }
  }

  static Tensor convolve(boolean isDepthwise, Tensor x, Tensor weights, int stride, int padding, int dilation) {
    String name = isDepthwise ? "depthwise_conv2d" : "conv2d";
    require(x.type() == weights.type() && List.of(FLOAT, BYTE).contains(x.type()),
        name, "it takes two of float or two of byte", x, weights);
    require(x.rank() == 4 && weights.rank() == 4 && Shapes.isStatic(weights.sizes),
        name, "both must have rank 4, and the weights fixed sizes", x, weights);
    long[] sizes = weights.sizes;
    require(Shapes.mayEqual(x.sizes[3], sizes[isDepthwise ? 2 : 3]), name, "their channels differ", x, weights);
    long channels = isDepthwise ? sizes[2] * sizes[3] : sizes[0];
    int first = isDepthwise ? 0 : 1;
    Windows windows =
        Windows.of(name, x, Arrays.copyOfRange(sizes, first, first + 2), stride, padding, dilation, channels);
    String attributes =
        "%s, dilation = array<i64: %s, %s>, acc_type = %s"
            .formatted(windows.attributes, dilation, dilation, sumType(x).mlir);
    return Trace.current()
        .add("tosa." + name, attributes, new Type(sumType(x), windows.shape), windows.image, weights,
            Tensor.filled(sumType(x), 0, channels), zero(x.type()), zero(x.type()));
  }

  static Tensor pool(boolean isAverage, Tensor x, int size, int stride, int padding) {
    String name = isAverage ? "avg_pool2d" : "max_pool2d";
    require(x.rank() == 4 && List.of(FLOAT, BYTE).contains(x.type()), name, "it takes float or byte, of rank 4", x);
    require(padding < size, name, "the padding must be smaller than the window", x);
    Windows windows = Windows.of(name, x, new long[] {size, size}, stride, padding, 1, x.sizes[3]);
    String attributes = "%s, kernel = array<i64: %s, %s>".formatted(windows.attributes, size, size);
    Type type = new Type(x.type(), windows.shape);
    return isAverage
        ? Trace.current().add("tosa." + name, attributes + ", acc_type = " + sumType(x).mlir, type,
            windows.image, zero(x.type()), zero(x.type()))
        : Trace.current().add("tosa." + name, attributes, type, windows.image);
  }
}
