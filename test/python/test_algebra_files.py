"""Matrix Market and FROSTT files."""

import gzip
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tenon

MATRIX = "%%MatrixMarket matrix coordinate real general\n% note\n2 3 3\n1 3 100\n2 1 -0.5\n2 2 0\n"
EXPECTED = [[0, 0, 100], [-0.5, 0, 0]]


def shared(pattern):
    if "TENON_DATA" not in os.environ:
        return [pytest.param(None, marks=pytest.mark.skip("TENON_DATA is not set"))]
    return [
        pytest.param(p, id=p.name) for p in sorted(Path(os.environ["TENON_DATA"]).glob(pattern))
    ]


def read(folder, name, contents, format=None):
    (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return tenon.read(folder / name, format)


@pytest.mark.parametrize(
    "contents",
    [
        MATRIX.replace("\n", "\r\n"),
        MATRIX.replace("\n", "\r"),
        "\ufeff" + MATRIX,
        MATRIX.encode("utf-16"),
        MATRIX.replace(" ", "\t").replace("\n", " \n\n  "),
        MATRIX.upper().rstrip(),
        MATRIX.replace("1 3 100", "+1 +3 +1.0D+02"),
        MATRIX.replace("3 3\n1 3 100", "3 4\n1 3 60") + "1 3 40\n",
        gzip.compress(MATRIX[:60].encode()) + gzip.compress(MATRIX[60:].encode()),
    ],
    ids=range(9),
)
def test_files_as_people_save_them(tmp_path, contents):
    matrix = read(tmp_path, "a.mtx", contents)
    assert (matrix.format, matrix.nnz, matrix.toarray().tolist()) == ("CSR", 3, EXPECTED)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.mtx", MATRIX.replace("real", "complex"), "a.mtx:1: complex values"),
        ("a.mtx", MATRIX.replace("-0.5", "-0.5x"), "a.mtx:5: '-0.5x' is not a number"),
        ("a.mtx", MATRIX.replace("-0.5", "-0,5"), "a.mtx:5: the line has a field too many"),
        ("a.mtx", MATRIX.replace("2 1 ", "3 1 "), "a.mtx:5: the coordinate 3 is beyond the size 2"),
        ("a.mtx", MATRIX + "1 1 1\n", "a.mtx:7: the file has 4 entries but its header says 3"),
        ("a.mtx", MATRIX.replace("3 3", "3 99999999999999"), "a.mtx:6: the file has 3 entries"),
        ("a.mtx", MATRIX.replace("2 3 3", f"{2**62} 3 3"), "a.mtx: there is not enough memory"),
        ("a.mtx.gz", gzip.compress(MATRIX.encode())[:-9], "a.mtx.gz: the gzip data is damaged"),
        ("a.tns", "1 1 1 5\n2 2 7\n", "a.tns:2: the line ends where a value should be"),
        ("a.tns", "1 1 5.5\n\n0 2 7\n", "a.tns:3: a coordinate is 0"),
        ("a.tns", "3 2\n2 2 2\n1 1 1 5\n", "a.tns:1: the file has 1 entries but its header says 2"),
    ],
    ids=range(11),
)
def test_damage_is_refused_with_its_line(tmp_path, name, contents, message):
    with pytest.raises(tenon.Error, match=message):
        read(tmp_path, name, contents)


def test_an_error_far_into_a_file_that_threads_share(tmp_path):
    lines = ["1 1 1.5"] * 400_000
    lines[390_000] = "1 x 1.5"
    with pytest.raises(tenon.Error, match="a.tns:390001: 'x' is not a coordinate"):
        read(tmp_path, "a.tns", "\r\n".join(lines))
    lines[390_000] = "# a comment"
    assert read(tmp_path, "a.tns", "\r\n".join(lines)).toarray() == 1.5 * 399_999


@pytest.mark.parametrize(
    "contents",
    [
        "# comment\n1 3 100\n2 1 -0.5\n",
        "2 2\n2 3\n1 3 100\n2 1 -0.5\n",
        "2 3 2\n0 2 100\n1 0 -0.5\n",
        "2 3 2\n1 3 100\n2 1 -0.5\n",
    ],
    ids=["plain", "two lines", "one line, from 0", "one line, from 1"],
)
def test_frostt_headers(tmp_path, contents):
    assert read(tmp_path, "a.tns", contents).toarray().tolist() == EXPECTED


def test_a_guess_about_the_first_coordinate_warns(tmp_path):
    with pytest.warns(match="read as starting at 0"):
        assert read(tmp_path, "a.tns", "3 3 1\n1 2 7\n").toarray()[1, 2] == 7


@pytest.mark.parametrize("extension", ["mtx", "mtx.gz", "tns", "tns.gz", "npy"])
@pytest.mark.parametrize("format", ["Dense", "CSR", "CSC", "COO", "ELL", "BCSR(2,3)"])
def test_values_read_back_bit_for_bit(tmp_path, extension, format):
    values = np.random.default_rng(0).normal(size=(5, 7)) * 10.0 ** np.arange(-300, 301, 100)
    values[1::2, ::2] = values[-1] = values[:, -1] = 0
    values[0, :2] = np.inf, 5e-324
    tenon.write(tmp_path / f"a.{extension}", tenon.tensor(values, format))
    assert tenon.read(tmp_path / f"a.{extension}", format).toarray().tobytes() == values.tobytes()
    if extension.startswith("mtx"):
        theirs = scipy.sparse.coo_array(scipy.io.mmread(tmp_path / f"a.{extension}"))
        np.testing.assert_array_equal(theirs.toarray(), values)


@pytest.mark.parametrize("path", shared("mtx-forms/[vp]*/**/*.mtx"))
def test_valid_forms_load(path, tmp_path):
    # SciPy is stricter about indents and the banner.
    lines = [line.strip() for line in path.read_text().splitlines() if line.strip()]
    (tmp_path / "a.mtx").write_text("\n".join(["%%" + lines[0].lstrip("%"), *lines[1:], ""]))
    expected = scipy.sparse.coo_array(scipy.io.mmread(tmp_path / "a.mtx")).toarray()
    np.testing.assert_array_equal(tenon.read(path).toarray(), expected)


@pytest.mark.parametrize("path", shared("mtx-forms/invalid/*.mtx"))
def test_invalid_forms_are_refused(path):
    with pytest.raises(tenon.Error, match=rf"{path.name}:\d+: "):
        tenon.read(path)


@pytest.mark.parametrize("path", shared("matrices/*.mtx*"))
def test_real_matrices_agree_with_scipy(path):
    mine, theirs = tenon.read(path), scipy.sparse.csr_array(scipy.io.mmread(path))
    x = np.random.default_rng(0).random(theirs.shape[1])
    np.testing.assert_allclose(
        tenon.einsum("ij,j", mine, x), theirs @ x, atol=1e-12 * abs(theirs).max()
    )
    expected = theirs @ theirs.T
    assert abs(tenon.einsum("ij,kj", mine, mine) - expected).max() <= 1e-13 * abs(expected).max()


@pytest.mark.parametrize("path", shared("matrices/*.tns*"))
def test_real_tensors_load(path):
    tensor, table = tenon.read(path), np.loadtxt(path)
    assert tensor.shape == tuple(table[:, :-1].max(axis=0))
    sums = np.bincount(table[:, -2].astype(int) - 1, table[:, -1])
    np.testing.assert_allclose(tenon.einsum(tensor, range(tensor.ndim), [tensor.ndim - 1]), sums)


def test_the_command_line_takes_formats_and_types_from_files(tmp_path):
    (tmp_path / "a.mtx").write_text(MATRIX)
    (tmp_path / "row.mtx").write_text("%%MatrixMarket matrix array real general\n1 3\n1\n2\n3\n")
    np.save(tmp_path / "z.npy", np.float32([1, 2]))
    statements = "y[i] = A[i,j] * x[j]; w[i] = 2 * z[i]; B[j,i] = A[i,j]"
    files = [
        "-i",
        "z=z.npy",
        "-i",
        "a.mtx",
        "-i",
        "row.mtx",
        "-o",
        "y=y.tns",
        "-o",
        "w=w.npy",
        "-o",
        "b.mtx",
    ]
    subprocess.run(["tenon", "run", "-e", statements, *files], cwd=tmp_path, check=True)
    assert (tmp_path / "y.tns").read_text() == "1 300\n2 -0.5\n"
    assert np.load(tmp_path / "w.npy").tobytes() == np.float32([2, 4]).tobytes()
    assert (tmp_path / "b.mtx").read_text().splitlines() == [
        "%%MatrixMarket matrix coordinate real general",
        *["3 2 3", "1 2 -0.5", "2 2 0", "3 1 100"],
    ]
