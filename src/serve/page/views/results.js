// The files to take away.

import { h } from "../dom.js";
import { download } from "../parts/download.js";
import { counted, heading } from "../parts/common.js";
import { addressOf, go } from "../router.js";
import { state } from "../state.js";

const FORMATS = { csv: "CSV", tsv: "TSV", jsonl: "JSON Lines", parquet: "Parquet" };

export function resultsView(route) {
  const { format = "csv" } = route;
  const { has_model: hasModel, noun, points, given } = state.status;
  const onchange = event => go({ ...route, format: event.target.value }, { stay: true });
  const option = ([value, text]) => h("option", { value, selected: value === format }, text);
  const file = (title, text, ending, parameters, isReady) =>
    h(
      "section.panel.file",
      h("h3", title),
      h("p.quiet", text),
      download(`${parameters.what}.${ending}`, parameters, isReady, ending === "model" ? "the model" : undefined),
    );
  const later = " It needs labels of two classes first.";
  return [
    heading(
      "Take the results away",
      "The same files that the command line writes.",
      h("label.row.quiet", "Tables as", h("select", { onchange }, Object.entries(FORMATS).map(option))),
    ),
    h(
      "div.pair",
      file(
        "Results",
        `A row for each of the ${counted(points)}, with its label and confidence.${hasModel ? "" : later}`,
        format,
        { what: "results", format },
        hasModel,
      ),
      file(
        "Your labels",
        `The ${counted(given, "label")} that you gave, as a file for --labels.`,
        format,
        { what: "labels", format },
        true,
      ),
      noun === "page" &&
        file(
          "Model",
          `One small file that labels unseen pages, with inforeg apply or serve --model.${hasModel ? "" : later}`,
          "model",
          { what: "model" },
          hasModel,
        ),
      file(
        "Report",
        "One page to share, which works offline: what each class holds, and how far to trust it.",
        "html",
        { what: "report" },
        true,
      ),
      hasModel &&
        state.status.label_kind === "classes" &&
        h(
          "section.panel.file",
          h("h3", "One class"),
          h("p.quiet", `Only the ${noun}s of one class, at the precision and recall that you choose.`),
          h("a.button", { href: addressOf({ view: "cut", format }) }, "Choose a cut"),
        ),
    ),
  ];
}
