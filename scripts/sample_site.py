#!/usr/bin/env python3
"""Writes the tutorial's small site to ./site, and each page's true class to ./truth.tsv."""

import argparse
import random
from pathlib import Path

# Each class has five subjects, so that ten labels cannot show all that a class holds.
CLASSES = {
    "cooking": [
        "bread dough yeast flour knead crust loaf oven rye starter",
        "soup broth leek simmer ladle lentil onion stock celery pot",
        "jam sugar plum jar pectin boil berry spoon quince preserve",
        "curry cumin ginger chilli rice turmeric coconut spice garlic fry",
        "cake icing butter sponge whisk cream vanilla egg cocoa tin",
    ],
    "cycling": [
        "chain gear sprocket derailleur cassette link oil shifter cable crank",
        "tyre puncture tube pump valve patch rim lever spoke tread",
        "tour pannier map tent ferry route hostel coast mile camp",
        "race sprint peloton stage jersey climb podium team lap finish",
        "commute lamp helmet lane traffic lock bell junction mudguard rack",
    ],
    "gardening": [
        "rose prune thorn bloom bud petal trellis shears stem scent",
        "compost heap worm mulch peel manure rot fork straw bin",
        "tomato greenhouse seedling tray sow cane vine ripen glass pinch",
        "pond lily frog reed liner algae newt iris pebble marsh",
        "lawn mower moss rake turf clover edge roller weed grass",
    ],
}
SHARED = {
    "cooking": "kitchen recipe taste supper",
    "cycling": "bicycle ride saddle pedal",
    "gardening": "garden soil plant spade",
}
FILLER = """the a and with for my our this that last next week weekend morning evening friend neighbour village club
good better slow quick old new little first tried found made took needs after before again rain sun spring autumn"""


def note(number: int) -> tuple[str, str, str]:
    """The class, title and text of one page, which depend on its number alone."""
    draw = random.Random(number)
    label = list(CLASSES)[number % 3]
    subject = draw.choice(CLASSES[label]).split()
    aside = draw.choice(draw.choice(list(CLASSES.values()))).split()
    sources = [FILLER.split(), subject, SHARED[label].split(), aside]
    words = [draw.choice(source) for source in draw.choices(sources, [70, 22, 1, 7], k=60)]
    return (
        label,
        "{} and {}".format(*draw.sample(subject, 2)).capitalize(),
        " ".join(words),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="where the site will be served, such as http://127.0.0.1:8000")
    parser.add_argument("--pages", type=int, default=300)
    arguments = parser.parse_args()
    site = Path("site")
    site.mkdir(exist_ok=True)
    links, truth = [], ["id\tlabel\n"]
    # The length of a number counts as a word, so all have three digits.
    for number in range(101, 101 + arguments.pages):
        label, title, text = note(number - 100)
        menu = '<nav><a href="/">The village notice board</a></nav>'
        (site / f"{number}.html").write_text(f"<!doctype html><title>{title}</title>{menu}<p>{text}</p>\n")
        links.append(f'<li><a href="{number}.html">Note {number}</a>\n')
        truth.append(f"{arguments.address}/{number}.html\t{label}\n")
    (site / "index.html").write_text("<!doctype html><title>The village notice board</title><ul>\n" + "".join(links))
    (site / "robots.txt").write_text("User-agent: *\nDisallow:\n")
    Path("truth.tsv").write_text("".join(truth))


if __name__ == "__main__":
    main()
