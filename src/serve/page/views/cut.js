// Chooses a cut for one class on its curve of precision and recall, and downloads what the cut keeps.

import { load } from "../cache.js";
import { h } from "../dom.js";
import { colourOf } from "../labels.js";
import { empty, heading, percent, waiting } from "../parts/common.js";
import { download } from "../parts/download.js";
import { go } from "../router.js";
import { state } from "../state.js";

const USUAL_RECALL = 0.8;

export function cutView(route) {
  const { choices, generation, noun, least_labels: least } = state.status;
  const { name = choices[0]?.name ?? "", format = "csv" } = route;
  const onchange = event => go({ view: "cut", name: event.target.value, format }, { stay: true });
  const options = choices.map(choice =>
    h("option", { value: choice.name, selected: choice.name === name }, choice.name),
  );
  const top = heading(
    "Keep one class",
    `A wider cut finds more of the class, and lets in more other ${noun}s.`,
    h("label.row.quiet", "Class", h("select", { onchange }, options)),
  );
  const answer = load("curve", { label: name }, generation);
  if (!answer.value) return [top, waiting(answer)];
  // Of the cuts with one recall, `export --recall` takes the strictest.
  const isStrictest = (cut, position, all) => cut.recall.estimate > (all[position - 1]?.recall.estimate ?? 0);
  const cuts = answer.value.filter(isStrictest).filter(cut => cut.precision?.estimate != null);
  if (!cuts.length) {
    const need = `It needs ${least ?? 20} labels or more, of this class and of others, with one class to a ${noun}.`;
    return [top, empty("The labels cannot show a curve for this class yet.", h("p", need))];
  }
  const wanted = Number(route.recall ?? USUAL_RECALL);
  const chosen = cuts.find(cut => cut.recall.estimate >= wanted) ?? cuts.at(-1);
  const choose = cut => go({ ...route, name, recall: cut.recall.estimate }, { stay: true });
  const figure = (caption, { estimate, low, high }) =>
    h("div", h("dt", `${caption}, ${percent(low)} to ${percent(high)}`), h("dd", percent(estimate)));
  const slider = h("input", {
    key: `${name} ${cuts.length}`,
    id: "cut",
    type: "range",
    max: cuts.length - 1,
    value: cuts.indexOf(chosen),
    "aria-valuetext": `recall ${percent(chosen.recall.estimate)}, precision ${percent(chosen.precision.estimate)}`,
    oninput: event => choose(cuts[event.target.value]),
  });
  const chooseNearest = recall => {
    const distance = cut => Math.abs(cut.recall.estimate - recall);
    const nearest = cuts.toSorted((a, b) => distance(a) - distance(b))[0];
    document.getElementById("cut").value = cuts.indexOf(nearest);
    choose(nearest);
  };
  const parameters = { what: "results", format, only: name, recall: chosen.recall.estimate };
  return [
    top,
    h(
      "section.panel.padded.fields",
      { class: colourOf(name) },
      h(
        "dl.figures.pair",
        figure("recall: how much of the class is kept", chosen.recall),
        figure("precision: how much of what is kept is right", chosen.precision),
      ),
      chart(cuts, chosen, chooseNearest),
      h("label.row.quiet.slider", "Stricter", slider, "Wider"),
      h(
        "div.actions",
        h(
          "p.quiet.gap",
          "From held-back labels, and cautious where a cut keeps few of them. The band is the precision's interval.",
        ),
        download(`${name}.${format}`, parameters, true),
      ),
    ),
  ];
}

function chart(cuts, chosen, chooseNearest) {
  const line = measure =>
    cuts.map(({ recall, precision }) => `${100 * recall.estimate},${100 - 100 * precision[measure]}`);
  const onclick = event => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    chooseNearest((event.clientX - left) / width);
  };
  const axis = (style, name) => h(`div.quiet.${style}`, h("span", "0%"), h("span", name), h("span", "100%"));
  return h(
    "div.chart",
    { role: "img", "aria-label": "Precision against recall. The slider below chooses the cut." },
    axis("vertical", "precision"),
    h(
      "div.plot",
      { onclick },
      h(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        h("polygon", { points: [...line("high"), ...line("low").reverse()].join(" ") }),
        h("polyline", { points: line("estimate").join(" ") }),
      ),
      h("i", { style: { left: `${100 * chosen.recall.estimate}%`, bottom: `${100 * chosen.precision.estimate}%` } }),
    ),
    axis("horizontal", "recall"),
  );
}
