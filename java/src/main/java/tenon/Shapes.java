package tenon;

import java.util.Arrays;
import java.util.StringJoiner;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Arithmetic on shapes, in which -1 is a dynamic size. */
final class Shapes {
  static final long DYNAMIC = -1;

  private Shapes() {}

  static boolean isStatic(long[] shape) {
    for (long size : shape) {
      if (size < 0) {
        return false;
      }
    }
    return true;
  }

  static long count(long[] shape) {
    if (!isStatic(shape)) {
      return DYNAMIC;
    }
    long count = 1;
    for (long size : shape) {
      if (Math.multiplyHigh(count, size) != 0 || (count *= size) >>> 56 != 0) {
        throw new TenonException(format(shape) + " has too many elements");
      }
    }
    return count;
  }

  static long count(long[] shape, int from, int to) {
    return count(Arrays.copyOfRange(shape, from, to));
  }

  static boolean mayEqual(long a, long b) {
    return a == b || a < 0 || b < 0;
  }

  /** By NumPy's rules; null where they do not fit. */
  static long[] broadcast(long[] a, long[] b) {
    long[] result = withRank(a, Math.max(a.length, b.length));
    long[] other = withRank(b, result.length);
    for (int axis = 0; axis < result.length; ++axis) {
      if (result[axis] == 1 || (result[axis] < 0 && other[axis] != 1)) {
        result[axis] = other[axis];
      } else if (other[axis] != 1 && !mayEqual(result[axis], other[axis])) {
        return null;
      }
    }
    return result;
  }

  /** With ones in front. */
  static long[] withRank(long[] shape, int rank) {
    return LongStream.concat(
            LongStream.generate(() -> 1).limit(rank - shape.length), Arrays.stream(shape))
        .toArray();
  }

  static long[] with(long[] shape, int axis, long size) {
    long[] result = shape.clone();
    result[axis] = size;
    return result;
  }

  /** A negative axis counts from the end. */
  static int axis(Tensor x, int axis) {
    if (axis < -x.rank() || axis >= x.rank()) {
      throw new TenonException("axis " + axis + " is out of range for " + x.describe());
    }
    return axis < 0 ? axis + x.rank() : axis;
  }

  /** Sorted and distinct; none means all. */
  static int[] axes(Tensor x, int[] axes) {
    return axes.length == 0
        ? IntStream.range(0, x.rank()).toArray()
        : Arrays.stream(axes).map(axis -> axis(x, axis)).sorted().distinct().toArray();
  }

  static String format(long[] shape) {
    StringJoiner text = new StringJoiner(", ", "[", "]");
    for (long size : shape) {
      text.add(size < 0 ? "?" : Long.toString(size));
    }
    return text.toString();
  }
}
