// A node's bars or curve, and the controls that set a finding on it. The cards and the side panel both show this.

import { toast } from "../base/dialogs.js";
import { h } from "../base/dom.js";
import { NUMBER_ADVICE, figure, parseNumber, percent } from "../base/format.js";
import { state } from "../base/store.js";
import { densityView } from "./density.js";
import { clearFinding, setFinding, toggleFinding } from "./findings.js";

const VISIBLE_CHANGE = 0.0005;

/** `paint` shows the present beliefs. On the stage, the keyboard reaches the controls through the stage's own keys. */
export function beliefsView(node, { most = Infinity, tabIndex = 0, onTrack } = {}) {
  const states = node.states.length > most ? node.states.slice(0, most - 1) : node.states;
  const parts = !node.discrete
    ? [densityView(node.name)]
    : states.map((label) => stateView(node, label, tabIndex, onTrack));
  if (states.length < node.states.length) {
    parts.push({ element: h(".more", {}, `${node.states.length - states.length} more…`), paint() {} });
  }
  if (!node.discrete || node.cuts) parts.push(numberView(node, tabIndex));
  const element = h(
    ".beliefs",
    { style: { "--label": `${node.label_width}px` } },
    parts.map((part) => part.element),
  );
  return { element, paint: () => parts.forEach((part) => part.paint()) };
}

export function markFinding(element, name) {
  const finding = state.findings.get(name);
  element.classList.toggle("seen", finding?.set === false);
  element.classList.toggle("set", finding?.set === true);
}

function stateView({ name }, label, tabIndex, onTrack) {
  const [bar, tick] = [h("span.fill"), h("span.was", { hidden: true })];
  const [value, trend] = [new Text(), new Text()];
  const read = (answer) => answer?.marginals[name]?.[label];
  const element = h(
    "button.state",
    {
      tabIndex,
      onclick: (event) => toggleFinding(name, label, state.intervening !== event.altKey),
      onpointerenter: describe,
    },
    h("span.clip", {}, label),
    h("span.track", {}, bar, tick, onTrack?.(label)),
    h("span.percent", {}, value),
    h("span.trend", { "aria-hidden": true }, trend),
  );

  function describe() {
    const [now, prior, error] = [read(state.beliefs), read(state.prior), state.beliefs?.stderr?.[name]?.[label]];
    if (now === undefined) return;
    const before = state.findings.size && prior !== undefined ? `\nPrior: ${figure(prior, 6)}` : "";
    element.title = `${name} = ${label}\nProbability: ${figure(now, 6)}${error ? ` ± ${figure(error, 2)}` : ""}${before}`;
  }

  function paint() {
    const [now, prior] = [read(state.beliefs), read(state.prior)];
    const moved = Math.abs(now - prior) > VISIBLE_CHANGE;
    bar.style.width = `${100 * (now ?? 0)}%`;
    tick.hidden = !moved;
    tick.style.left = `${100 * prior}%`;
    value.data = now === undefined ? "–" : percent(now);
    trend.data = moved ? (now > prior ? "▲" : "▼") : "";
    element.ariaPressed = String(state.findings.get(name)?.value === label);
    if (element.title) describe();
  }

  return { element, paint };
}

function numberView({ name }, tabIndex) {
  const element = h("input.numeric", {
    tabIndex,
    placeholder: "Type a value",
    "aria-label": `Value of ${name}`,
    onchange,
  });
  let painted = "";

  function onchange() {
    const number = parseNumber(element.value);
    const wrong = element.value.trim() !== "" && Number.isNaN(number);
    element.ariaInvalid = String(wrong);
    painted = element.value;
    if (wrong) toast(NUMBER_ADVICE, true);
    else if (Number.isNaN(number)) clearFinding(name);
    else setFinding(name, number);
  }

  function paint() {
    if (element === document.activeElement && element.value !== painted) return; // it is being typed in
    const value = state.findings.get(name)?.value;
    painted = element.value = typeof value === "number" ? String(value) : "";
    element.ariaInvalid = null;
  }

  return { element, paint };
}
