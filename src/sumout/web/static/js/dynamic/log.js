// The log of a dynamic network, in the side panel.

import { download } from "../base/api.js";
import { dialog } from "../base/dialogs.js";
import { h, refill } from "../base/dom.js";
import { counted } from "../base/format.js";
import { modelPath, on } from "../base/store.js";
import { firstSteps, hint } from "../base/widgets.js";
import { chooseFile } from "../files/files.js";
import { AFRESH, changeLog, course } from "./course.js";

const ADVICE = [
  ["table", "Take a log", "Drop a table with a row for each step, and a column for each variable that was observed."],
  ["target", "Go to a step", "Click the plot. The two slices show that step and the one before."],
  ["eye", "Enter or correct a step", "Click a bar, or type a value. Click it again to leave that cell empty."],
];

const element = h("section", { "aria-label": "Log" });

/** Cells that were entered by hand are in no file, so it asks before they go. */
function clear(text, query, changes) {
  const submit = () => changeLog("DELETE", { query }, changes);
  const body = () => h("p", {}, `The ${counted(course.log.entries, "cell")} entered by hand will be lost.`);
  const onclick = () => (course.log.entries ? dialog({ title: text, body: body(), action: text, submit }) : submit());
  return h("button", { onclick }, text);
}

const keep = () => download(modelPath("log/download"), course.sequence === null ? {} : { sequence: course.sequence });

function paint() {
  const { name, rows, sequences, entries, notices = [] } = course.log ?? {};
  const size = rows > 0 && [sequences > 1 && counted(sequences, "sequence"), counted(rows, "step")].filter(Boolean);
  refill(
    element,
    h("h3", {}, "Log"),
    size && h("p", {}, `${name}: ${size.join(", ")}`),
    entries > 0 && h("p", {}, `${counted(entries, "cell")} entered by hand`),
    entries > 0 && hint("Entries are not saved with the model, and last until the server stops."),
    !size && !entries && h("p.muted", {}, "None yet, so the beliefs are the prior."),
    notices.map((text) => hint(text)),
    h(
      ".row.wrap",
      {},
      h(size ? "button" : "button.primary", { onclick: () => chooseFile(true) }, `Open ${size ? "another" : "a log"}`),
      entries > 0 && h("button", { onclick: keep }, `Download ${sequences > 1 ? "this sequence" : "the log"}`),
      size && entries > 0 && clear("Drop the entries", { entries_only: true }, { span: null }),
      (size || entries > 0) && clear("Clear the log", {}, AFRESH),
    ),
    firstSteps(ADVICE.slice(size ? 1 : 0)),
  );
}

on("course", paint);

export const logView = () => (paint(), { element });
