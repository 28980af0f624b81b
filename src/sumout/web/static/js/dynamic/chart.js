// The plots of all variables along one axis of time, with the cursor that the pointer and the keyboard move.

import { fill, h } from "../base/dom.js";
import { on, state } from "../base/store.js";
import { course, follow, goTo, variableOf, zoom } from "./course.js";
import { across, plotView } from "./plots.js";

const [LETTER, BETWEEN] = [6.5, 36]; // pixels, for the labels of the axis
const plots = h(".plots");
const regions = h(".regions");
const [cursor, pointed] = [h(".step-cursor"), h(".step-cursor.pointed", { hidden: true })];
const field = h(".over", {}, regions, pointed, cursor);
const [caption, ticks] = [h(".key.clip.number"), h(".ticks.number")];
let [views, drawn] = [[], null];

export const chart = h(
  ".chart",
  { tabIndex: 0, role: "slider", "aria-label": "The step that the cards show", "aria-valuemin": 0, onkeydown },
  h(".plotted", { onpointerdown: point, onpointermove: point, onpointerleave: () => read() }, plots, field),
  h(".lane.axis", {}, caption, ticks),
);

const stepText = (step) => step.toLocaleString("en");
const columnOf = (step) => drawn.edges.findLastIndex((first) => first <= step);

function spanning(start, stop) {
  const [left, right] = [start, stop].map((step) => 100 * Math.max(0, Math.min(1, across(drawn.edges, step))));
  return { left: `${left}%`, width: `${right - left}%` };
}

function onkeydown(event) {
  if (!drawn || event.ctrlKey || event.metaKey || event.altKey) return;
  const far = Math.ceil((drawn.edges.at(-1) - drawn.edges[0]) / 10);
  const by = { ArrowLeft: -1, ArrowRight: 1, PageDown: far, PageUp: -far, Home: -Infinity, End: Infinity }[event.key];
  const factor = { "+": 0.25, "=": 0.25, "-": 4 }[event.key];
  if (by) goTo(course.step + by);
  else if (factor) zoom(factor);
  else return;
  event.preventDefault();
}

function point(event) {
  const { left, width } = field.getBoundingClientRect();
  if (!drawn || event.x < left) return read();
  const [start, stop] = [drawn.edges[0], drawn.edges.at(-1)];
  const step = Math.min(stop - 1, Math.floor(start + ((stop - start) * (event.x - left)) / width));
  if (event.buttons !== 1) read(columnOf(step));
  else if (step !== course.step) goTo(step);
}

/** Show the values in a column, or else those at the cursor. */
function read(column) {
  if (!drawn) return;
  for (const view of views) view.show(column);
  pointed.hidden = column === undefined;
  const first = drawn.edges[column] ?? course.cards?.step ?? course.step;
  const last = column === undefined ? first : drawn.edges[column + 1] - 1;
  const time = column === undefined ? course.cards?.times[0] : drawn.times?.[column];
  Object.assign(pointed.style, spanning(first, last + 1));
  fill(caption, last > first ? `${stepText(first)} to ${stepText(last)}` : (time ?? `Step ${stepText(first)}`));
}

/** Round steps; or where the log has times, those of the columns in which they fall. */
function drawTicks() {
  if (!drawn) return;
  const { edges, times } = drawn;
  const room = LETTER * Math.max(...(times ?? [stepText(edges.at(-1))]).map((text) => text.length));
  const least = Math.max(1, ((edges.at(-1) - edges[0]) * (room + BETWEEN)) / (ticks.clientWidth || 1));
  const pace = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least);
  const labels = [];
  for (let step = pace * Math.ceil(edges[0] / pace); step < edges.at(-1); step += pace) {
    const at = across(edges, (times ? edges[columnOf(step)] : step) + 0.5);
    const text = times?.[columnOf(step)] ?? stepText(step);
    if ((1 - at) * ticks.clientWidth > room) labels.push(h("span", { style: { left: `${100 * at}%` } }, text));
  }
  fill(ticks, labels);
}
new ResizeObserver(drawTicks).observe(ticks);

function drawRegions({ edges, logged, impossible, steps, skips }) {
  const region = (spec, from, text) =>
    from < edges.at(-1) && h(spec, { style: spanning(from, steps) }, h("span", {}, text));
  fill(
    regions,
    impossible === null ? logged > 0 && region(".forecast", logged, "Forecast") : region(".void", impossible, ""),
    skips.map((column) => h(".skip", { style: { left: spanning(edges[column], steps).left } })),
  );
}

function showCursor() {
  if (!drawn || course.step === null) return;
  Object.assign(cursor.style, spanning(course.step, course.step + 1));
  read();
  const shown = views.find(({ element }) => element.matches(".chosen")) ?? views[0];
  const values = [...shown.element.querySelectorAll(".key > *")].map((part) => part.textContent);
  chart.ariaValueNow = course.step;
  chart.ariaValueText = `${caption.textContent}: ${values.join(" ")}`;
}

function markChosen() {
  const chosen = drawn && state.model?.dynamic && variableOf(state.target);
  for (const { element } of views) element.classList.toggle("chosen", element.dataset.name === chosen);
  return chosen;
}

on("course", () => {
  if (drawn !== course.timeline) {
    if (drawn?.plots[0].variable !== course.timeline?.plots[0].variable) chart.scrollTop = 0;
    drawn = course.timeline;
    views = drawn?.plots.map((plot) => plotView(plot, drawn)) ?? [];
    fill(
      plots,
      views.map((view) => view.element),
    );
  }
  chart.hidden = !drawn;
  if (!drawn) return;
  chart.ariaValueMax = drawn.steps - 1;
  drawRegions(drawn);
  drawTicks();
  markChosen();
  showCursor();
});
on("step", showCursor);
on("choice", async () => {
  if (!markChosen()) return;
  if (!plots.querySelector(".chosen")) await follow();
  plots.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
});
