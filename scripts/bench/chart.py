"""Draws speeds relative to the faster peer."""

from collections.abc import Mapping
from pathlib import Path

WIN, LOSS = "#2b2d42", "#d1495b"


def draw(groups: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """One bar for each model, from 1 to its ratio, on a scale that shows half as far from 1 as twice."""
    import matplotlib.pyplot as plt

    counts = [len(ratios) for ratios in groups.values()]
    figure, panels = plt.subplots(
        len(groups),
        sharex=True,
        squeeze=False,
        height_ratios=counts,
        figsize=(7, 0.6 + 0.3 * len(groups) + 0.19 * sum(counts)),
        layout="constrained",
    )
    for axes, (title, ratios) in zip(panels[:, 0], groups.items(), strict=True):
        names = sorted(ratios, key=ratios.__getitem__)
        values = [ratios[name] for name in names]
        colours = [WIN if value >= 1 else LOSS for value in values]
        bars = axes.barh(names, [value - 1 for value in values], left=1, color=colours)
        axes.bar_label(bars, [f"{value:.2f}" for value in values], padding=2, fontsize=8)
        axes.axvline(1, color=WIN, linewidth=0.8)
        axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
        axes.set_ylim(-0.6, len(names) - 0.4)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(labelsize=8, length=0)
        axes.spines[:].set_visible(False)
    every = [value for ratios in groups.values() for value in ratios.values()]
    axes.set_xlim(min(1, *every) / 1.3, max(1, *every) * 1.3)
    axes.set_xlabel("speed relative to the faster of ONNX Runtime and OpenVINO", fontsize=9)
    figure.savefig(path, dpi=100)
