"""For the six networks: compile time, peak memory, and share of the core's peak."""

import json
import multiprocessing
import subprocess
import tempfile
import time
from pathlib import Path

import tenon

from bench import peak
from bench.measure import Table
from bench.models import MAKERS, model_path
from bench.peers import PEERS, Feed, make_feed


def compile_seconds(path: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(["tenon", "compile", path, "-o", f"{folder}/model.so"], check=True)
        return time.perf_counter() - start


def peak_megabytes(peer: str, path: Path, feed: Feed) -> int:
    """Of the process that calls it, which should be a new one."""
    run = PEERS[peer](path, feed, 2)
    run()
    run()
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) // 1024


def gigaflops(path: Path, feed: Feed) -> float:
    """Of the operations that are really done, on one thread."""
    answer = subprocess.check_output(["tenon", "compile", "--to-cache", path])
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in feed.items()]
    options = ["--threads=1", "--profile", "--json", "--seconds=0.7", *shapes]
    command = ["tenon", "bench", json.loads(answer)["library"], *options]
    report = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return float(sum(k["gflops"] * k["ms"] for k in report["kernels"]) / report["min_ms"])


def main() -> None:
    most = peak.gigaflops()
    headings = ["model", "compile, s", "Tenon, MB", "ONNX Runtime, MB", "share of peak"]
    table = Table(f"Footprint; one core's peak is {most:.0f} GFLOP/s", headings)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in MAKERS:
            path = model_path(name)
            feed = make_feed(tenon.compile(path).inputs)
            memory = [pool.apply(peak_megabytes, (peer, path, feed)) for peer in list(PEERS)[:2]]
            table.row(name, compile_seconds(path), *memory, f"{gigaflops(path, feed) / most:.0%}")
