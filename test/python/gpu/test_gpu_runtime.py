"""Round trips, the choice of a device, and its failures, seen through a stand-in for the loader."""

import os
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from devices import on_gpu
from onnx_graphs import floats, parse
from products import run
from systems import SYSTEMS

PRELUDE = """
import ctypes, gc, os, numpy as np, pytest, stateful, tenon, trials
from onnx_graphs import floats, oracle, parse

def variable(name):
    return ctypes.c_int.in_dll(ctypes.CDLL("libvulkan.so.1"), name)

def counted(call):
    counters = [variable(name) for name in ("submissions", "recordings", "allocations")]
    before = [counter.value for counter in counters]
    call()
    return [counter.value - old for counter, old in zip(counters, before)]

def assert_fails(call, status, message):
    with pytest.raises(tenon.Error, match=message) as caught:
        call()
    assert caught.value.status == status

def root(kind="float"):
    # An earlier one would share its library.
    gc.collect()
    text = f"g ({kind}[n] x) => ({kind}[n] y) {{ s = Sqrt(x)  y = Div(x, s) }}"
    return tenon.compile(parse(text), device="vulkan")

OUT_OF_MEMORY, NO_DEVICE, LOST = 2, 7, 8
x = np.float32([1, 4, 9])
"""


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loader")
    real = run("clang-22", "-print-file-name=libvulkan.so.1").stdout.strip()
    source = Path(__file__).with_name("loader.c")
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", f'-DREAL_LOADER="{real}"']
    run("clang-22", *flags, source, "-o", folder / "libvulkan.so.1")
    return folder


def host(program, folder="", **variables):
    search = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    variables |= {"LD_LIBRARY_PATH": search, "PYTHONPATH": os.pathsep.join(sys.path)}
    text = PRELUDE + textwrap.dedent(program)
    print(run(sys.executable, "-c", text, env=os.environ | variables).stdout)


def test_a_repeated_call_is_one_replay(stand_in):
    program = """
        trial = trials.encoder()
        model = tenon.compile(trial.source, device="vulkan")
        for _ in range(3):
            [model.run(feed) for feed in trial.calls]
        for feed in trial.calls:
            assert counted(lambda: model.run(feed)) == [1, 0, 0]
    """
    host(program, stand_in)


def test_a_step_of_a_stream_is_one_replay(stand_in):
    program = """
        stream = tenon.compile(stateful.decoder(), state="auto", device="vulkan").stream()
        stream.reserve(40)
        steps = [counted(lambda: stream.run(stateful.step(1, 1, seed))) for seed in range(20)]
        assert [submissions for submissions, *_ in steps[2:]] == [1] * 18
        assert sum(recordings for _, recordings, _ in steps[2:]) <= 6, steps
    """
    host(program, stand_in)


def test_a_gpu_is_preferred_unless_another_is_named(stand_in):
    program = """
        variable("showsGpu").value, variable("submissionFault").value = 1, -4
        for wanted, name in [(None, "GPU"), ("0", "software"), ("SOFT", "software")]:
            os.environ |= {"TENON_VULKAN_DEVICE": wanted} if wanted else {}
            assert_fails(lambda: root()(x), LOST, f"Mock {name} was lost while running")
        os.environ["TENON_VULKAN_DEVICE"] = "Voodoo"
        devices = "the devices are 0: Mock software, 1: Mock GPU"
        assert_fails(lambda: root()(x), NO_DEVICE, f'is "Voodoo", but {devices}')
    """
    host(program, stand_in)


def test_refined_quotients_and_few_workgroups(stand_in):
    program = """
        variable("showsGpu").value, variable("mostGroups").value = 1, 7
        x = np.concatenate([np.arange(4000, dtype="f") ** 2, np.float32([np.inf, -1, 2.0**126])])
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(root()(x), x / np.sqrt(x))
        x = np.geomspace(1e-37, 3e38, 5000, dtype="f")
        np.testing.assert_array_max_ulp(root()(x), x / np.sqrt(x), 2)
        assert variable("groups").value <= 7
    """
    host(program, stand_in)


def test_missing_features_are_named(stand_in):
    program = """
        model = root()
        variable("lacksInt64").value = 1
        assert_fails(lambda: model(x), NO_DEVICE, "Mock software lacks shaderInt64")
        variable("lacksInt64").value, variable("lacksFloat64").value = 0, 1
        assert model(x).tolist() == [1, 2, 3]
        assert_fails(lambda: root("double")(x.astype(float)), NO_DEVICE, "lacks shaderFloat64")
    """
    host(program, stand_in)


def test_a_call_without_memory_fails_alone(stand_in):
    program = """
        model, large = root(), np.full(3_000_000, 4, "f")
        for given in (x, large):
            variable("allocationFault").value = -2
            assert_fails(lambda: model(given), OUT_OF_MEMORY, "not enough memory on Mock software")
            variable("allocationFault").value = 0
            np.testing.assert_array_equal(model(given), np.sqrt(given))
    """
    host(program, stand_in)


def test_a_lost_device_stays_lost_until_the_library_is_loaded_again(stand_in):
    program = """
        model = root()
        model(x)
        variable("submissionFault").value = -4
        assert_fails(lambda: model(x), LOST, "was lost while running kernels")
        variable("submissionFault").value = 0
        assert_fails(lambda: model(x), LOST, "in an earlier call; load the library again")
        del model
        assert root()(x).tolist() == [1, 2, 3]
    """
    host(program, stand_in)


def test_no_loader(tmp_path):
    run("clang-22", "-shared", "-xc", "-", "-o", tmp_path / "libvulkan.so.1", input="")
    host('assert_fails(lambda: root()(x), NO_DEVICE, "no Vulkan loader")', tmp_path)


@pytest.mark.parametrize("name", ["linux static", "musl"])
def test_a_fully_static_program_is_told(tmp_path, name):
    onnx.save(parse("g (float[1] x) => (float[1] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    library = SYSTEMS[name].compile(tmp_path, "m.onnx", "m", "--device=vulkan")
    program = """#include "m.h"
      #include <string.h>
      int main(void) { float x = 1, y; int status = m_run(&x, &y);
        report(m_last_error(), strlen(m_last_error())); return status != TENON_NO_DEVICE; }"""
    assert b"linked with -static" in SYSTEMS[name].run_c(tmp_path, program, library)


def test_no_driver(tmp_path):
    program = 'assert_fails(lambda: root()(x), NO_DEVICE, "Vulkan finds no d")'
    host(program, VK_ICD_FILENAMES=str(tmp_path / "none.json"))


def test_the_child_of_a_fork_is_told():
    host("""
        model = root()
        model(x)
        assert "libVkLayer_khronos_validation" in open("/proc/self/maps").read()
        if not os.fork():
            assert_fails(lambda: model(x), NO_DEVICE, "before this process was forked")
            os._exit(0)
        assert os.wait()[1] == 0 and model(x).tolist() == [1, 2, 3]
    """)


def test_threads_take_turns():
    weights = floats(40, 9)
    model = on_gpu(parse("g (float[n, 40] x) => (float[n, 9] y) { y = MatMul(x, w) }", w=weights))
    inputs = [floats(rows, 40) for rows in range(1, 60)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            np.testing.assert_allclose(y, x @ weights, 0, 1e-4)
