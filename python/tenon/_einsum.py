"""`einsum` writes its subscripts as a statement, and runs that as a kernel."""

import math
import string
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tenon import _subscripts, _tensor
from tenon._errors import Error
from tenon._foreign import borrow
from tenon._kernel import Kernel, Operands, typical_sizes
from tenon._model import Device, device_options
from tenon._subscripts import Subscripts
from tenon._tensor import Array, Tensor

_SPELLINGS = {"plus": "+", "add": "+", "times": "*", "mul": "*", "minus": "-"}
_ADDS = ("+", "*", "min", "max", "any")
_OF_VALUES = ("*", "+", "-", "min", "max", "first", "second", "pair")
_COORDINATES = ("firsti", "firstj", "secondi", "secondj")
_MULS = (*_OF_VALUES, *_COORDINATES)

# Below so many terms any order is quick enough, and below so many elements any loops are.
_FEW_TERMS, _FEW_ELEMENTS = 1 << 13, 1 << 16
# A label this short, such as a qubit's, is worth loops of a fixed length.
_SHORTEST_OPEN = 5

_parse = lru_cache(maxsize=1024)(_subscripts.parse)
# By subscripts, shapes and storage, for calls that need no conversion: the library's function, and
# a result that is so small that it is quickest made as a copy of this one.
_direct: dict[tuple[object, ...], tuple[Callable[..., Any], Array | None]] = {}
# By subscripts alone, the same for the latest two arrays with such a result, after their shapes.
_last_small: dict[str, tuple[object, object, Callable[..., Any], Array]] = {}
_ndarray = np.ndarray
_MOST_DIRECT, _SMALL_BYTES = 4096, 2048


def _semiring(given: str | Sequence[str]) -> tuple[str, str]:
    parts = given.replace("_", ",").split(",") if isinstance(given, str) else given
    names = [str(part).strip() for part in (parts if np.iterable(parts) else ())]
    names = [_SPELLINGS.get(name, name) for name in names]
    if len(names) != 2 or names[0] not in _ADDS or names[1] not in _MULS:
        raise Error(f"a semiring is one of {_ADDS} with one of {_MULS}, not {given!r}")
    return names[0], names[1]


def _default_format(subscripts: Subscripts, formats: Sequence[str], mask: str) -> str:
    """Sparse where two of the result's labels or more are those of sparse tensors."""
    listed = {
        label
        for labels, format in zip(
            (*subscripts.inputs, subscripts.output), (*formats, mask), strict=True
        )
        if format not in ("Dense", "")
        for label in labels
    }
    places = [place for place, label in enumerate(subscripts.output) if label in listed]
    rank = len(subscripts.output)
    if len(places) < 2:
        return "Dense"
    return "CSR" if rank == 2 else ",".join("CU" if n <= places[-1] else "D" for n in range(rank))


@lru_cache(maxsize=1024)
def _kernel(
    subscripts: Subscripts,
    semiring: tuple[str, str] | None,
    mask: str,
    format: str,
    options: tuple[str, ...],
) -> Kernel:
    def access(name: str, labels: Sequence[str | None]) -> str:
        return f"{name}[{','.join(label or '0' for label in labels)}]" if labels else name

    factors = [access(f"operand{n}", labels) for n, labels in enumerate(subscripts.inputs)]
    operator = "*"
    if semiring:
        operator = "@({},{})".format(*semiring)
        # A semiring reduces only labels that both sides have, so an operand with one of its own
        # is first paired with itself.
        sides = (*subscripts.inputs, subscripts.output)
        for number, labels in enumerate(subscripts.inputs):
            if any(label and sum(label in side for side in sides) == 1 for label in labels):
                factors[number] = "({0} @({1},first) {0})".format(factors[number], semiring[0])
    left = access("result", subscripts.output) + mask
    format = _tensor.format_name(format, len(subscripts.output))
    statement = f"{left} = {f' {operator} '.join(factors)}"
    return Kernel(statement, {"result": format}, options, plans=False)


def _size_options(subscripts: Subscripts, operands: Operands) -> tuple[str, ...]:
    """What the compiler is told of the sizes, where its plan depends on them."""
    sizes = {
        label: size
        for labels, (_, arrays) in zip(subscripts.inputs, operands.values(), strict=False)
        for label, size in zip(labels, _tensor.shape_of(arrays), strict=True)
        if label
    }
    has_order = len(operands) > 2 and math.prod(sizes.values()) >= _FEW_TERMS
    is_large = any(arrays[-1].size >= _FEW_ELEMENTS for _, arrays in operands.values())
    if not has_order and (not is_large or any(storage[2] for storage, _ in operands.values())):
        return ()
    fixed = [f"--dim={label}={size}" for label, size in sizes.items() if size < _SHORTEST_OPEN]
    return *typical_sizes(operands), *fixed


def _narrowed(values: Array, dtype: np.dtype[Any]) -> Array:
    return values if values.dtype == dtype else values.astype(dtype)


def _with_own_identity(values: Array, dtype: np.dtype[Any], add: str) -> Array:
    """A minimum or maximum of no terms is the bound of the type that the kernel computed in."""
    if add not in ("min", "max") or values.dtype.kind != "i" or values.dtype == dtype:
        return values
    wide = np.iinfo(values.dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    narrow = values.astype(dtype)
    narrow[values == (wide.max if add == "min" else wide.min)] = high if add == "min" else low
    return narrow


def einsum(
    *arguments: Any,
    format: str | None = None,
    semiring: str | Sequence[str] | None = None,
    mask: Any = None,
    complement: bool = False,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    optimize: object = True,
    device: Device = "cpu",
) -> Any:
    """`numpy.einsum` over dense and sparse operands alike.

    `format` is the result's. By default it is sparse if two of its labels or more belong to sparse
    operands, and then a matrix is CSR. `semiring` is a pair such as `("min", "+")`. With a `mask`
    the result is computed only where that has an entry (if dense: is not zero), or with
    `complement` only where it has none.

    Three operands or more are always multiplied in the best order for their sizes, whatever
    `optimize` says. Such a kernel is compiled again for sizes of another magnitude. `device` is as
    in `compile`.
    """
    is_plain = format is semiring is mask is dtype is out is None and device == "cpu"
    if not is_plain or not arguments or type(arguments[0]) is not str:
        return _deliver(_einsum(arguments, format, semiring, mask, complement, dtype, device), out)
    # The commonest call is written out, since building tuples is much of a small one's time.
    if len(arguments) == 3 and type(a := arguments[1]) is type(b := arguments[2]) is _ndarray:
        # The library itself refuses arrays of another type.
        last = _last_small.get(arguments[0])
        if (
            last
            and last[0] == a.shape
            and last[1] == b.shape
            and (results := last[2]((a, b), (last[3].copy(),)))
        ):
            return results[0]
        key: tuple[object, ...] = (arguments[0], a.shape, a.dtype, b.shape, b.dtype)
        if (known := _direct.get(key)) and known[1] is not None and known[1].ndim:
            _last_small[arguments[0]] = a.shape, b.shape, known[0], known[1]
        flat: tuple[object, ...] = (a, b)
    else:
        key, flat = arguments[:1], ()
        for x in arguments[1:]:
            if type(x) is _ndarray:
                key += x.shape, x.dtype
                flat += (x,)
            elif type(x) is Tensor:
                key += x.shape, x._storage, x._arrays[-1].size
                flat += x._arrays
            else:
                return _einsum(arguments)
    if known := _direct.get(key):
        call, small = known
        if results := call(flat) if small is None else call(flat, (small.copy(),)):
            return results[0] if results[0].ndim else results[0][()]
    return _einsum(arguments, key=key)


def _einsum(
    arguments: Sequence[Any],
    format: str | None = None,
    semiring: str | Sequence[str] | None = None,
    mask: Any = None,
    complement: bool = False,
    dtype: DTypeLike | None = None,
    device: Device = "cpu",
    key: tuple[object, ...] = (),
) -> Any:
    if not arguments:
        raise Error("einsum takes subscripts and operands")
    is_text = isinstance(arguments[0], str)
    text, given = (arguments[0], arguments[1:]) if is_text else _subscripts.from_sublists(arguments)
    values: list[Any] = [
        x if isinstance(x, np.ndarray | Tensor) else borrow(x, f"operand {n}")
        for n, x in enumerate(given)
    ]
    subscripts = _parse(text, tuple([x.shape for x in values]))
    try:
        wanted = np.result_type(*[x.dtype for x in values]) if dtype is None else np.dtype(dtype)
    except TypeError as error:
        raise Error(f"the operands have no common type: {error}") from None
    ring = None if semiring is None else _semiring(semiring)
    computed = _tensor.arithmetic_dtype(wanted, "the result")
    type_name = _tensor.TYPE_NAMES[computed]
    # No signed type holds a uint64, but its sums and products wrap alike.
    takes_any = computed.kind in "fc" or not {"min", "max"} & set(ring or ())
    operands, is_direct = {}, bool(key) and computed == wanted
    for number, value in enumerate(values):
        if takes_any and value.dtype.kind == "u" and value.dtype.itemsize == 8:
            value = value.astype(computed)
        have, arrays = _tensor.stored(value, f"operand {number}")
        want = (have[0], type_name, have[2])
        is_direct &= given[number].dtype == computed if key else False
        if have != want:
            arrays = _tensor.changed(have, arrays, want, f"operand {number}")
        operands[f"operand{number}"] = want, arrays
    formats = [storage[0] for storage, _ in operands.values()]
    masking = mask_format = ""
    if mask is not None:
        operands["mask"] = _tensor.stored(mask, "the mask")
        masking, mask_format = ("<!mask>", "") if complement else ("<mask>", operands["mask"][0][0])
    if format is None:
        format = _default_format(subscripts, formats, mask_format)
    elif not isinstance(format, str):
        _tensor.format_name(format, 0)

    options = (*_size_options(subscripts, operands), *device_options(device))
    kernel = _kernel(subscripts, ring, masking, format, options)
    [(stored, results)] = kernel._run(operands)
    if ring and ring[1] in _COORDINATES:
        return _tensor.result_of(stored, results) if stored else results[0][()]
    if not stored:
        if is_direct:
            if len(_direct) >= _MOST_DIRECT:
                _direct.clear()
                _last_small.clear()
            function = kernel._variant(operands, False).function
            is_small = results[0].nbytes <= _SMALL_BYTES
            _direct[key] = (
                (function.call_into, results[0].copy()) if is_small else (function.call, None)
            )
        array = _with_own_identity(results[0], wanted, ring[0]) if ring else results[0]
        return _narrowed(array, wanted)[()]
    result = _tensor.result_of(stored, results)
    # SciPy has no float16, and a Tensor has only the types that kernels compute in.
    if not isinstance(result, Tensor) and wanted != np.float16:
        result.data = _narrowed(result.data, wanted)
    return result


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    """`numpy.tensordot` over the operands that `einsum` takes."""
    first, second = (len(x.shape if hasattr(x, "shape") else np.shape(x)) for x in (a, b))
    if isinstance(axes, int | np.integer):
        axes = range(first - axes, first), range(axes)
    left, right = list(string.ascii_letters[:first]), list(string.ascii_letters[first:][:second])
    try:
        for own, other in zip(*(np.atleast_1d(side).tolist() for side in axes), strict=True):
            right[other] = left[own]
    except (IndexError, TypeError, ValueError):
        raise Error(
            f"{axes} does not pair axes of operands of ranks {first} and {second}"
        ) from None
    kept = [label for label in left + right if (label in left) != (label in right)]
    return einsum("{},{}->{}".format(*map("".join, (left, right, kept))), a, b)


def transpose(a: Any, axes: Sequence[int] | None = None) -> Any:
    """`numpy.transpose` over the same."""
    if isinstance(a, np.generic):
        return a
    if isinstance(a, np.ndarray | Tensor):
        return a.transpose(axes)
    moved = _tensor.tensor(a).transpose(axes)
    return moved.toarray() if moved.format == "Dense" else moved


def _deliver(result: Any, out: Array | None) -> Any:
    if out is None:
        return result
    if not isinstance(out, np.ndarray) or out.shape != result.shape:
        raise Error(f"out must be a NumPy array of the shape {result.shape}")
    try:
        np.copyto(out, result.toarray() if hasattr(result, "toarray") else result, casting="safe")
    except (TypeError, ValueError) as error:
        raise Error(f"the result cannot be written to out: {error}") from None
    return out
