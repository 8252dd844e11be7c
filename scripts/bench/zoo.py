"""Races the whole zoo, as scripts/zoo/race.py does, and gives one table and one chart."""

import argparse
from pathlib import Path

from scripts.bench import chart, harness, peers
from scripts.zoo import race

TITLES = {
    "float": "float32",
    "int8": "8 bits",
    "int4": "4 bits",
    "trees": "Trees",
    "steps": "Single steps",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where scripts/zoo has put its models")
    parser.add_argument("--only", nargs="+", choices=list(TITLES), default=list(TITLES))
    parser.add_argument("--chart", type=Path, help="also draws the results in this picture")
    args = parser.parse_args()

    print(f"{harness.describe_machine()}; {peers.versions()}; {race.THREADS} threads")
    harness.print_header("Model", "onnxrun, ms", "ONNX Runtime, ms", "OpenVINO, ms", "Speed-up on the faster")
    groups: dict[str, dict[str, float]] = {}
    for group in args.only:
        ratios = groups[TITLES[group]] = {}
        for name in race.GROUPS[group].split():
            ms = race.least_times(str(harness.PROGRAM), args.folder / name)
            ratios[name] = race.speed_up(ms)
            harness.print_row(name, ms["onnxrun"], ms["ort"], ms.get("openvino", "cannot run"), ratios[name])
        mean = race.geometric_mean(ratios.values())
        harness.print_row(f"**{TITLES[group]}, geometric mean**", "", "", "", f"**{mean:.2f}**")
    if args.chart:
        chart.draw(groups, args.chart)


if __name__ == "__main__":
    main()
