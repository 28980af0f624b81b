// The states of a discrete node, as bars that a click enters a finding on.

import { hasMoved } from "./movement.js";
import { fill, h } from "../base/dom.js";
import { figure, percent } from "../base/format.js";
import { nameShown, state } from "../base/store.js";
import { beliefText, errorOf, isRough } from "./estimates.js";
import { toggleAllowed, toggleFinding } from "./findings.js";
import { isPartial, kindOf, takesPartial, weightsOf } from "./values.js";

/** The finding on a node, with the weight that it gives each state. */
function weighed(node) {
  const value = state.findings.get(node.name)?.value;
  return value === undefined ? null : { value, weights: weightsOf(node, value) };
}

/** The positions of the states that a finding singles out, the most telling first: those allowed, or the fewer others. */
function singledOut(finding) {
  const places = finding?.weights.map((_, at) => at) ?? [];
  const weight = (at) => finding.weights[at];
  const [top, rest] = [places.filter((at) => weight(at) === 1), places.filter((at) => weight(at) < 1)];
  return top.length <= rest.length ? top : rest;
}

function stateView(node, at, { tabIndex, onTrack }) {
  const [name, label] = [node.name, node.states[at]];
  const [bar, tick] = [h("span.fill"), h("span.was", { hidden: true })];
  const [text, trend] = [new Text(), new Text()];
  const read = (answer) => answer?.marginals[name]?.[label];
  const element = h(
    "button.state",
    { tabIndex, onclick, onpointerenter: describe },
    h("span.clip", {}, label),
    h("span.track", {}, bar, tick, onTrack?.(label)),
    h("span.percent", {}, text),
    h("span.trend", { "aria-hidden": true }, trend),
  );

  const writers = {
    width: (width) => (bar.style.width = width),
    was: (left) => ((tick.hidden = !left), (tick.style.left = left)),
    text: (data) => (text.data = data),
    trend: (data) => (trend.data = data),
    pressed: (pressed) => (element.ariaPressed = pressed),
    out: (is) => element.classList.toggle("out", is),
    rough: (is) => element.classList.toggle("rough", is),
    weight: (share) => element.style.setProperty("--weight", share),
  };
  let shown = {};

  function onclick(event) {
    if (event.shiftKey && takesPartial(node, state.model)) toggleAllowed(node, label);
    else toggleFinding(name, label, state.intervening !== event.altKey);
  }

  function describe() {
    const { value } = state.findings.get(name) ?? {};
    const line = (what, answer) => {
      const error = errorOf(answer, name, label);
      return (
        read(answer) !== undefined && `${what}: ${figure(read(answer), 6)}${error ? ` ± ${figure(error, 2)}` : ""}`
      );
    };
    const lines = [
      `${nameShown(name)} = ${label}`,
      line("Probability", state.beliefs),
      state.findings.size && line("Prior", state.prior),
      kindOf(value) === "likelihood" && `Likelihood: ${value[label]}`,
      takesPartial(node, state.model) && `Shift-click to rule it ${element.matches(".out") ? "in" : "out"}`,
    ];
    element.title = lines.filter(Boolean).join("\n");
  }

  /** A finding leaves most bars as they were, and writing to those would have them drawn again. */
  function paint(finding) {
    const [now, prior, moved] = [read(state.beliefs), read(state.prior), hasMoved(name, label)];
    const weight = finding && isPartial(finding.value) ? finding.weights[at] : null;
    const soft = weight !== null && kindOf(finding.value) === "likelihood";
    const looks = {
      width: `${(100 * (now ?? 0)).toFixed(2)}%`,
      was: moved ? `${100 * prior}%` : "",
      text: beliefText(state.beliefs, name, label),
      trend: moved ? (now > prior ? "▲" : "▼") : "",
      pressed: weight > 0 ? "mixed" : String(finding?.value === label),
      out: weight === 0,
      rough: isRough(state.beliefs, name, label),
      weight: soft ? `${100 * weight}%` : "",
    };
    for (const key in looks) if (looks[key] !== shown[key]) writers[key](looks[key]);
    shown = looks;
    if (element.title) describe();
  }

  return { element, paint };
}

export function barsView(node, options) {
  const rows = node.states.map((_, at) => stateView(node, at, options));
  function paint() {
    const finding = weighed(node);
    for (const row of rows) row.paint(finding);
  }
  return { element: rows.map((row) => row.element), paint };
}

/** For a card with too few rows: the first states, of which the last give way to those that the finding is about. */
export function foldedView(node, options) {
  const room = options.most - 1;
  const rest = h("span.number.muted");
  const more = h(".more", { title: "Show all the states" }, `${node.states.length - room} more…`, rest);
  const element = h("");
  const rows = [];
  let shown = [];
  function paint() {
    const finding = weighed(node);
    const places = [...new Set([...singledOut(finding), ...node.states.keys()])].slice(0, room).sort((a, b) => a - b);
    for (const at of places) (rows[at] ??= stateView(node, at, options)).paint(finding);
    if (String(places) !== String(shown))
      fill(
        element,
        places.map((at) => rows[at].element),
        more,
      );
    shown = places;
    const marginal = state.beliefs?.marginals[node.name];
    const unseen =
      marginal && node.states.reduce((sum, label, at) => sum + (shown.includes(at) ? 0 : marginal[label]), 0);
    fill(rest, unseen > 0 && unseen < 1 && percent(unseen));
  }
  return { element, paint };
}

/** For the side panel: a list that scrolls to the finding, under a box that narrows it. Enter takes the first left. */
export function searchedView(node, options) {
  const bars = barsView(node, options);
  const none = h("p.hint", { hidden: true }, "No state fits");
  const list = h(".states", {}, bars.element, none);
  const box = h("input.numeric", { placeholder: "Find a state", "aria-label": "Find a state", oninput, onkeydown });
  const typed = () => box.value.trim().toLowerCase();
  let shown;

  function oninput() {
    bars.element.forEach((row, at) => (row.hidden = !node.states[at].toLowerCase().includes(typed())));
    none.hidden = bars.element.some((row) => !row.hidden);
  }

  function onkeydown(event) {
    const exact = node.states.findIndex((label) => label.toLowerCase() === typed());
    const first = bars.element[exact] ?? bars.element.find((row) => !row.hidden);
    if (event.key === "Enter" && typed()) first?.dispatchEvent(new MouseEvent("click", event));
    if (event.key === "Escape" || (event.key === "Enter" && first)) oninput((box.value = ""));
  }

  function bringIntoSight(row) {
    const [top, bottom] = [row.offsetTop, row.offsetTop + row.offsetHeight];
    if (top < list.scrollTop || bottom > list.scrollTop + list.clientHeight) {
      list.scrollTop = (top + bottom - list.clientHeight) / 2;
    }
  }

  function paint() {
    bars.paint();
    const finding = weighed(node);
    const [at] = singledOut(finding);
    const isNew = at !== undefined && finding.value !== shown && !list.contains(document.activeElement);
    if (isNew) requestAnimationFrame(() => bringIntoSight(bars.element[at]));
    shown = finding?.value;
  }

  return { element: [box, list], paint };
}
