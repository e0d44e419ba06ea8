"""Six networks at batch 1, beside ONNX Runtime and OpenVINO."""

import tenon

from bench import charts
from bench.measure import Table, geometric_mean
from bench.models import MAKERS, model_path
from bench.peers import PEERS, compare, make_feed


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
