"""Complex elements in einsum, kernels, programs and files."""

import pickle
import subprocess

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tenon
from numpy.testing import assert_allclose, assert_array_equal


def numbers(*shape, density=1.0, dtype="c16"):
    random = np.random.default_rng([*shape, int(density * 100)])
    values = random.normal(size=shape) + 1j * random.normal(size=shape)
    return (values * (random.random(shape) < density)).astype(dtype)


def dense(x):
    return x.toarray() if hasattr(x, "toarray") else x


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk->ik", [(37, 19), (19, 23)]),
        ("bji,kjb->kbi", [(3, 170, 131), (9, 170, 3)]),
        ("ij,j->i", [(37, 21), (21,)]),
        ("ii,i->", [(13, 13), (13,)]),
    ],
)
def test_dense_products(subscripts, shapes, dtype):
    a, b = (numbers(*shape, dtype=dtype) for shape in shapes)
    for operands in ((a, b), (a.real, b), (a, b.real)):
        result, expected = tenon.einsum(subscripts, *operands), np.einsum(subscripts, *operands)
        assert result.dtype == dtype
        assert_allclose(result, expected, atol=1e-3 if dtype == "c8" else 1e-12)


@pytest.mark.parametrize("format", ["CSR", "CSC", "COO", "ELL", "BCSR(2,2)"])
def test_sparse_products(format):
    a, x = numbers(41, 41, density=0.2), numbers(41, 11)
    kernel = tenon.kernel(
        """y[i] = A[i,j] * X[j,0]; Y[i,f] = (1 - 2j) * conj(A[j,i]) * X[j,f];
           C[i,k] = A[i,j] * A[j,k] + A[k,i] / 4j""",
        {"C": format},
        outputs=["y", "Y", "C"],
    )
    expected = a @ x[:, 0], (1 - 2j) * a.conj().T @ x, a @ a + a.T / 4j
    for result, wanted in zip(kernel(A=tenon.tensor(a, format), X=x), expected, strict=True):
        assert_allclose(dense(result), wanted, atol=1e-12)


def test_a_long_chain_and_a_circuit():
    matrices = [numbers(4, 4) + n for n in range(14)]
    chain = ",".join(chr(97 + n) + chr(98 + n) for n in range(14))
    assert_allclose(tenon.einsum(chain, *matrices), np.linalg.multi_dot(matrices))

    wires, fresh, arguments = list(range(6)), iter(range(6, 52)), []
    for wire in wires:
        arguments += numbers(2), [wire]
    for first in [0, 2, 4, 1, 3] * 3:
        old, wires[first : first + 2] = wires[first : first + 2], (next(fresh), next(fresh))
        arguments += numbers(2, 2, 2, 2) + first, wires[first : first + 2] + old
    assert_allclose(tenon.einsum(*arguments, wires), np.einsum(*arguments, wires, optimize=True))


@pytest.mark.parametrize("optimize", [True, False])
def test_functions(optimize):
    z = np.append(numbers(19) * 2, [0, -4, 1e200 + 1e200j, -1e-200j])
    functions = {"abs": abs, "real": np.real, "imag": np.imag, "conj": np.conj, "sqrt": np.sqrt}
    bounded = ["exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
    expected = {f"{name}(z[i])": function(z) for name, function in functions.items()}
    expected |= {f"{name}(w[i])": getattr(np, name)(z[:19]) for name in bounded}
    expected |= {
        "(z[i] + 1j) / (conj(z[i]) - 1)": (z + 1j) / (z.conj() - 1),
        "pow(w[i], 2.5) + pow(w[i], 3) + pow(2, w[i])": z[:19] ** 2.5 + z[:19] ** 3 + 2 ** z[:19],
        "complex(imag(z[i]), 1)": z.imag + 1j,
        "where(z[i] == -4, 1j, z[i])": np.where(z == -4, 1j, z),
        "w[i+1] + w[18-i]": np.append(z[1:19], 0) + z[18::-1],
    }
    names = [f"r{number}" for number in range(len(expected))]
    text = "; ".join(f"{name}[i] = {value}" for name, value in zip(names, expected, strict=True))
    results = tenon.kernel(text, outputs=names, optimize=optimize)(z=z, w=z[:19])
    for result, (value, wanted) in zip(results, expected.items(), strict=True):
        assert result.dtype == wanted.dtype, value
        assert_allclose(result, wanted, 1e-13, err_msg=value)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_inverse_functions_on_both_sides_of_their_cuts(name, dtype):
    parts = [sign * x for x in (0.0, 1e-12, 0.3, 0.999, 2.0, 1e25) for sign in (1, -1)]
    z = np.array([complex(x, y) for x in parts for y in parts], dtype)
    expected, kernel = getattr(np, f"arc{name}")(z), tenon.kernel(f"y[i] = a{name}(z[i])")
    for given in z, tenon.tensor((z, [np.arange(len(z))])):
        assert_allclose(kernel(z=given), expected, 8 * np.finfo(dtype).eps)


def test_a_solver_with_complex_scalars_in_a_loop():
    solve = tenon.kernel("""
    def solve(Tensor<complex> A([i, j], CSR), Tensor<complex<double>> r([i])) {
      Tensor<complex> x([i]); Tensor<complex> p([i]); Tensor<complex> q([i]);
      p[i] = r[i];
      var last = 0j;
      for step in range(30):
        q[i] = A[i, j] * p[j];
        var rho = SUM(conj(r[i]) * r[i]);
        last = rho / SUM(conj(p[i]) * q[i]);
        x[i] += last * p[i];
        r[i] -= last * q[i];
        p[i] = r[i] + SUM(conj(r[i]) * r[i]) / rho * p[i];
      end
      x[0] += 1j;
      return x;
    }""")
    a, b = numbers(40, 40, density=0.1), numbers(40)
    a = a @ a.conj().T + 30 * np.eye(40)
    assert_allclose(solve(scipy.sparse.csr_array(a), b), np.linalg.solve(a, b) + 1j * np.eye(40)[0])


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.coo_array])
def test_matrix_market(tmp_path, symmetry, kind):
    a = numbers(9, 9, density=0.4)
    a = a + {"general": 0, "symmetric": a.T, "skew-symmetric": -a.T}.get(symmetry, a.conj().T)
    scipy.io.mmwrite(tmp_path / "a.mtx", kind(a), symmetry=symmetry)
    held = pickle.loads(pickle.dumps(tenon.read(tmp_path / "a.mtx")))
    assert_array_equal(held.toarray(), a)
    assert_array_equal(tenon.read(tmp_path / "a.mtx", "CSC", dtype="c8").toarray(), a.astype("c8"))
    tenon.write(tmp_path / "b.mtx", held)
    assert_array_equal(dense(scipy.io.mmread(tmp_path / "b.mtx")), a)
    with pytest.raises(tenon.Error, match="a.mtx: the values are complex, but must be f64"):
        tenon.read(tmp_path / "a.mtx", dtype=float)


def test_the_command_line(tmp_path):
    a, x = numbers(5, 4, density=0.6), numbers(4, 3, dtype=">c8")
    scipy.io.mmwrite(tmp_path / "a.mtx", scipy.sparse.coo_array(a))
    np.save(tmp_path / "x.npy", np.asfortranarray(x))
    statements = "print(2 - 0.5j); y[i,k] = A[i,j] * x[j,k]"
    command = ["tenon", "run", "-e", statements, "-iA=a.mtx", "-ix=x.npy", "-o", "y.npy"]
    assert "data = \n2-0.5j,\n" in subprocess.check_output(command, cwd=tmp_path, text=True)
    assert_allclose(np.load(tmp_path / "y.npy"), a @ x)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = MAX(z[i])", "MAX cannot take a complex value"),
        ("y[i] = z[i] < 1", "'<' cannot take a complex value"),
        ("y = z[i] @(min,+) z[i]", "min or max cannot take"),
        ("var s = 0; s += SUM(z[i]); y = s", "start a var as complex"),
        ("Tensor<double> y([3]); for t in range(2): y[i] = z[i]; end", "'y' cannot take"),
    ],
)
def test_an_imaginary_part_is_never_dropped(text, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.kernel(text)(z=numbers(3))
