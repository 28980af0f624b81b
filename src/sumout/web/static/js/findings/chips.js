// A chip for each finding, and those that say how the beliefs were found.

import { h, icon, refill } from "../base/dom.js";
import { counted, figure } from "../base/format.js";
import { nameShown, on, state } from "../base/store.js";
import { chip } from "../base/widgets.js";
import { reveal } from "../stage/camera.js";
import { findingText, withTitles } from "./case.js";
import { isEstimate } from "./estimates.js";
import { clearFinding, decideWith, trustModel, useSamples } from "./findings.js";
import { isPartial } from "./values.js";

const CROWD = 6; // findings, beyond which the chips are smaller

export const chips = h(".chips");

function findingChip([name, finding]) {
  return chip(
    finding.set ? ".set" : isPartial(finding.value) ? ".partial" : "",
    [icon(finding.set ? "pin" : "eye"), h("span", {}, findingText(name, finding))],
    () => reveal(name),
    `Clear ${nameShown(name)}`,
    () => clearFinding(name),
  );
}

function estimateChip() {
  if (state.samples) {
    const words = `Estimated from ${counted(state.samples, "sample")}`;
    return chip(".plain", words, undefined, "Answer exactly", () => useSamples(null));
  }
  const title = "These have no closed form. Choose a node to see the standard error of its answer";
  return isEstimate(state.beliefs) && h("span.chip.plain.note", { title }, "≈ marks an estimate");
}

const noticeChips = () =>
  (state.beliefs?.notices ?? []).map((text) => h("span.chip.plain.note", {}, icon("warning"), withTitles(text)));

const trustChip = () =>
  state.assumeCausal &&
  chip(".plain", "Trusting the model as drawn", undefined, "Stop trusting it", () => trustModel(state.findings, false));

function decidingChips() {
  const { risk_tolerance: tolerance, local } = state.deciding;
  const setting = (words, removal, changes) => chip(".plain", words, undefined, removal, () => decideWith(changes));
  return [
    tolerance && setting(`Risk tolerance ${figure(tolerance, 10)}`, "Count only the mean", { risk_tolerance: null }),
    local && setting("Decisions know only their parents", "Let them remember", { local: false }),
  ];
}

on("beliefs", () => {
  const none = h("span.muted", {}, "No findings yet. Click a bar to enter one.");
  refill(
    chips,
    estimateChip(),
    trustChip(),
    decidingChips(),
    state.findings.size ? [...state.findings].map(findingChip) : none,
    noticeChips(),
  );
  chips.classList.toggle("crowded", state.findings.size > CROWD);
});
