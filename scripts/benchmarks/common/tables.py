"""Markdown tables of figures, each beside its target."""

from collections.abc import Iterable, Sequence

from .measure import Cost

Row = Sequence[str]


def table(header: Row, rows: Iterable[Row]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def figures(title: str, rows: Iterable[Row]) -> str:
    return table([title, "Measured", "Target", "Met"], rows)


def figure(what: str, measured: str, target: str = "", is_met: bool = True) -> Row:
    return [what, measured, target, "" if not target else "yes" if is_met else "**no**"]


def at_least(what: str, value: float, target: float, form: str = ".2f") -> Row:
    return figure(what, format(value, form), f"at least {target:{form}}", value >= target)


def at_most(what: str, value: float, target: float, form: str = ".2f") -> Row:
    return figure(what, format(value, form), f"at most {target:{form}}", value <= target)


def within(what: str, peak: int, megabytes: int) -> Row:
    return figure(what, f"{peak / 2**20:.0f} MiB", f"at most {megabytes} MiB", peak <= megabytes << 20)


def size(count: float) -> str:
    unit, name = (2**30, "GiB") if count >= 2**30 else (2**20, "MiB") if count >= 2**20 else (2**10, "KiB")
    return f"{count / unit:.1f} {name}"


def seconds(value: float) -> str:
    return f"{value * 1000:.1f} ms" if value < 1 else f"{value:.2f} s"


def cost(what: str, measured: Cost) -> Row:
    return figure(what, f"{seconds(measured.seconds)}, {size(measured.peak_memory)}")


def sweeps(measured: Cost) -> str:
    summary = measured.summary
    schedule = "tiled" if summary["tiled"] else "fused"
    return f"{summary['iterations']} {schedule} sweeps of {seconds(summary['seconds_per_sweep'])}"
