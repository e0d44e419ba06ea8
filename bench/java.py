"""Builds and runs the JMH benchmark in java/bench."""

import json
import subprocess
from pathlib import Path

from bench.measure import Table

ROOT = Path(__file__).parents[1]
BUILD = "build/java-bench"


def main() -> None:
    maven = ["mvn", "--batch-mode", "--quiet", "-f", "java/bench"]
    subprocess.run([*maven, "compile", "dependency:copy-dependencies"], cwd=ROOT, check=True)
    java = ["java", "-cp", f"{BUILD}/classes:build/dist/tenon.jar:{BUILD}/libraries/*"]
    report = [
        "-foe",
        "true",
        "-o",
        f"{BUILD}/log.txt",
        "-rf",
        "json",
        "-rff",
        f"{BUILD}/times.json",
    ]
    subprocess.run([*java, "org.openjdk.jmh.Main", *report], cwd=ROOT, check=True)
    table = Table("Java: the digit classifier, one digit, one thread", ["contender", "µs"])
    for result in json.loads((ROOT / BUILD / "times.json").read_text()):
        table.row(result["benchmark"].split(".")[-1], min(result["primaryMetric"]["rawData"][0]))
