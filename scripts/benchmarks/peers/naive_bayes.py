# mypy: disable-error-code="import-untyped, import-not-found"
"""`naive_bayes.py WARC LABELS RESULTS` labels a crawl with warcio, lxml and scikit-learn."""

import sys
from collections.abc import Iterator
from pathlib import Path

import lxml.etree
import lxml.html
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from warcio.archiveiterator import ArchiveIterator


def texts(archive: Path, urls: list[str]) -> Iterator[str]:
    with archive.open("rb") as file:
        for record in ArchiveIterator(file):
            try:
                page = lxml.html.fromstring(record.content_stream().read())
            except lxml.etree.ParserError:
                continue
            lxml.etree.strip_elements(page, "script", "style", with_tail=False)
            urls.append(record.rec_headers["WARC-Target-URI"])
            yield page.text_content()


def main(archive: Path, labels: Path, results: Path) -> None:
    given = dict(line.split("\t") for line in labels.read_text().splitlines()[1:])
    urls: list[str] = []
    words = CountVectorizer(binary=True).fit_transform(texts(archive, urls))
    known = [row for row, url in enumerate(urls) if url in given]
    found = MultinomialNB().fit(words[known], [given[urls[row]] for row in known]).predict(words)
    results.write_text("id\tlabel\n" + "".join(f"{url}\t{label}\n" for url, label in zip(urls, found, strict=True)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
