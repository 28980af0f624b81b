// The strip under the stage: the plot of beliefs over time, and the controls that say which beliefs.

import { download, messageOf } from "../base/api.js";
import { byId, fill, h, icon, iconButton, refill, repeating, select } from "../base/dom.js";
import { modelPath, on, state } from "../base/store.js";
import "./bands.js";
import { chart } from "./chart.js";
import { AFRESH, cancel, course, follow, goTo, outlook, zoom } from "./course.js";

const MOST_AHEAD = 100_000;
const FEW_STEPS = 100; // that need no zoom

function count(label, most, onchange) {
  const box = h("input.steps-box", { type: "number", min: 0, max: most, required: true, "aria-label": label });
  box.onchange = () => box.reportValidity() && onchange(box.valueAsNumber);
  return box;
}

const mode = (of, text, title) => h("button", { value: of, title, onclick: () => follow({ of }) }, text);
const stepper = (text, label, by) =>
  repeating(h("button.quiet", { title: label, "aria-label": label, onclick: () => goTo(course.step + by) }, text));

const modes = h(
  ".segments",
  {},
  mode("filter", "Filtered", "Each step, given the log up to it"),
  mode("smooth", "Smoothed", "Each step with hindsight, given the whole log"),
);
const prior = h("strong", {}, "Prior");
const sequences = h("label.row.sequences");
const ahead = count("Steps to forecast", MOST_AHEAD, (steps) => follow({ ahead: steps, span: null }));
const step = count("Step", undefined, goTo);
const zooming = h(
  ".row.tight",
  {},
  repeating(iconButton("minus", "Plot more steps", () => zoom(4))),
  repeating(iconButton("plus", "Plot fewer steps, about the cursor", () => zoom(0.25))),
);
const reading = h(
  ".row.tight",
  {},
  h("span.muted.wordy", {}, "Step"),
  stepper("‹", "The step before", -1),
  step,
  stepper("›", "The next step", 1),
  zooming,
  iconButton("download", "Download the beliefs as a table", () => download(modelPath("timeline/download"), outlook())),
);
const working = h(".row.working", {}, "Working…", h("button", { onclick: cancel }, "Cancel"));
const notes = h(".notes", { role: "status" });
const forecast = h("label.row", {}, h("span.muted", {}, "Forecast"), ahead, h("span.muted.wordy", {}, "steps"));
fill(byId("timeline"), h("header", {}, prior, modes, sequences, forecast, h(".grow"), reading), notes, chart, working);

/** A list of the sequences; or of too many to list, a box for an id. */
function sequencePicker({ id, ids, sequences: n }) {
  const onchange = (event) => follow({ ...AFRESH, sequence: event.target.value });
  const properties = { "aria-label": "Sequence", value: course.sequence ?? ids[0], onchange };
  const listed = ids.map((each) => [each, each]);
  return [h("span.muted.clip", {}, id), n > ids.length ? h("input", properties) : select(listed, properties)];
}

function noted({ timeline, error }) {
  const fault = (text, action, onclick) =>
    h("p.fault", {}, icon("warning"), ` ${text}. `, h("button.link", { onclick }, action));
  if (error) return fault(messageOf(error), "Try again", () => follow({ sequence: null, span: null }));
  if (!timeline) return null;
  const { impossible, impossible_time: time, clock, estimated, skips, notices } = timeline;
  const remarks = [
    ...notices,
    estimated && "These beliefs are estimates, from a particle filter",
    skips.length > 0 && "Dotted lines: the times skip, but a row is still one step",
  ];
  const where = `Step ${impossible?.toLocaleString("en")}${time ? ` (${clock} ${time})` : ""}`;
  return [
    impossible !== null &&
      fault(`${where} is impossible in this model, so the beliefs end before it`, "Go there to correct it", () =>
        goTo(impossible),
      ),
    remarks.filter(Boolean).map((text) => h("p.muted", {}, text)),
  ];
}

function showStep() {
  step.value = course.step ?? "";
}

on("course", () => {
  const { log, timeline, span } = course;
  prior.hidden = !(modes.hidden = !log?.rows && !log?.entries);
  for (const button of modes.children) button.ariaPressed = String(button.value === course.of);
  sequences.hidden = !(log?.sequences > 1);
  refill(sequences, !sequences.hidden && sequencePicker(log));
  if (ahead !== document.activeElement) ahead.value = course.ahead;
  reading.hidden = !timeline;
  zooming.hidden = !span && !(timeline?.steps > FEW_STEPS);
  refill(notes, noted(course));
  if (step !== document.activeElement) showStep();
});
on("step", showStep);

addEventListener("keydown", (event) => {
  const by = { ",": -1, ".": 1 }[event.key];
  const isElsewhere = event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select, dialog");
  if (by && state.model?.dynamic && !isElsewhere) goTo(course.step + by);
});
