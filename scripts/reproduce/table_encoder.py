"""`--encoder english` beside the same encoder under logistic regression and label spreading, and beside SetFit."""

import random
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from common import Results, cached, error, markdown, read_pairs, results, scratch
from embeddings import MODEL, MOST_TOKENS, kept_vectors, read_texts
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import kneighbors_graph
from sklearn.semi_supervised import LabelSpreading

SETS = ("agnews", "banking77", "dbpedia", "ki04", "mr", "ohsumed", "tweet-emotion")
# SetFit trains the encoder anew for each draw, and must then read each text again. So it gets few draws and texts.
SETFIT_DRAWS = {"agnews": "20-*", "banking77": "385-1", "tweet-emotion": "20-*"}
SETFIT_TEXTS = 1000
SETFIT_MOST_STEPS = 400

Labels = Mapping[str, str]
# Takes each point's class or -1, and gives each point's class.
Classify = Callable[[Any], Any]


def logistic(vectors: Any) -> Classify:
    model = LogisticRegression(C=10, max_iter=1000)
    return lambda seeds: model.fit(vectors[seeds >= 0], seeds[seeds >= 0]).predict(vectors)


def spreading(vectors: Any) -> Classify:
    nearest = kneighbors_graph(vectors, 10)
    graph = nearest.maximum(nearest.T)
    # The graph serves all draws, so the rows are not read.
    model = LabelSpreading(kernel=lambda *_: graph, alpha=0.9, max_iter=200)
    return lambda seeds: model.fit(np.zeros((len(seeds), 1)), seeds).transduction_


class DataSet:
    def __init__(self, folder: Path, out: Path) -> None:
        self.folder, self.out = folder, out
        self.texts = read_texts(folder)
        self.truth = dict(read_pairs(folder / "truth.tsv"))
        self.names = sorted(set(self.truth.values()))
        self.draws = {path.stem: dict(read_pairs(path)) for path in sorted(folder.glob("labels/*.tsv"))}
        self.few = {point: self.truth[point] for point in random.Random(1).sample(sorted(self.truth), SETFIT_TEXTS)}

    def errors(self, column: str, classify: Callable[[str], Results], draws: str = "*") -> list[dict[str, float]]:
        """Each draw's percent wrong among all points, and among the few that SetFit reads."""

        def measure(draw: str) -> dict[str, float]:
            found, given = classify(draw), self.draws[draw]
            return {"all": error(found, self.truth, given), "few": error(found, self.few, given)}

        kept = self.out / "encoder" / column / self.folder.name
        chosen = (draw for draw in self.draws if Path(draw).match(draws))
        return [cached(kept / f"{draw}.json", partial(measure, draw)) for draw in chosen]

    def by_product(self, binary: Path, draw: str) -> Results:
        # The store keeps the vectors from draw to draw.
        store = self.out / "encoder" / "stores" / self.folder.name
        store.parent.mkdir(parents=True, exist_ok=True)
        options = ["--encoder", "english", "--labels", self.folder / "labels" / f"{draw}.tsv", "--store", store]
        return results(binary, "run", self.folder / "posts.jsonl.gz", *options)

    def by_peer(self, classify: Classify, draw: str) -> Results:
        given = self.draws[draw]
        numbers = classify(np.array([self.names.index(given[point]) if point in given else -1 for point in self.texts]))
        return {point: {"label": self.names[number]} for point, number in zip(self.texts, numbers, strict=True)}

    def by_setfit(self, draw: str) -> Results:
        """Its default training: one epoch over all pairs of labelled texts, in batches of 16, but cut short if long."""
        from datasets import Dataset
        from setfit import SetFitModel, Trainer, TrainingArguments

        given = self.draws[draw]
        examples = {
            "text": [self.texts[point] for point in given],
            "label": list(map(self.names.index, given.values())),
        }
        model = SetFitModel.from_pretrained(MODEL, device="cpu")
        model.model_body.max_seq_length = MOST_TOKENS
        steps = SETFIT_MOST_STEPS if len(given) ** 2 > 16 * SETFIT_MOST_STEPS else -1
        with scratch() as work:
            arguments = TrainingArguments(output_dir=str(work), max_steps=steps, save_strategy="no", report_to="none")
            Trainer(model=model, args=arguments, train_dataset=Dataset.from_dict(examples)).train()
        numbers = model.predict([self.texts[point] for point in self.few], batch_size=8)
        return {point: {"label": self.names[int(number)]} for point, number in zip(self.few, numbers, strict=True)}

    def columns(self, binary: Path) -> dict[str, Callable[[str], Results]]:
        vectors = kept_vectors(self.folder, self.out)
        return {
            "inforeg": partial(self.by_product, binary),
            "logistic": partial(self.by_peer, logistic(vectors)),
            "spreading": partial(self.by_peer, spreading(vectors)),
        }


def run(binary: Path, data: Path, out: Path) -> str:
    rows, beside_setfit = [], []
    for name in SETS:
        points = DataSet(data / "learn" / name, out)
        columns = points.columns(binary)
        rows.append([mean(draw["all"] for draw in points.errors(*column)) for column in columns.items()])
        if name in SETFIT_DRAWS:
            cells = [points.errors(*it, SETFIT_DRAWS[name]) for it in (columns | {"setfit": points.by_setfit}).items()]
            means = (mean(draw["few"] for draw in cell) for cell in cells)
            beside_setfit.append([name, SETFIT_DRAWS[name].split("-")[0], len(cells[0]), *means])
    rows.append([mean(column) for column in zip(*rows, strict=True)])
    headings = ["inforeg", "Logistic regression", "Label spreading"]
    return (
        "## With an encoder\n\n"
        + markdown(["Set", *headings], ([name, *row] for name, row in zip((*SETS, "Mean"), rows, strict=True)))
        + f"\nOn {SETFIT_TEXTS:,} random texts of each set:\n\n"
        + markdown(["Set", "Labels", "Draws", *headings, "SetFit"], beside_setfit)
    )
