"""The Rust toolchain's documentation as a crawl, to labels, beside warcio, lxml and scikit-learn's naive Bayes."""

import gzip
import random
import sys
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common.labels import error
from common.measure import PEERS, THREADS, Bench, output_of
from common.tables import at_least, cost, figure, figures

ORDER = 21
FOLDERS = 5
LABELS_PER_FOLDER = 10


def record(url: str, page: Path) -> bytes:
    block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n" + page.read_bytes()
    head = [
        "WARC/1.0",
        "WARC-Type: response",
        f"WARC-Record-ID: <{uuid.uuid5(uuid.NAMESPACE_URL, url).urn}>",
        f"WARC-Target-URI: {url}",
        "WARC-Date: 2024-01-01T00:00:00Z",
        "Content-Type: application/http; msgtype=response",
        f"Content-Length: {len(block)}",
    ]
    return gzip.compress("\r\n".join(head).encode() + b"\r\n\r\n" + block + b"\r\n\r\n", compresslevel=6)


def write_crawl(bench: Bench, folder: Path) -> None:
    """A page's class is its top folder. Pages outside the largest folders are read, and have no true label."""
    root = Path(output_of("rustc", "--print", "sysroot").strip()) / "share/doc/rust/html"
    pages = sorted(root.rglob("*.html"))
    if not pages:
        raise RuntimeError("the toolchain has no documentation: run `rustup component add rust-docs`")
    draw = random.Random(1)
    if bench.scale < 1:
        pages = sorted(draw.sample(pages, min(len(pages), bench.scaled(len(pages)))))
    urls, by_folder = [f"https://doc.example/{page.relative_to(root)}" for page in pages], defaultdict(list)
    for url, page in zip(urls, pages, strict=True):
        by_folder[page.relative_to(root).parts[0]].append(url)
    with (folder / "pages.warc.gz").open("wb") as archive, ThreadPoolExecutor(THREADS) as pool:
        archive.writelines(pool.map(record, urls, pages))
    truth = dict(sorted(by_folder.items(), key=lambda entry: -len(entry[1]))[:FOLDERS])
    given = {label: draw.sample(own, min(len(own), LABELS_PER_FOLDER)) for label, own in truth.items()}
    for name, classes in {"truth.tsv": truth, "labels.tsv": given}.items():
        rows = (f"{url}\t{label}\n" for label, own in classes.items() for url in own)
        (folder / name).write_text("id\tlabel\n" + "".join(rows))


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench = Bench(binary, scratch, scale)
    with bench.folder() as folder:
        write_crawl(bench, folder)
        archive, labels = folder / "pages.warc.gz", folder / "labels.tsv"
        results = folder / "own.tsv", folder / "peer.tsv"
        own = bench.inforeg("run", archive, "--labels", labels, "-o", results[0])
        peer = bench.timed(sys.executable, PEERS / "naive_bayes.py", archive, labels, results[1])
        errors = [f"{error(path, folder / 'truth.tsv', labels):.1%}" for path in results]
    rows = [
        cost("inforeg", own),
        cost("warcio, lxml and scikit-learn", peer),
        at_least("The peer's time ÷ inforeg's", peer.seconds / own.seconds, 5),
        figure("Error, inforeg (which also reads the URLs) and the peer", " and ".join(errors)),
    ]
    return figures(f"{own.summary['pages_read']:,} pages of Rust's documentation to labels", rows)
