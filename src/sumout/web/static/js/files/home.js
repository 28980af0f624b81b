// The opening page: the examples, the ways to start, the models that are open, and work that was not saved.

import { call, messageOf } from "../base/api.js";
import { dialog } from "../base/dialogs.js";
import { byId, h, icon, iconButton, refill } from "../base/dom.js";
import { counted } from "../base/format.js";
import { chooseFile } from "./files.js";
import { open, show } from "./models.js";

const EXAMPLES = [
  ["flu", "Flu or allergy?", "Two causes of one symptom. Find one, and the other is explained away."],
  ["asia", "The chest clinic", "Lauritzen and Spiegelhalter's classic: eight variables, three diseases."],
  ["rain", "Rain and traffic", "Umbrellas predict traffic but do not cause it. Observe, then intervene."],
  ["wildcatter", "The oil wildcatter", "Test first, or just drill? Two decisions, and what the test is worth."],
  ["machine", "A machine that wears", "A dynamic network. Give it a log, and follow its state over time."],
];

const create = async (example) => show(await call("POST", "models", { body: { example } }));

const tile = (picture, title, text, onclick) =>
  h("button.tile", { onclick }, icon(picture), h("strong", {}, title), h("span.muted", {}, text));

function opened(model) {
  const submit = () => call("DELETE", `models/${model.id}`).then(showHome);
  const confirm = () =>
    dialog({
      title: `Close ${model.name}?`,
      body: h("p", {}, "It has changes that are not saved."),
      action: "Discard them",
      submit,
    });
  return h(
    ".opened.row",
    {},
    h(
      ".grow",
      {},
      h("button.link", { onclick: () => open(model.id) }, model.name),
      " ",
      h("span.muted.number", {}, counted(model.variables, "variable"), model.unsaved && " · not saved"),
    ),
    model.id !== "main" && iconButton("close", `Close ${model.name}`, model.unsaved ? confirm : submit),
  );
}

/** What the server holds: the work that was not saved, and the open models. */
async function held() {
  const [models, unsaved] = await Promise.all([call("GET", "models"), call("GET", "unsaved")]);
  const left = unsaved.length > 0 && (await import("./recovery.js")).unsavedList(unsaved, showHome);
  return [
    left && [h("h2", {}, "Not saved last time"), left],
    models.length > 0 && [h("h2", {}, "Open now"), h(".stack", {}, models.map(opened))],
  ];
}

const unknown = (error) => [
  h("h2", {}, "Open now"),
  h(".opened.row", {}, h("p.fault.grow", {}, messageOf(error)), h("button", { onclick: showHome }, "Try again")),
];

export async function showHome() {
  refill(
    byId("home"),
    h("h1", {}, "See what your evidence says"),
    h("p.muted", {}, "Open a Bayesian network, click what you know, and every belief follows."),
    await held().catch(unknown),
    h("h2", {}, "Your own"),
    h(
      ".tiles",
      {},
      tile("folder", "Open a model", "From GeNIe, Netica, Hugin, bnlearn or sumout. Or drop it on this page.", () =>
        chooseFile(),
      ),
      tile("table", "Learn from a table", "A CSV, Excel or Parquet file with a row for each case.", () =>
        chooseFile(true),
      ),
      tile("pencil", "Draw a new one", "Add nodes and arcs, and fill in their CPTs.", () => create(null)),
    ),
    h("h2", {}, "Examples"),
    h(
      ".tiles",
      {},
      EXAMPLES.map(([name, title, text]) => tile("graph", title, text, () => create(name))),
    ),
  );
}
