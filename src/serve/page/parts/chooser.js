// The controls that give one point its classes, for labelling and for an audit.

import { h } from "../dom.js";
import { KEYS, NONE, classNamed, colourOf, hasClasses, hasSets } from "../labels.js";
import { isMeant, watch } from "../slips.js";
import { state, update } from "../state.js";
import { keyButton, keyCap, onSubmit, percent, tag } from "./common.js";

const LIKELIEST = 5;
/** With a longer name among many classes, the buttons become a grid whose names wrap. */
const LONG_NAME = 16;

const withBreaks = name => name.split(/(?<=[_/.])/).flatMap(part => [part, h("wbr")]);

/**
 * `answer` gets the chosen classes. `proposed` are those that Enter gives, under the name `enterText`.
 * `chances` are the probabilities by class, if they may be shown. `others` are more buttons.
 */
export function chooser({ answer, proposed, enterText, chances, others }) {
  const ticked = state.ticked ?? proposed.filter(name => name !== NONE);
  const onEnter = hasSets() ? (state.ticked ?? proposed) : proposed;
  watch("guess", proposed);
  const accept = () => isMeant("label", !state.ticked && "guess") && answer(onEnter.length ? onEnter : [NONE]);
  const canAccept = onEnter.length > 0 || state.ticked;
  const enter = keyButton(
    ".primary",
    "Enter",
    { id: "accept", onclick: accept, disabled: !canAccept },
    state.ticked ? "Save" : enterText,
  );
  if (!hasClasses()) return h("div.chooser", h("div.actions", valueForm(answer), others, enter));

  const take = names => (hasSets() ? update({ ticked: [...new Set([...ticked, ...names])] }) : answer(names));
  const press = (name, part) => {
    if (!isMeant("label", part)) return;
    if (hasSets() && ticked.includes(name)) update({ ticked: ticked.filter(other => other !== name) });
    else take([name]);
  };
  const button = (name, part, key) =>
    h(
      "button.choice",
      {
        key: name,
        class: `${colourOf(name)} ${!hasSets() && proposed.includes(name) ? "proposed" : ""}`,
        title: classNamed(name)?.description || name,
        "aria-keyshortcuts": state.hasSingleKeys ? key : null,
        "aria-pressed": hasSets() ? ticked.includes(name) : null,
        onclick: () => press(name, part),
      },
      key && keyCap(key),
      h("bdi.line", withBreaks(name)),
      !key && chances?.[name] != null && h("span.figure", percent(chances[name])),
    );

  const { choices } = state.status;
  const keyed = choices.filter(({ slot }) => slot < KEYS);
  const keyedButtons = keyed.map(({ name, slot }) => {
    watch(`class of key ${slot + 1}`, name);
    return button(name, `class of key ${slot + 1}`, String(slot + 1));
  });
  const hasMore = keyed.length < choices.length;
  const byChance = Object.keys(chances ?? {}).sort((a, b) => chances[b] - chances[a]);
  const likeliest = [...new Set([...byChance.slice(0, LIKELIEST), ...(hasSets() ? ticked : [])])].filter(classNamed);
  if (likeliest.length) watch("list of likely classes", byChance.slice(0, LIKELIEST));
  const find = () => update({ dialog: { kind: choices.length ? "find" : "make", take, chances } });
  const make = () => update({ dialog: { kind: "make", take } });
  return h(
    "div.chooser",
    { class: hasMore && choices.some(({ name }) => name.length > LONG_NAME) && "long-names" },
    hasMore &&
      (chances !== undefined || likeliest.length > 0) &&
      h(
        "div.choices.likeliest",
        { role: "group", "aria-label": "The likeliest classes" },
        likeliest.map(name => button(name, "list of likely classes")),
      ),
    keyed.length > 0 &&
      h("div.choices", { role: "group", "aria-label": "Classes", class: hasMore && "compact" }, keyedButtons),
    h(
      "div.actions",
      choices.length > 0 &&
        keyButton("", "N", { id: "find", onclick: find }, hasMore ? `All ${choices.length} classes` : "Find class"),
      choices.length
        ? h("button", { id: "make", onclick: make }, "New class")
        : keyButton(".primary", "N", { id: "make", onclick: make }, "Name its class"),
      hasSets() && keyButton("", "0", { id: "none", onclick: () => isMeant("label") && answer([NONE]) }, "No class"),
      h("span.gap"),
      others,
      (enterText || hasSets()) && enter,
    ),
  );
}

/** For labels that are numbers, or have parts. */
function valueForm(answer) {
  const isNumber = state.status.label_kind === "numbers";
  const prompt = isNumber ? "A number" : "part=value;part=value";
  const attributes = {
    name: "value",
    type: isNumber ? "number" : "text",
    step: "any",
    required: true,
    autocomplete: "off",
  };
  return h(
    "form.row.gap",
    { key: state.route.id, onsubmit: onSubmit(({ value }) => isMeant("label") && answer([value.trim()])) },
    h("input", { ...attributes, placeholder: prompt, "aria-label": prompt, "aria-keyshortcuts": "N" }),
    h("button", "Save"),
  );
}

export const tagList = names => h("span.verdict", names.map(tag));
