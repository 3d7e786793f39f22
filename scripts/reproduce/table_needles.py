"""Classes of one in 2,000 among a million documents: the average precision from 20 examples, and after suggestions."""

from pathlib import Path
from statistics import mean

from common import call, markdown, scratch, write_table
from needles import average_precision, make_mix

SIZE = 1_000_000
CLASSES = ("agnews/sports", "dbpedia/Film", "dbpedia/Plant", "ohsumed/C04", "sms/spam", "thucnews/game")
ROUNDS = 3
SUGGESTIONS = 30
# Further down, a needle adds under 0.001 to the figure.
RANKED = 50_000


def ranking(binary: Path, store: Path, labels: dict[str, str]) -> list[str]:
    """The points without a label, the likeliest first."""
    given = write_table(store.with_suffix(".tsv"), ["id", "label"], labels.items())
    table = call(binary, "solve", "--store", store, "--labels", given, "--background", "other", "--probabilities")
    header, *lines = table.rstrip("\n").split("\n")
    column = header.split("\t").index("p:wanted")
    rows = (line.split("\t") for line in lines)
    scored = sorted(((float(row[column]), row[0]) for row in rows), key=lambda pair: -pair[0])
    return [point for _, point in scored[:RANKED] if point not in labels]


def rounds(binary: Path, store: Path, examples: list[str], needles: set[str], count: int) -> list[float]:
    """The average precision at first, and after each round. Needles that were labelled rank first."""
    labels = dict.fromkeys(examples, "wanted")
    figures = []
    for number in range(count + 1):
        if number > 0:
            sheet = call(binary, "suggest", "--store", store, "-n", SUGGESTIONS).splitlines()[1:]
            offered = (line.split("\t")[0] for line in sheet)
            labels.update((point, "wanted" if point in needles else "other") for point in offered)
        found = [point for point in labels if point in needles]
        figures.append(average_precision(found + ranking(binary, store, labels), needles))
    return figures


def run(binary: Path, data: Path, _out: Path) -> str:
    with scratch() as folder:
        mix = make_mix(data, CLASSES, SIZE, folder / "mix.jsonl")
        store = folder / "store"
        call(binary, "build", mix.corpus, "--store", store)
        figures = {name: rounds(binary, store, mix.examples[name], mix.needles[name], ROUNDS) for name in CLASSES}
    figures["Mean"] = list(map(mean, zip(*figures.values(), strict=True)))
    header = ["Class", "20 examples", *(f"Round {number + 1}" for number in range(ROUNDS))]
    return markdown(header, ([name, *row] for name, row in figures.items()))
