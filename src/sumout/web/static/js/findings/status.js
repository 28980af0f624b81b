// The bar above the stage: how a click acts, the findings, and what can be done with them.

import { byId, fill, h } from "../base/dom.js";
import { figure } from "../base/format.js";
import { on, state } from "../base/store.js";
import { chips } from "./chips.js";
import { isEstimate } from "./estimates.js";
import { cancel, clearFindings } from "./findings.js";
import { modes } from "./modes.js";
import "./problem.js";
import { hasScenarios, showScenarios } from "./scenarios.js";
import { kindOf } from "./values.js";

const leaving = (action) => () => (action(), byId("stage").focus({ focusVisible: false }));
const probability = h("span.muted.number", { title: "How probable the model finds these observations" });
const stop = h("button.cancel", { onclick: leaving(cancel), title: "Stop waiting for this answer" }, "Cancel");
const scenarios = h("button.quiet.scenarios", { onclick: showScenarios, title: "Save and compare" }, "Scenarios");
const clear = h("button.quiet", { onclick: leaving(clearFindings), title: "Clear all findings (C)" }, "Clear");
fill(byId("findings"), h(".flow", {}, modes, h(".tools", {}, probability, stop, scenarios, clear), chips));

/** The weights of a likelihood have no scale, so with one there is no probability to show. */
function probabilityText() {
  const seen = [...state.findings].filter(([name, { set }]) => !set && state.nodes.get(name)?.role === "chance");
  const log = state.beliefs?.log_evidence ?? null;
  if (!seen.length || log === null || seen.some(([, { value }]) => kindOf(value) === "likelihood")) return "";
  const isReading = ([name, { value }]) => kindOf(value) === "number" && !state.nodes.get(name).discrete;
  const what = `${seen.some(isReading) ? "density" : "P(findings)"} ${isEstimate(state.beliefs) ? "≈" : "="}`;
  return Math.abs(log) < 700 ? `${what} ${figure(Math.exp(log), 3)}` : `log ${what} ${figure(log)}`;
}

on("beliefs", () => {
  fill(probability, probabilityText());
  clear.hidden = !state.findings.size;
});
on("beliefs marks", () => (scenarios.hidden = !hasScenarios()));
