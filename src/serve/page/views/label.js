// One point at a time: the suggestions, or the rows of the list that the route came `from`.

import { load, pointOf } from "../cache.js";
import { perform } from "../changes.js";
import { h } from "../dom.js";
import { colourOf, confirmLabel, giveLabels, givenOf, guessOf, hasSets, seen, titleOf } from "../labels.js";
import { ROWS, isList, isStillDisputed, loadList, loadSuggestions, nameOfList } from "../lists.js";
import { chooser, tagList } from "../parts/chooser.js";
import { counted, empty, grouped, heading, keyButton, percent, tag, waiting } from "../parts/common.js";
import { reading, reasonList, sidesOf } from "../parts/reading.js";
import { shortRow } from "../parts/rows.js";
import { addressOf, go, routeOf } from "../router.js";
import { isMeant, showing, watch } from "../slips.js";
import { announce, notify, state, update } from "../state.js";

const UP_NEXT = 4;

export function labelView({ id, from }) {
  const queue = from && isList(routeOf(from)) ? queueOfList(routeOf(from), id) : queueOfSuggestions(id);
  if (!id) {
    if (queue.next.length) go({ view: "label", id: queue.next[0] }, { stay: true });
    return [queue.heading, queue.isLoading || queue.error ? waiting(queue, "Choosing what to label…") : nothingLeft()];
  }
  const point = pointOf(id);
  if (point === null)
    return [queue.heading, empty(`The store has no ${state.status.noun} with this id.`, h("p", h("bdi", id)))];
  if (!point) return [queue.heading, waiting({})];
  return [queue.heading, card(point, queue), h("div.pair", neighbours(id), upNext(queue))];
}

function queueOfSuggestions(id) {
  const { rows, ...progress } = loadSuggestions();
  const next = rows.map(row => row.id).filter(other => other !== id);
  const advance = () => go({ view: "label", id: next[0] }, { replace: true });
  return { ...progress, next, advance, heading: heading(`Label the ${state.status.noun}s that help most`) };
}

function queueOfList(list, id) {
  const { rows, total, hasMore, ...progress } = loadList(list);
  const position = rows.findIndex(row => row.id === id);
  const isReview = list.view === "review";
  const after = rows.slice(position + 1).filter(row => !isReview || isStillDisputed(row));
  const longer = hasMore && after.length < 10 ? { ...list, rows: (Number(list.rows) || ROWS) + ROWS } : list;
  const advance = () => {
    if (after.length) return go({ view: "label", id: after[0].id, from: addressOf(longer) }, { replace: true });
    go(longer, { replace: true });
  };
  const back = h("a.back", { href: addressOf(list) }, "Back to the list");
  const place = position >= 0 && h("span.figure", `${grouped(position + 1)} of ${grouped(total)}`);
  const dispute = isReview && position >= 0 && isStillDisputed(rows[position]) ? rows[position] : null;
  return {
    ...progress,
    list,
    dispute,
    next: after.map(row => row.id),
    advance,
    heading: heading(h("bdi", nameOfList(list)), null, place, back),
  };
}

function nothingLeft() {
  const { skipped, status } = state;
  const again =
    skipped.length > 0 &&
    h(
      "button",
      { onclick: () => update({ skipped: [] }) },
      `Show the ${counted(skipped.length, `skipped ${status.noun}`)}`,
    );
  return empty(`No ${skipped.length ? "other " : ""}${status.noun} is left that needs a label.`, again);
}

function card(point, { advance, dispute }) {
  const { has_model: hasModel, generation } = state.status;
  const given = givenOf(point);
  const guess = guessOf(point);
  showing(`${state.visit} ${point.id}`);
  watch("label", given);
  const answered = hasModel ? load("explain", { id: point.id }, generation).value : null;
  // The reasons of an earlier solve must not stand beside another guess.
  const explanation = answered?.label === point.label && (point.status !== "given" || given.length) ? answered : null;
  const sides = sidesOf(explanation);

  const before = seen(point);
  const answer = classes => {
    const isChanged = giveLabels([before], classes) > 0;
    if (!isChanged && dispute) confirmLabel(point);
    announce(`${isChanged ? "Labelled" : "Kept"} as ${classes.join(", ")}.`);
    advance();
  };
  const skip = () => {
    perform("skip", [{ ...before, was: [], now: ["skipped"] }]);
    advance();
  };
  const clear = () => isMeant("label") && giveLabels([before], []) && notify("The label is removed.");
  const controls = chooser({
    answer,
    proposed: given.length ? given : guess,
    enterText: given.length ? "Keep" : hasModel && "Accept guess",
    chances: hasModel ? chancesOf(point, explanation) : undefined,
    others: [
      given.length > 0 && h("button", { id: "clear", onclick: clear }, "Remove label"),
      keyButton("", "S", { id: "skip", onclick: skip }, "Skip"),
    ],
  });
  const onmount = () => announce(`${titleOf(point)}. ${document.getElementById("guess").textContent}`);
  return h(
    "article.panel.card",
    { class: colourOf(given[0] ?? guess[0]), "aria-labelledby": "title", "data-id": point.id },
    reading(point, sides),
    h(
      "div.opinion",
      { key: `opinion ${point.id}`, onmount },
      h("p", { id: "guess" }, opinion(point, dispute)),
      reasonList(sides),
    ),
    controls,
  );
}

/** The solver's probabilities, scaled so that the guess has the calibrated confidence that is shown beside it. */
function chancesOf({ label, confidence, status }, explanation) {
  const chances = explanation?.probabilities ?? null;
  const own = chances?.[label];
  if (own == null || own >= 1 || confidence == null || status === "given" || hasSets()) return chances;
  const scaled = (name, chance) =>
    name === label ? confidence : Math.min(confidence, (chance * (1 - confidence)) / (1 - own));
  return Object.fromEntries(Object.entries(chances).map(([name, chance]) => [name, scaled(name, chance)]));
}

function opinion(point, dispute) {
  const { has_model: hasModel, solving } = state.status;
  const given = givenOf(point);
  const guess = guessOf(point);
  if (dispute) return ["Given as ", tagList(given), ", but it looks like ", tag(dispute.suggested)];
  if (given.length) return ["Given as ", tagList(given)];
  if (!hasModel) return "Guesses and their reasons appear once two classes have a label.";
  if (guess.length)
    return ["Best guess ", tagList(guess), point.confidence != null && `, ${percent(point.confidence)} sure`];
  return solving ? "Its guess comes with the next solve." : "No label reaches this one yet.";
}

function neighbours(id) {
  const { value, error } = load("neighbours", { id });
  const note = ({ is_linked: isLinked, shared }) => (isLinked ? "linked with it" : `shares ${shared.join(", ")}`);
  const rows = value?.map(neighbour => shortRow(neighbour.id, null, note(neighbour)));
  return shortList("neighbours", "Neighbours", rows, error?.message ?? (value ? "It has none." : "Looking…"));
}

function upNext({ next, list, isLoading }) {
  const rows = next.slice(0, UP_NEXT).map(id => shortRow(id, list));
  return shortList("next", "Up next", rows, isLoading ? "Looking…" : "This is the last one.");
}

function shortList(id, title, rows, otherwise) {
  return h(
    "section",
    { id },
    h("h2.small", title),
    h("ul.panel.rows", rows?.length ? rows : h("li.quiet.padded", otherwise)),
  );
}
