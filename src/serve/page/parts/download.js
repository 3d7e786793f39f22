// A button that saves a file from the server. A plain link could not carry the token.

import { h } from "../dom.js";
import { request } from "../server.js";
import { notify, state, update } from "../state.js";

export function download(name, parameters, isReady, text = name) {
  const isBusy = state.busy.has(name);
  const onclick = () => isBusy || save(name, parameters);
  return h(
    "button",
    { id: `download-${parameters.what}`, onclick, disabled: !isReady, "aria-busy": isBusy },
    isBusy && h("span.spinner"),
    `Download ${text}`,
  );
}

async function save(name, parameters) {
  if (state.unsaved.length) return notify("Some labels are not saved yet. Try again when they are.");
  state.busy.add(name);
  update();
  try {
    const href = URL.createObjectURL(await (await request("download", parameters)).blob());
    Object.assign(document.createElement("a"), { href, download: `${state.status.name}-${name}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    notify(error.message);
  }
  state.busy.delete(name);
  update();
}
