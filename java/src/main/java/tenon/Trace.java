package tenon;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Records what a method does to symbolic tensors, as TOSA in MLIR's generic form. */
final class Trace {
  /** The body of the function, a branch or a loop. Its values end with it. */
  static final class Region {
    final Trace trace;
    final StringBuilder text = new StringBuilder();
    boolean ended;

    Region(Trace trace) {
      this.trace = trace;
    }
  }

  /** The type of a value that is about to be made. */
  record Type(ElementType element, long[] shape) {
    static Type of(Tensor x) {
      return new Type(x.type(), x.sizes);
    }

    @Override
    public String toString() {
      StringBuilder text = new StringBuilder("tensor<");
      for (long size : shape) {
        text.append(size < 0 ? "?" : size).append('x');
      }
      return text.append(element.mlir).append('>').toString();
    }
  }

  /** A value in the text, which need not be a tensor. */
  record Operand(String name, String type) {}

  record Recording(String text, Structure results) {}

  private static final ThreadLocal<Trace> CURRENT = new ThreadLocal<>();

  private final StringBuilder constants = new StringBuilder();
  private final Map<Tensor, String> captured = new IdentityHashMap<>();
  private final boolean hasLocations;
  private Region region = new Region(this);
  private int values;

  private Trace(boolean hasLocations) {
    this.hasLocations = hasLocations;
  }

  /** Null outside {@code Tenon.compile}. */
  static Trace current() {
    return CURRENT.get();
  }

  static Recording record(List<Type> types, boolean hasLocations, Function<Tensor[], ?> body) {
    Trace outer = CURRENT.get();
    Trace trace = new Trace(hasLocations);
    CURRENT.set(trace);
    try {
      Tensor[] arguments = trace.fresh(types);
      String parameters = trace.declare(arguments);
      List<Tensor> results = new ArrayList<>();
      Structure structure = Structure.flatten(body.apply(arguments), results);
      Object[] returned = results.toArray();
      String resultTypes = trace.join(returned, Operand::type);
      trace.emit("func.return", "", "", "", returned);
      return new Recording(
          "func.func @main(%s) -> (%s) {\n%s%s}\n"
              .formatted(parameters, resultTypes, trace.constants, trace.region.text),
          structure);
    } finally {
      trace.region.ended = true;
      CURRENT.set(outer);
    }
  }

  /** The first frame outside this package. */
  static StackWalker.StackFrame caller() {
    return StackWalker.getInstance()
        .walk(
            frames ->
                frames
                    .filter(frame -> !frame.getClassName().matches("tenon\\.[^.]+|java\\..*"))
                    .findFirst()
                    .orElse(null));
  }

  private Tensor[] fresh(List<Type> types) {
    return types.stream()
        .map(type -> new Tensor(type.element, type.shape, region, "%" + values++))
        .toArray(Tensor[]::new);
  }

  private String declare(Tensor[] arguments) {
    return join(arguments, operand -> operand.name + ": " + operand.type);
  }

  private String join(Object[] operands, Function<Operand, String> part) {
    return Arrays.stream(operands).map(this::operand).map(part).collect(Collectors.joining(", "));
  }

  private Operand operand(Object value) {
    if (!(value instanceof Tensor x)) {
      return (Operand) value;
    }
    if (x.isSymbolic() && (x.region.trace != this || x.region.ended)) {
      throw new TenonException(
          "a symbolic tensor is used outside the function, branch or loop that made it");
    }
    String name = x.isSymbolic() ? x.name : captured.computeIfAbsent(x, this::capture);
    return new Operand(name, Type.of(x).toString());
  }

  private String capture(Tensor x) {
    String elements;
    if (x.memory().bytes() == 0) {
      elements = "";
    } else if (x.type() == ElementType.BOOLEAN) {
      elements = nest(x.toBooleanArray(), x.sizes, 0, 0);
    } else {
      byte[] bytes = new byte[x.memory().bytes()];
      x.memory().view().get(bytes);
      elements = "\"0x" + HexFormat.of().formatHex(bytes) + "\"";
    }
    return constant("tosa.const", elements, Type.of(x).toString(), Type.of(x).toString()).name;
  }

  private static String nest(boolean[] flags, long[] shape, int axis, int start) {
    if (axis == shape.length) {
      return Boolean.toString(flags[start]);
    }
    List<String> parts = new ArrayList<>();
    for (int index = 0; index < shape[axis]; ++index) {
      parts.add(nest(flags, shape, axis + 1, start * (int) shape[axis] + index));
    }
    return parts.toString();
  }

  private Operand constant(String operation, String elements, String stored, String type) {
    String name = "%" + values++;
    constants.append(
        "  %s = \"%s\"() <{values = dense<%s> : %s}> : () -> %s\n"
            .formatted(name, operation, elements, stored, type));
    return new Operand(name, type);
  }

  Operand shape(long... sizes) {
    return constant(
        "tosa.const_shape",
        sizes.length == 0 ? "" : Arrays.toString(sizes),
        "tensor<" + sizes.length + "xindex>",
        "!tosa.shape<" + sizes.length + ">");
  }

  private void emit(
      String operation, String properties, String regions, String types, Object[] operands) {
    StackWalker.StackFrame frame = hasLocations ? caller() : null;
    region.text.append(
        "%s\"%s\"(%s)%s%s : (%s) -> (%s) loc(%s)\n"
            .formatted(
                types.isEmpty() ? "  " : "",
                operation,
                join(operands, Operand::name),
                properties.isEmpty() ? "" : " <{" + properties + "}>",
                regions,
                join(operands, Operand::type),
                types,
                frame == null || frame.getFileName() == null
                    ? "unknown"
                    : "\"" + frame.getFileName() + "\":" + Math.max(frame.getLineNumber(), 0) + ":0"));
  }

  /** An operation with one result of any type. Operands are tensors or {@link Operand}s. */
  Operand add(String operation, String properties, String type, Object... operands) {
    String name = "%" + values++;
    region.text.append("  ").append(name).append(" = ");
    emit(operation, properties, "", type, operands);
    return new Operand(name, type);
  }

  Tensor add(String operation, String properties, Type type, Object... operands) {
    String name = add(operation, properties, type.toString(), operands).name;
    return new Tensor(type.element, type.shape, region, name);
  }

  Tensor[] addWithRegions(String operation, List<Type> types, List<String> regions, Object... operands) {
    Tensor[] results = fresh(types);
    region.text.append("  ").append(join(results, Operand::name)).append(" = ");
    emit(operation, "", " (" + String.join(", ", regions) + ")", join(results, Operand::type), operands);
    return results;
  }

  /** Gives the text of a region that takes {@code types} and yields what {@code body} gives. */
  String region(List<Type> types, Function<Tensor[], List<Tensor>> body) {
    Region outer = region;
    Region inner = new Region(this);
    region = inner;
    try {
      Tensor[] arguments = fresh(types);
      emit("tosa.yield", "", "", "", body.apply(arguments).toArray());
      String label = types.isEmpty() ? "" : "  ^bb0(" + declare(arguments) + "):\n";
      return "{\n" + label + inner.text.toString().indent(2) + "  }";
    } finally {
      inner.ended = true;
      region = outer;
    }
  }
}
