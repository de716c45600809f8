"""Draw the stored runs of `benchmarks.peers`: accuracy against true risk difference, a panel for each scenario."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks import results
from benchmarks.methods import METHODS, TOLERANCE
from benchmarks.peers import fair
from benchmarks.results import Run, having, mean
from benchmarks.scenarios import NAMES

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "benchmarks.svg"
# Colour and marker. The colours stay apart for the colour-blind, and the peers are hollow.
_STYLES = {
    "rflearn1": ("#0072b2", "o"),
    "rflearn1-trees": ("#0072b2", "^"),
    "rflearn1-free": ("#56b4e9", "o"),
    "rflearn1-trees-free": ("#56b4e9", "^"),
    "rflearn1-mlp": ("#0072b2", "D"),
    "rflearn2": ("#009e73", "o"),
    "rflearn2-worst-case": ("#009e73", "s"),
    "plain": ("#555555", "o"),
    "gradient": ("#d55e00", "o"),
    "gradient-default": ("#d55e00", "s"),
    "gradient-resampled": ("#e69f00", "o"),
    "gradient-resampled-default": ("#e69f00", "s"),
    "threshold": ("#d55e00", "v"),
    "oxonfair": ("#cc79a7", "^"),
}


def panel(axes: Axes, runs: list[Run], widest: float) -> dict[str, Line2D]:
    axes.axvspan(-1, TOLERANCE, color="#e9f4ec", zorder=0)
    axes.axvline(TOLERANCE, color="#7fae8b", linewidth=0.8, zorder=0)
    marks = {}
    for method, (colour, marker) in _STYLES.items():
        if own := having(runs, method=method):
            gaps, accuracy = [run["risk_difference"] for run in own], mean(own, "accuracy")
            ours = method.startswith("rflearn")
            axes.plot([min(gaps), max(gaps)], [accuracy] * 2, color=colour, linewidth=0.9, alpha=0.55, zorder=1)
            (marks[method],) = axes.plot(
                mean(own, "risk_difference"),
                accuracy,
                marker,
                markersize=7 if ours else 6,
                markerfacecolor=colour if ours else "none",
                markeredgecolor="white" if ours else colour,
                markeredgewidth=0.5 if ours else 1.2,
                zorder=3 if ours else 2,
            )
    axes.set_xlim(-0.02 * widest, 1.04 * widest)
    axes.margins(y=0.12)
    axes.locator_params(nbins=5)
    axes.spines[["top", "right"]].set_visible(False)
    return marks


def draw(runs: list[Run], image: Path) -> None:
    # A fixed salt and no date keep the file the same while the runs are.
    with mpl.rc_context({"font.size": 9, "svg.hashsalt": "fairshift"}):
        figure, marks = Figure(figsize=(10, 9), layout="constrained"), dict[str, Line2D]()
        for axes, name in zip(figure.subplots(3, 3).flat, NAMES, strict=True):
            own = having(runs, scenario=name)
            marks |= panel(axes, own, max([0.2, *(run["risk_difference"] for run in own)]))
            axes.set_title(name, loc="left", fontweight="bold")
            place = axes.get_subplotspec()
            axes.set(xlabel="true risk difference" * place.is_last_row(), ylabel="accuracy" * place.is_first_col())
        figure.suptitle(
            f"Higher is more accurate; the shaded band is fair on the population (risk difference ≤ {TOLERANCE}).\n"
            "Marks are means over the seeds, and lines run from the least risk difference to the largest. "
            "Each panel has its own scale.",
            fontsize=10,
        )
        counted = {method: having(runs, method=method) for method in marks}
        labels = [f"{METHODS[method].title}: {fair(own)} of {len(own)} fair" for method, own in counted.items()]
        figure.legend(list(marks.values()), labels, loc="outside lower center", ncols=2, frameon=False, fontsize=8)
        image.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(image, metadata={"Date": None} if image.suffix == ".svg" else None)


def main(argv: list[str] | None = None) -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--image", type=Path, default=IMAGE)
    options = parser.parse_args(argv)
    if not (runs := results.stored("peers", options.out)):
        parser.error(f"{options.out} has no runs. Run `python -m benchmarks.peers` first.")
    draw(runs, options.image)
    print(options.image)


if __name__ == "__main__":
    main()
