"""`einsum` writes its subscripts as a statement, and runs that as a kernel."""

import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tenon import _subscripts, _tensor
from tenon._errors import Error
from tenon._kernel import Kernel
from tenon._subscripts import Subscripts
from tenon._tensor import Array, Arrays, Storage, Tensor

_SPELLINGS = {"plus": "+", "add": "+", "times": "*", "mul": "*", "minus": "-"}
_ADDS = ("+", "*", "min", "max", "any")
_MULS = ("*", "+", "-", "min", "max", "first", "second", "pair")

_parse = lru_cache(maxsize=1024)(_subscripts.parse)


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
    typical: tuple[str, ...],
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
    return Kernel(f"{left} = {f' {operator} '.join(factors)}", {"result": format}, typical)


def _typical(operands: dict[str, tuple[Storage, Arrays]]) -> tuple[str, ...]:
    """Sizes rounded to powers of 2, so that similar calls share a kernel."""

    def rounded(*counts: int) -> str:
        return "x".join(str(1 << max(0, (count * 4 // 3).bit_length() - 1)) for count in counts)

    return tuple(
        f"--typical={name}={rounded(*_tensor.shape_of(arrays))}:{rounded(arrays[-1].size)}"
        for name, (_, arrays) in operands.items()
    )


def _complex_einsum(
    text: str, operands: Sequence[Any], dtype: np.dtype[Any], **options: Any
) -> Any:
    """The sum of the real products of every choice of parts."""
    choices = [
        [(1, x.real), (1j, x.imag)] if x.dtype.kind == "c" else [(1, x)]
        for x in (x.tocoo() if _tensor.is_scipy(x) else x for x in operands)
    ]
    total = None
    for chosen in itertools.product(*choices):
        units, parts = zip(*chosen, strict=True)
        term = einsum(text, *parts, dtype=np.finfo(dtype).dtype, **options)
        if isinstance(term, Tensor):
            raise Error("a complex result must be dense or a matrix")
        term = term * dtype.type(np.prod(units))
        total = term if total is None else total + term
    return total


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
    optimize: object = False,
) -> Any:
    """`numpy.einsum` over NumPy arrays, SciPy sparse arrays and `tenon.Tensor`s alike.

    `format` is the result's. By default it is sparse if two of its labels or more belong to sparse
    operands, and then a matrix is CSR. `semiring` is a pair such as `("min", "+")`. With a `mask`
    the result is computed only where that has an entry (if dense: is not zero), or with
    `complement` only where it has none.

    A kernel is compiled once for its formats and types. With `optimize`, three operands or more
    are multiplied in the best order for their sizes, and each magnitude has a kernel of its own.
    """
    if not arguments:
        raise Error("einsum takes subscripts and operands")
    is_text = isinstance(arguments[0], str)
    text, given = (arguments[0], arguments[1:]) if is_text else _subscripts.from_sublists(arguments)
    values = [
        x
        if isinstance(x, np.ndarray | Tensor) or _tensor.is_scipy(x)
        else _tensor.to_numpy(x, f"operand {n}")
        for n, x in enumerate(given)
    ]
    subscripts = _parse(text, tuple([x.shape for x in values]))
    try:
        wanted = np.result_type(*[x.dtype for x in values]) if dtype is None else np.dtype(dtype)
    except TypeError as error:
        raise Error(f"the operands have no common type: {error}") from None
    if wanted.kind == "c" and semiring is None:
        options = {"format": format, "mask": mask, "complement": complement, "optimize": optimize}
        return _deliver(_complex_einsum(text, values, wanted, **options), out)

    ring = None if semiring is None else _semiring(semiring)
    computed = _tensor.arithmetic_dtype(wanted, "the result")
    type_name = _tensor.TYPE_NAMES[computed]
    # No signed type holds a uint64, but its sums and products wrap alike.
    takes_any = computed.kind == "f" or not {"min", "max"} & set(ring or ())
    operands = {}
    for number, value in enumerate(values):
        if takes_any and value.dtype.kind == "u" and value.dtype.itemsize == 8:
            value = value.astype(computed)
        have, arrays = _tensor.stored(value, f"operand {number}")
        want = (have[0], type_name, have[2])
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

    typical = _typical(operands) if optimize and len(values) > 2 else ()
    [(stored, results)] = _kernel(subscripts, ring, masking, format, typical)._run(operands)
    if not stored:
        array = _with_own_identity(results[0], wanted, ring[0]) if ring else results[0]
        return _deliver(_narrowed(array, wanted)[()], out)
    result = _tensor.result_of(stored, results)
    # SciPy has no float16, and a Tensor has only the types that kernels compute in.
    if _tensor.is_scipy(result) and wanted != np.float16:
        result.data = _narrowed(result.data, wanted)
    return _deliver(result, out)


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
