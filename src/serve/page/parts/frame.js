// What stands around every view: the header, the progress at the side, and the messages.

import { describe, dismiss, overrule, undo } from "../changes.js";
import { h } from "../dom.js";
import { colourOfSlot, hasClasses } from "../labels.js";
import { addressOf, go } from "../router.js";
import { sentence } from "../server.js";
import { state, update } from "../state.js";
import { tagList } from "./chooser.js";
import { bar, counted, grouped, keyButton, keyCap, onSubmit, percent, tag } from "./common.js";

/** Each tab's name, and the views that belong to it. */
const TABS = {
  Label: ["label"],
  Explore: ["explore", "cluster"],
  Review: ["review"],
  Classes: ["classes", "class"],
  Audit: ["audit"],
  Results: ["results", "cut"],
};
const MOST_CLASSES_SHOWN = 8;

export const brand = () =>
  h(
    "h1",
    h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }),
    "inforeg",
    state.status && h("bdi.line", state.status.name),
  );

export function header() {
  const tab = ([name, views]) =>
    h(
      "a",
      { href: addressOf({ view: views[0] }), "aria-current": views.includes(state.route.view) ? "page" : null },
      name,
    );
  const search = ({ q }) => {
    go({ view: "search", q: q.trim() });
    // The field keeps the keys, so that a second query replaces the first.
    document.getElementById("query").select();
  };
  const field = { id: "query", name: "q", type: "search", required: true, autocomplete: "off", value: state.route.q };
  return h(
    "header",
    brand(),
    h("nav", { "aria-label": "Views" }, Object.entries(TABS).map(tab)),
    h(
      "form.search",
      { role: "search", onsubmit: onSubmit(search) },
      h("input", {
        ...field,
        placeholder: "Search words, “a phrase” or an id",
        "aria-label": "Search",
        "aria-keyshortcuts": "/",
      }),
      keyCap("/"),
    ),
    saveState(),
  );
}

function saveState() {
  const { unsaved, refused, connection, status } = state;
  const show = (style, text) => h("p.save-state", { id: "save-state", class: style }, text);
  if (refused.length || unsaved.some(change => change.isLate))
    return show("bad", `${unsaved.length + refused.length} not saved`);
  if (connection === "offline") return show("bad", "No connection");
  if (unsaved.length) return show("busy", "Saving");
  if (status.solving) return show("busy", status.problem ? "Saved, waiting" : "Saved, solving");
  return show("good", "Up to date");
}

export function side() {
  const toggleKeys = ({ target }) => {
    localStorage.setItem("single keys", target.checked ? "on" : "off");
    update({ hasSingleKeys: target.checked });
  };
  return h(
    "aside",
    { "aria-label": "Progress" },
    progress(),
    hasClasses() && state.status.choices.length > 0 && state.route.view !== "classes" && classSizes(),
    lastSteps(),
    h(
      "label.quiet.keys",
      h("input", { id: "single-keys", type: "checkbox", checked: state.hasSingleKeys, onchange: toggleKeys }),
      "Use single keys",
    ),
  );
}

function progress() {
  const { noun, points, given, held_back: held, least_labels: least, warnings } = state.status;
  let note =
    least && given < least
      ? `An estimate of the error needs ${least} labels.`
      : "No label is held back to estimate the error.";
  if (held) {
    const range = `${percent(held.error.low)} to ${percent(held.error.high)}`;
    note = `${range}, by ${counted(held.labels, "held-back label")}. Labels of suggested ${noun}s make it err high.`;
  }
  return h(
    "section.panel",
    h("h2.small", "Progress"),
    h(
      "dl.figures",
      h("div", h("dt", `labelled of ${grouped(points)}`), h("dd", { id: "given" }, grouped(given))),
      h("div", h("dt", "estimated error"), h("dd", held ? percent(held.error.estimate) : "–")),
    ),
    h("p.quiet", note),
    warnings.length > 0 &&
      h(
        "details.warnings",
        h("summary", counted(warnings.length, "warning")),
        warnings.map(text => h("p", sentence(text))),
      ),
  );
}

function classSizes() {
  const { choices, points: all } = state.status;
  const largest = Math.max(1, ...choices.map(({ points }) => points));
  const row = ({ name, slot, points }) =>
    h(
      "li",
      { key: name },
      h(
        "a.size",
        { href: addressOf({ view: "class", name }) },
        points == null ? tag(name) : h("bdi.line", name),
        points != null && h("span.figure", `${grouped(points)} · ${percent(points / all)}`),
        points != null && bar(points / largest, colourOfSlot(slot)),
      ),
    );
  return h(
    "section.panel",
    h("h2.small", "Classes"),
    h("ul", choices.slice(0, MOST_CLASSES_SHOWN).map(row)),
    choices.length > MOST_CLASSES_SHOWN && h("a.more", { href: "#/classes" }, `All ${choices.length} classes`),
  );
}

function lastSteps() {
  const { steps, route } = state;
  const step = ({ key, kind, rows }) => {
    const [{ title, now }] = rows;
    const note = { skip: "skipped", confirm: "kept", audit: "audited" }[kind] ?? (!now.length && "removed");
    return h(
      "li.step",
      { key },
      h("bdi.line", rows.length > 1 ? counted(rows.length) : title),
      note ? h("span.quiet", note) : tagList(now),
    );
  };
  const attributes = { id: "undo", onclick: undo, disabled: !steps.length };
  // Away from a card, a stray U would undo something that is not in view.
  const button = route.id ? keyButton(".little", "U", attributes, "Undo") : h("button.little", attributes, "Undo");
  return h(
    "section.panel",
    h("div.spread", h("h2.small", "Your last steps"), button),
    steps.length ? h("ul", steps.slice(-5).reverse().map(step)) : h("p.quiet", "None in this tab yet."),
  );
}

/** They lie over the view, so that no button moves when one comes. */
export function messages() {
  const { refused, unsaved, connection, outage, status, notice } = state;
  const isLate = unsaved.some(change => change.isLate);
  return h(
    "section.messages",
    { "aria-label": "Messages" },
    refused.map(refusal),
    (isLate || connection === "offline") &&
      h(
        "div.message.bad",
        { key: "unsaved", id: "unsaved" },
        h(
          "p.strong",
          { role: "alert" },
          connection === "offline" ? outage : (unsaved[0].problem ?? "The server is slow to answer."),
        ),
        h("p", unsaved.length ? "These are kept in this tab, and will be sent again:" : "Trying again…"),
        unsaved.length > 0 &&
          h(
            "ul",
            { tabindex: 0 },
            unsaved.map(change => h("li", { key: change.key }, describe(change))),
          ),
      ),
    status.problem &&
      h(
        "p.message",
        { key: "problem", role: "status" },
        `Your labels are saved, and wait for a solve. ${sentence(status.problem)}`,
      ),
    notice && h("p.message.notice", { key: "notice", id: "notice" }, notice.text),
  );
}

function refusal(change) {
  const frame = (title, ...content) =>
    h("div.message.bad.refusal", { key: change.key, role: "alert" }, h("p.strong", title), content);
  if (change.problem) {
    const close = h("button.little", { onclick: () => dismiss(change) }, "Dismiss");
    return frame(`Not saved: ${describe(change)}`, h("p", change.problem), h("div.actions", close));
  }
  const labels = names => (names.length ? tagList(names) : "no label");
  const row = ({ title, theirs, now }) =>
    h("li", h("bdi", `“${title}”`), " now has ", labels(theirs), ". You chose ", labels(now), ".");
  return frame(
    "Changed elsewhere, so yours is not saved",
    h("ul", { tabindex: 0 }, change.rows.map(row)),
    h(
      "div.actions",
      h("button.little", { onclick: () => dismiss(change) }, "Keep theirs"),
      h("button.little", { onclick: () => overrule(change) }, "Use mine"),
    ),
  );
}
