"""From no labels to an audit, and what is done about faulty input."""

import gzip
import json
import math
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
import pytest

import inforeg

Corpus = tuple[list[str], list[str]]


def test_a_store_without_labels_is_explored_and_searched(corpus: Corpus, program: Any, tmp_path: Path) -> None:
    texts, topics = corpus
    store = inforeg.Store(tmp_path / "s").build(pl.DataFrame({"id": range(len(texts)), "text": texts}))
    explored = store.explore(2)
    assert explored == json.loads(program("explore --store s -n 2 --json").stdout)
    assert [len({topics[int(point)] for point in cluster["examples"]}) for cluster in explored["clusters"]] == [1, 1]
    found: Any = store.search("gill roe", count=5)
    assert [topics[int(point)] for point in found["id"].to_pylist()] == ["fish"] * 5
    assert found == store.search(["gill", "roe"], count=5)
    nothing: Any = store.search("zzz")
    assert nothing.num_rows == 0 and nothing.schema == found.schema


def test_labelled_documents_teach_another_store(corpus: Corpus, store: inforeg.Store, tmp_path: Path) -> None:
    texts, topics = corpus
    examples = store.labels("examples")
    assert examples.num_rows == 6 and set(examples["label"].to_pylist()) == {"birds", "fish"}
    other = inforeg.Store(tmp_path / "other").build(pl.DataFrame({"id": range(6, len(texts)), "text": texts[6:]}))
    assert other.solve(examples=examples)["examples"] == 6
    results: Any = other.results()
    assert {int(row["id"]): row["label"] for row in results.to_pylist()} == dict(list(enumerate(topics))[6:])
    assert other.update(examples=pd.DataFrame({"text": texts[:2], "label": ["a", "b"]}))["classes"] == ["a", "b"]


def test_labels_are_listed_renamed_removed_and_undone(store: inforeg.Store) -> None:
    def given() -> dict[str, str]:
        return {row["id"]: row["label"] for row in store.labels().to_pylist()}

    before = given()
    assert len(before) == 6 and store.labels("disputed", count=3).num_rows == 0
    assert store.labels("rename", "fish", "-fins")["classes"] == ["-fins", "birds"]
    assert store.labels("remove", ["p0", "p1"])["given"] == 4
    assert given() == {"p2": "birds", "p3": "-fins", "p4": "birds", "p5": "-fins"}
    store.labels("undo")
    store.labels("undo")
    assert given() == before


def test_a_filled_sample_is_audited_and_results_are_evaluated(store: inforeg.Store, corpus: Corpus) -> None:
    truth = {f"p{row}": topic for row, topic in enumerate(corpus[1])}
    drawn: Any = store.sample(20, seed=3)
    sheet = drawn.to_pandas()
    sheet["label"] = sheet["id"].map(truth)
    sheet.loc[0, "label"] = None
    with pytest.warns(inforeg.InforegWarning, match="1 row without a label"):
        findings = store.audit(sheet)
    assert findings["rows"] == 19 and findings["accuracy"]["estimate"] == 1
    evaluation = inforeg.evaluate(store.results(), {**truth, "p59": "birds"})
    assert (evaluation["points"], evaluation["wrong"]) == (54, 1)


def test_the_settings_that_tune_finds_serve_for_a_solve(store: inforeg.Store) -> None:
    tuned = store.tune(config="propagation", search={"regions.damping": [0.5, 0.7]})
    assert [trial["value"] for trial in tuned["trials"]] == [None, 0.5, 0.7]
    assert tuned["error"] == min(trial["error"] for trial in tuned["trials"])
    assert store.solve(config="propagation", settings=tuned["settings"])["given"] == 6


def test_a_dry_run_returns_its_changes_and_prints_nothing(store: inforeg.Store, capfd: Any) -> None:
    changes = store.update(add_labels={"p10": "fish"}, dry_run=True)["changes"]
    assert {"id": "p10", "before": "birds", "after": "fish", "confidence": 1} in changes.to_pylist()
    assert capfd.readouterr() == ("", "") and store.verify()["bytes"] > 0 and store.compact()["points"] == 60


def test_a_binary_column_is_read_as_its_text(tmp_path: Path) -> None:
    posts = pd.DataFrame({"id": [b"a", b"b"], "text": ["café crème".encode(), b"tea"]})
    found: Any = inforeg.Store(tmp_path / "s").build(posts).search("café")
    assert found.select(["id", "excerpt"]).to_pylist() == [{"id": "a", "excerpt": "café crème"}]


@pytest.mark.filterwarnings("ignore::inforeg.InforegWarning")
@pytest.mark.parametrize("missing", [math.nan, None, pd.NA])
def test_a_missing_value_among_labels_is_no_class(store: inforeg.Store, missing: Any) -> None:
    labels = {"p0": 1.0, "p1": 2, "p2": missing, "p3": 2.0, "p4": 1}
    for given in [labels, pd.Series(labels)]:
        summary = store.solve(given)
        assert (summary["classes"], summary["given"]) == (["1", "2"], 4)


@pytest.mark.filterwarnings("ignore::inforeg.InforegWarning")
def test_lost_input_raises_after_the_commit_unless_it_is_allowed(store: inforeg.Store, tmp_path: Path) -> None:
    lines = (json.dumps({"id": f"n{row}", "text": f"fin {row**5:x}"}) + "\n" for row in range(2000))
    whole = gzip.compress("".join(lines).encode())
    (tmp_path / "cut.jsonl.gz").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(inforeg.LostInputError, match="allow_loss=True") as caught:
        store.update(tmp_path / "cut.jsonl.gz")
    summary: Any = caught.value.summary
    assert summary["lost"] > 0 and 60 < summary["points"] == store.info()["points"]
    assert store.update(tmp_path / "cut.jsonl.gz", allow_loss=True)["lost"] == summary["lost"]
