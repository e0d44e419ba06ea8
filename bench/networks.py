"""Six networks at batch 1, beside ONNX Runtime and OpenVINO."""

import multiprocessing
import subprocess
import tempfile
import time
from pathlib import Path

import tenon

from bench import charts
from bench.measure import Table, geometric_mean
from bench.models import MAKERS, model_path
from bench.peers import PEERS, Feed, compare, make_feed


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


def main() -> None:
    paths = {name: model_path(name) for name in MAKERS}
    feeds = {name: make_feed(tenon.compile(path).inputs) for name, path in paths.items()}
    peers = list(PEERS)[1:]
    for threads in (1, 2):
        headings = ["model", *(f"{name}, ms" for name in PEERS), *(f"× {name}" for name in peers)]
        table = Table(f"Networks, batch 1, threads: {threads}", headings)
        times = []
        for name, path in paths.items():
            own = compare(path, feeds[name], threads, list(PEERS))
            times.append(own)
            ratios = [own[peer] / own["Tenon"] for peer in peers]
            table.row(name, *(seconds * 1e3 for seconds in own.values()), *ratios)
        means = [geometric_mean(own[peer] / own["Tenon"] for own in times) for peer in peers]
        table.row("geometric mean", *[""] * len(PEERS), *means)
    speeds = {peer: [own["ONNX Runtime"] / own[peer] for own in times] for peer in PEERS}
    charts.bars("networks.svg", "speed, two threads", list(paths), speeds)

    table = Table(
        "Compiling, and peak memory", ["model", "compile, s", "Tenon, MB", "ONNX Runtime, MB"]
    )
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, path in paths.items():
            peaks = [
                pool.apply(peak_megabytes, (peer, path, feeds[name]))
                for peer in ("Tenon", "ONNX Runtime")
            ]
            table.row(name, compile_seconds(path), *peaks)
