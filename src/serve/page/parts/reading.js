// A point's text, and the reasons for its class.

import { load } from "../cache.js";
import { h } from "../dom.js";
import { colourOf, hasClasses } from "../labels.js";
import { state } from "../state.js";
import { marker } from "./common.js";

const REGIONS_PER_SIDE = 6;
const FEATURES_PER_SIDE = 3;
/** A shorter text without a title is set large, as it is all that there is to read. */
const BRIEF_CHARACTERS = 240;

/** The whole kept text. `sides` are the reasons to mark in it. */
export function reading(point, sides = []) {
  const isPage = state.status.noun === "page";
  const kept = isPage ? load("text", { id: point.id }, state.status.generation).value : null;
  const words = sides.flatMap(({ name, reasons }) =>
    reasons.filter(it => it.isWord).map(it => [it.text, colourOf(name)]),
  );
  const mark = marker(new Map(words));
  const linkLines = new Set(kept?.link_lines);
  const block = (line, number) => h("p", { dir: "auto", class: linkLines.has(number) && "links" }, mark(line));
  const blocks = (kept?.text ?? point.excerpt).split("\n").map(block);
  const isBrief = !point.title && point.excerpt.length < BRIEF_CHARACTERS && !point.excerpt.endsWith("…");
  const address = h("bdi", point.id);
  const link =
    /^https?:\/\//i.test(point.id) && h("a", { href: point.id, target: "_blank", rel: "noreferrer" }, address);
  return [
    h(
      "div.card-head",
      { class: isPage && !point.title && "untitled" },
      h("h3", { id: "title", dir: "auto" }, point.title ? mark(point.title) : link || address),
      point.title && h("p.line", { id: "address" }, link || address),
    ),
    isPage &&
      h(
        "div.card-text",
        { key: point.id, class: isBrief && "brief", tabindex: 0, role: "region", "aria-label": "The text" },
        blocks,
        kept && !kept.is_whole && h("p.end", "The store keeps the text up to here."),
      ),
  ];
}

/** What speaks most for a point's class and for its rival: `{ name, reasons }` for each. */
export function sidesOf(explanation) {
  if (!explanation) return [];
  // A word can be a region in several families, such as the title and the body, and speaks with their sum.
  const byText = new Map();
  for (const region of explanation.regions) {
    const reason = reasonOf(region, explanation.id);
    byText.set(reason.text, { ...reason, lead: region.contribution + (byText.get(reason.text)?.lead ?? 0) });
  }
  const regions = [...byText.values()];
  const quoted = new Set(regions.map(({ text }) => `“${text}”`));
  const features = explanation.features
    .filter(({ feature }) => !quoted.has(feature))
    .map(({ feature, contribution }) => ({ text: feature, lead: contribution }));
  const top = (all, sign, count) => {
    const reasons = all.filter(({ text, lead }) => text && sign * lead > 0).sort((a, b) => sign * (b.lead - a.lead));
    return reasons
      .filter((own, position) => reasons.findIndex(({ text }) => text === own.text) === position)
      .slice(0, count);
  };
  // Words can be checked against the text at a glance, so style and markup come after them.
  const strongest = sign => [...top(regions, sign, REGIONS_PER_SIDE), ...top(features, sign, FEATURES_PER_SIDE)];
  const name = explanation.class ?? explanation.label;
  const isPair = hasClasses() && !explanation.class && explanation.rival;
  const sides = [
    { name, caption: hasClasses() ? `for ${name}` : "for", reasons: strongest(1) },
    { name: explanation.rival, caption: isPair ? `for ${explanation.rival}` : "against", reasons: strongest(-1) },
  ];
  return sides.filter(side => name && side.reasons.length);
}

function reasonOf({ region, family, neighbour }, ownId) {
  if (neighbour) return { text: region === ownId ? "its own neighbours" : `near ${neighbour.title ?? region}` };
  if (!state.status.word_families.includes(family)) return { text: `${family}: ${region}` };
  if (/^#\d+$/.test(region)) return { text: `a ${region.slice(1)}-digit number` };
  // A lone Latin letter is left by an initial or an apostrophe.
  return { text: /^[a-z]$/.test(region) ? "" : region, isWord: true };
}

export function reasonList(sides) {
  const side = ({ name, caption, reasons }) => [
    h("dt.quiet.line", h("bdi", caption)),
    h(
      "dd.chips",
      { class: colourOf(name) },
      reasons.map(({ text }) => h("bdi.line", { title: text }, text)),
    ),
  ];
  return h("dl.reasons", sides.map(side));
}
