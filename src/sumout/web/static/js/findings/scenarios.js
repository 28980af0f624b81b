// The model's scenarios in the side panel: saving the findings under a name, and entering them again.

import { dialog, toast } from "../base/dialogs.js";
import { byId, field, h, iconButton, refill } from "../base/dom.js";
import { choose, on, state } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { edit } from "../files/models.js";
import { asScenario, findingsOf, findingsText, sameFindings } from "./case.js";
import { catchUp, setFindings } from "./findings.js";

let view = null;

/** Whether there is one to enter, or are findings to save as one. */
export const hasScenarios = () =>
  Boolean(state.model) && !state.model.dynamic && (state.findings.size > 0 || state.model.scenarios.length > 0);

export function showScenarios() {
  byId("panel").hidden = false;
  choose(null);
  view.element.scrollIntoView({ block: "nearest" });
  view.element.querySelector("button").focus();
}

function unusedName() {
  let count = state.model.scenarios.length;
  const isTaken = ({ name }) => name === `Scenario ${count}`;
  do count++;
  while (state.model.scenarios.some(isTaken));
  return `Scenario ${count}`;
}

function nameForm({ title, name, findings, action, request }) {
  const box = h("input", { value: name, autocomplete: "off" });
  const body = [field("Name", box), h("p.muted", {}, findingsText(findings))];
  dialog({ title, body, action, submit: () => edit(request(box.value)) });
  box.select();
}

function add() {
  const { findings } = state;
  const request = (name) => ({ op: "add_scenario", name, ...asScenario(findings) });
  nameForm({ title: "Save as a scenario", name: unusedName(), findings, action: "Save scenario", request });
}

function row({ name, ...stated }) {
  const findings = findingsOf(stated);
  const isEntered = sameFindings(findings, state.findings);
  const request = (other) => ({ op: "rename_scenario", scenario: name, name: other });
  const rename = () => nameForm({ title: "Rename the scenario", name, findings, action: "Rename", request });
  const change = (done, body) =>
    edit({ ...body, scenario: name }).then(() => toast(`${done} ${name}. Undo reverses that.`));
  const replace = () => change("Updated", { op: "update_scenario", ...asScenario() });
  const updating = `Update ${name} with the present findings`;
  const words = findingsText(findings) || "No findings";
  return h(
    "li.row",
    {},
    h(
      "button.scenario.grow",
      { onclick: () => setFindings(findings), "aria-pressed": isEntered, "aria-label": `Apply ${name}`, title: words },
      h("strong", {}, name),
      h("span.hint.clip", {}, words),
    ),
    !isEntered &&
      state.findings.size > 0 &&
      h("button.quiet", { onclick: replace, title: updating, "aria-label": updating }, "Update"),
    iconButton("pencil", `Rename ${name}`, rename),
    iconButton("close", `Delete ${name}`, () => change("Deleted", { op: "remove_scenario" })),
  );
}

/** Every column must be of one model, which another window may have edited. */
async function compare() {
  const [{ showComparison }] = await Promise.all([import("./comparison.js"), catchUp()]);
  showComparison();
}

export function scenariosView() {
  const element = h("section", { "aria-label": "Scenarios" });
  function paint() {
    const { scenarios } = state.model;
    view.shown = JSON.stringify(scenarios);
    element.hidden = !hasScenarios();
    const isSaved = scenarios.some((scenario) => sameFindings(findingsOf(scenario), state.findings));
    const saving = state.findings.size > 0 && !isSaved && h("button", { onclick: add }, "Save these findings…");
    refill(
      element,
      h("h3", {}, "Scenarios"),
      scenarios.length
        ? h("ul.scenarios", {}, scenarios.map(row))
        : hint("Findings kept with the model, under a name."),
      h(".row.wrap", {}, saving, h("button", { onclick: compare }, "Compare…")),
    );
  }
  return (view = { element, paint });
}

// An edit of the scenarios changes no belief, so it is no news to the rest of the panel.
on("marks", () => {
  if (view?.element.isConnected && state.model && view.shown !== JSON.stringify(state.model.scenarios)) view.paint();
});
