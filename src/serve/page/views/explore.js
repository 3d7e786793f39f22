// The clusters of the store, before any label.

import { load } from "../cache.js";
import { h } from "../dom.js";
import { counted, empty, heading, waiting } from "../parts/common.js";
import { shortRow } from "../parts/rows.js";
import { addressOf } from "../router.js";
import { state } from "../state.js";

const EXAMPLES = 4;

export function exploreView() {
  const answer = load("explore", {}, state.status.points);
  const { noun } = state.status;
  const traits = noun === "page" ? "its words" : "the neighbours or regions that its points share";
  const top = heading(
    "What the store holds",
    `Groups of similar ${noun}s. Open one to label many at once, or search for one of ${traits}.`,
  );
  if (!answer.value) return [top, waiting(answer, "Finding clusters…")];
  return [top, answer.value.length ? h("div.clusters", answer.value.map(cluster)) : empty("There are no clusters.")];
}

function cluster({ points, words, examples }, position) {
  const route = { view: "cluster", number: position + 1 };
  const word = text => h("a.line", { href: addressOf({ view: "search", q: text }) }, h("bdi", text));
  return h(
    "section.panel.cluster",
    h(
      "div.spread",
      h("h3", h("a", { href: addressOf(route) }, `Cluster ${route.number} ›`)),
      h("span.figure", `about ${counted(points)}`),
    ),
    h("div.chips", words.map(word)),
    h(
      "ul.rows",
      examples.slice(0, EXAMPLES).map(id => shortRow(id, route)),
    ),
  );
}
