package tenon;

import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Where the tensors lie in a value: a tensor, or a list or record of such values.
 *
 * @param constructor of a record; null for a list or a tensor
 * @param parts null for a tensor
 * @param index a tensor's position among all of them
 */
record Structure(Constructor<?> constructor, List<Structure> parts, int index) {
  /** Appends the value's tensors to {@code tensors}. */
  static Structure flatten(Object value, List<Tensor> tensors) {
    if (value instanceof Tensor tensor) {
      tensors.add(tensor);
      return new Structure(null, null, tensors.size() - 1);
    }
    List<Structure> parts = new ArrayList<>();
    if (value instanceof List<?> list) {
      list.forEach(part -> parts.add(flatten(part, tensors)));
      return new Structure(null, parts, 0);
    }
    if (!(value instanceof Record)) {
      throw new TenonException("a result must be a tensor, or a list or record of them: " + value);
    }
    try {
      RecordComponent[] components = value.getClass().getRecordComponents();
      for (RecordComponent component : components) {
        Method accessor = component.getAccessor();
        accessor.setAccessible(true);
        parts.add(flatten(accessor.invoke(value), tensors));
      }
      Constructor<?> constructor =
          value
              .getClass()
              .getDeclaredConstructor(
                  Arrays.stream(components).map(RecordComponent::getType).toArray(Class<?>[]::new));
      constructor.setAccessible(true);
      return new Structure(constructor, parts, 0);
    } catch (ReflectiveOperationException error) {
      throw new TenonException("cannot read " + value.getClass().getName(), error);
    }
  }

  @SuppressWarnings("unchecked")
  <R> R build(Tensor[] tensors) {
    if (parts == null) {
      return (R) tensors[index];
    }
    Object[] values = parts.stream().map(part -> part.<Object>build(tensors)).toArray();
    try {
      return (R) (constructor == null ? List.of(values) : constructor.newInstance(values));
    } catch (ReflectiveOperationException error) {
      throw new TenonException("cannot make a " + constructor.getName(), error);
    }
  }
}
