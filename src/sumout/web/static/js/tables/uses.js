// What can be done with a table.
//
// A use has a `task` of the API, the `text` of its tab and the `action` of its button. If it `matches`, the columns are
// matched to the open model's variables. It `takes` some of the options that several uses share, and has its own in
// `fields` and, tucked away, in `more`. `start` gives their first values, and `submit` takes the place of a job.

import { h } from "../base/dom.js";
import { state, titleOf } from "../base/store.js";
import { dynamicUses } from "../dynamic/uses.js";

/** Those that a column can hold, as [name, text]. */
export const variables = () =>
  [...state.nodes.values()]
    .filter((node) => node.role !== "utility" && !state.model.dynamic?.cards[node.name].lag)
    .map((node) => [node.name, titleOf(node)]);

const note = (text) => h("p.muted.whole", {}, text);
const accuracy = (form) => form.flag("accuracy", "Measure its accuracy on held-out rows", undefined, false);
const isDecision = (name) => state.nodes.get(name)?.role === "decision";

const learning = {
  task: "learn",
  text: "Learn a new model",
  action: "Learn a model",
  takes: ["kinds", "case", "ignore", "weights"],
  fields: (form) => [
    form.column("target", "Aim to predict", "No column in particular"),
    form.choice("numeric", "Measurements become", [
      [undefined, "Whichever fits better"],
      ["continuous", "Continuous variables"],
      ["binned", "Bins"],
    ]),
  ],
  more: (form) => [
    form.number("max_parents", "Most parents of a node", "No limit", { least: 0 }),
    form.number("time_limit", "Seconds to search", "No limit", { least: 0.1, whole: false }),
    accuracy(form),
  ],
};

const scoring = {
  task: "score",
  text: "Score the rows",
  action: "Score",
  matches: true,
  takes: ["ignore", "unknown"],
  start: () => ({ keep_form: true, targets: variables().flatMap(([name]) => (name === state.target ? [name] : [])) }),
  fields: (form) => [
    form.checks("targets", "Variables to predict", variables(), (names, latest) =>
      names.filter((name) => name === latest || !(isDecision(name) || isDecision(latest))),
    ),
    note(
      (form.get("targets") ?? []).some(isDecision)
        ? "Each row gets the best option of this decision, and the expected utility of each option."
        : "Each row's cells are its findings. Those on the page, and a predicted variable's own column, are not used.",
    ),
  ],
  more: (form) => [
    form.number("samples", "Samples for each row", "None: answer exactly"),
    state.model.learned && form.flag("intervals", "Add 95% credible intervals", true),
    form.flag("keep_form", "Write the answers as this file is written", true, false),
  ],
};

const fitting = {
  task: "fit",
  text: "Fit this graph",
  action: "Fit",
  matches: true,
  takes: ["ignore", "unknown", "weights", "hidden"],
  fields: () => [
    note(`Keeps the nodes and arcs of ${state.model.name}, and learns their parameters. The result is a new model.`),
  ],
  more: (form) => [form.number("iterations", "Most iterations of EM", "As usual"), accuracy(form)],
};

export const usesNow = () => [
  learning,
  ...(state.model && !state.model.dynamic ? [scoring, fitting] : []),
  ...dynamicUses(),
];

/** A tick for each variable that has no column. */
export function hiddenNodes(form) {
  const matched = new Set(form.columns.map((column) => column.variable));
  const absent = variables().filter(([name]) => !matched.has(name));
  return absent.length > 0 && form.checks("hidden", "Variables with no column, to be fitted as hidden", absent);
}
