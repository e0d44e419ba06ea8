"""Sparse kernels beside the code of MLIR's own sparsifier, in double on one thread.

The sparsifier is given its best of scalar and vector code, and clang -O3 for this processor.
"""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tenon

from bench import matrices
from bench.measure import Table, geometric_mean, race

COLUMNS = 32
LEVELS = {"CSR": "D,CU", "CSF": "CU,CU,CU"}
_free = ctypes.CDLL(None).free


def tensor_type(format: str, rank: int) -> str:
    sizes = "?x" * rank
    if format == "Dense":
        return f"tensor<{sizes}f64>"
    kinds = LEVELS.get(format, format).replace("D", "dense").replace("CU", "compressed").split(",")
    levels = ", ".join(f"d{n} : {kind}" for n, kind in enumerate(kinds))
    mapping = f"({', '.join(f'd{n}' for n in range(rank))}) -> ({levels})"
    encoding = f"map = {mapping}, posWidth = 32, crdWidth = 32"
    return f"tensor<{sizes}f64, #sparse_tensor.encoding<{{{encoding}}}>>"


def source(
    subscripts: str, format: str, result_format: str, shapes: Sequence[Sequence[int]]
) -> str:
    """The first operand is sparse and comes as its arrays. It gives the result's values."""
    *terms, output = subscripts.replace("->", ",").split(",")
    labels = list(dict.fromkeys("".join(terms)))
    sizes = dict(zip("".join(terms), (size for shape in shapes for size in shape), strict=True))

    def fixed(format: str, term: str) -> str:
        shape = "".join(f"{sizes[label]}x" for label in term)
        return tensor_type(format, len(term)).replace("?x" * len(term), shape)

    types = [fixed("Dense" if n else format, term) for n, term in enumerate(terms)]
    result = fixed(result_format, output)
    arrays = [f"%a{n}" for n in range(2 * LEVELS[format].count("CU"))]
    dense = [f"%t{n}" for n in range(1, len(terms))]
    parameters = [f"{name}: tensor<?xi32>" for name in arrays] + ["%values: tensor<?xf64>"]
    parameters += [f"{name}: {type}" for name, type in zip(dense, types[1:], strict=True)]
    maps = [f"affine_map<({','.join(labels)}) -> ({','.join(term)})>" for term in (*terms, output)]
    loops = ['"parallel"' if label in output else '"reduction"' for label in labels]
    products = [f"%p{n} = arith.mulf %p{n - 1}, %e{n} : f64" for n in range(1, len(terms))]
    start = f"%start = tensor.empty() : {result}"
    returned, ending = (
        "memref<?xf64>",
        f"%out = sparse_tensor.values %r : {result} to memref<?xf64>",
    )
    if result_format == "Dense":
        start = f"""%zero = arith.constant 0.0 : f64 %empty = tensor.empty() : {result}
            %start = linalg.fill ins(%zero : f64) outs(%empty : {result}) -> {result}"""
        returned, ending = result, f"%out = tensor.cast %r : {result} to {result}"
    return f"""func.func @f({", ".join(parameters)}) -> {returned}
      attributes {{llvm.emit_c_interface}} {{
      %t0 = sparse_tensor.assemble ({", ".join(arrays)}), %values
        : ({", ".join(["tensor<?xi32>"] * len(arrays))}), tensor<?xf64> to {types[0]}
      {start}
      %r = linalg.generic {{indexing_maps = [{", ".join(maps)}],
        iterator_types = [{", ".join(loops)}]}}
        ins(%t0, {", ".join(dense)} : {", ".join(types)}) outs(%start : {result}) {{
        ^bb0(%p0: f64, {"".join(f"%e{n}: f64, " for n in range(1, len(terms)))}%sum: f64):
          {" ".join(products)}
          %new = arith.addf %sum, %p{len(terms) - 1} : f64
          linalg.yield %new : f64
      }} -> {result}
      {ending}
      return %out : {returned}
    }}"""


@cache
def build(text: str, lanes: int) -> Any:
    options = f"enable-runtime-library=false vl={lanes} reassociate-fp-reductions"
    lowered = subprocess.check_output(
        ["mlir-opt-22", f"--sparsifier={options}"], input=text.encode()
    )
    code = subprocess.check_output(["mlir-translate-22", "--mlir-to-llvmir"], input=lowered)
    flags = ["-O3", "-march=native", "-ffp-contract=fast", "-w", "-shared", "-fPIC", "-xir", "-"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["clang-22", *flags, "-o", Path(folder, "f.so")], input=code, check=True)
        return ctypes.CDLL(f"{folder}/f.so")._mlir_ciface_f


def descriptor(array: Any) -> Any:
    strides = [stride // array.itemsize for stride in array.strides]
    words = [array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides]
    return (ctypes.c_int64 * len(words))(*words)


def caller(function: Any, arrays: Sequence[Any], expected: Any) -> Callable[[], None]:
    result, arguments = (ctypes.c_void_p * 16)(), [descriptor(array) for array in arrays]
    function(result, *arguments)
    values = np.ctypeslib.as_array(
        ctypes.cast(ctypes.c_void_p(result[1]), ctypes.POINTER(ctypes.c_double)), (expected.size,)
    )
    np.testing.assert_allclose(values, expected.ravel(), rtol=1e-11)

    def call() -> None:
        _free(ctypes.c_void_p(result[0]))
        function(result, *arguments)

    return call


def speed(subscripts: str, sparse: tenon.Tensor, result_format: str = "Dense") -> float:
    *terms, output = subscripts.replace("->", ",").split(",")
    sizes = dict(zip(terms[0], sparse.shape, strict=True))
    random = np.random.default_rng(0)
    dense = [random.random([sizes.get(label, COLUMNS) for label in term]) for term in terms[1:]]
    product = " * ".join(
        f"{name}[{','.join(term)}]" for name, term in zip("ABC", terms, strict=False)
    )
    kernel = tenon.kernel(f"Y[{','.join(output)}] = {product}", {"Y": result_format})
    mine = partial(kernel, **dict(zip("ABC", [sparse, *dense], strict=False)))
    expected = mine() if result_format == "Dense" else mine().entries()[0]
    text = source(
        subscripts, sparse.format, result_format, [sparse.shape, *(x.shape for x in dense)]
    )
    arrays = [*sparse._arrays[1:], *dense]
    theirs = {str(lanes): caller(build(text, lanes), arrays, expected) for lanes in (0, 8)}
    times = race({"Tenon": mine} | theirs, rounds=2, seconds=0.05)
    return min(times[name] for name in theirs) / times["Tenon"]


def main() -> None:
    tenon.set_num_threads(1)
    squares = [tenon.tensor(matrix) for _, matrix in matrices.square_matrices()]
    cubes = [tenon.read(path) for path in matrices.shared_files("splatt_med.tns.gz")]
    coordinates = np.random.default_rng(0).integers([[300], [300], [2000]], size=(3, 10**6))
    cubes.append(tenon.tensor((np.ones(10**6), coordinates), "CSF"))
    table = Table(
        "One thread: speed as a multiple of MLIR's sparsifier",
        ["kernel", "geometric mean", "least"],
    )
    for name, subscripts, operands, format in [
        ("SpMV", "ij,j->i", squares, "Dense"),
        ("SpMM", "ij,jr->ir", squares, "Dense"),
        ("MTTKRP", "ijk,jr,kr->ir", cubes, "Dense"),
        ("tensor times matrix", "ijk,kr->ijr", cubes, "CU,CU,D"),
    ]:
        ratios = [speed(subscripts, operand, format) for operand in operands]
        table.row(name, geometric_mean(ratios), min(ratios))


if __name__ == "__main__":
    main()
