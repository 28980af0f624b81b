// What the card of a decision or a utility shows in place of bars. The side panel shows it too.

import { h, icon } from "../base/dom.js";
import { state } from "../base/store.js";
import { joined } from "../base/views.js";
import { beliefText } from "../findings/estimates.js";
import { toggleFinding } from "../findings/findings.js";
import { amount, measure } from "./diagram.js";

const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

/** The view of a node that is no chance node, or else null. */
export function faceView(node, options = {}) {
  if (node.role === "decision") return optionsView(node, options);
  return node.role === "utility" ? meanView(node) : null;
}

function optionsView(node, { most = Infinity, tabIndex = 0 }) {
  const shown = node.states.length > most ? node.states.slice(0, most - 1) : node.states;
  const rows = joined(...shown.map((label) => optionView(node, label, tabIndex)));
  const caption = h(
    ".option.caption",
    { "aria-hidden": true },
    h("span"),
    h("span", {}, "worth"),
    h("span", {}, "taken"),
  );
  const more = shown.length < node.states.length && h(".more", {}, `${node.states.length - shown.length} more…`);
  return { element: h(".beliefs", {}, caption, rows.element, more), paint: rows.paint };
}

function optionView({ name }, label, tabIndex) {
  const [worth, taken] = [h("span.worth.number"), h("span.number")];
  const element = h(
    "button.option",
    { tabIndex, onclick: () => toggleFinding(name, label, false) },
    h("span.name", {}, h("span.clip", {}, label), icon("check")),
    worth,
    taken,
  );
  function paint() {
    const options = own(state.beliefs?.options, name);
    const [value, share] = [own(options?.values, label), own(own(state.beliefs?.marginals, name), label)];
    const best = options?.best.includes(label) ?? false;
    worth.textContent = value === undefined ? "" : amount(value);
    taken.textContent = share === undefined ? "–" : `${beliefText(state.beliefs, name, label)}%`;
    element.classList.toggle("best", best);
    element.ariaPressed = String(state.findings.get(name)?.value === label);
    element.title =
      value === undefined
        ? label
        : `${label}${best ? " is the best option" : ""}\nThe ${measure()} if it is taken whatever is seen: ${amount(value)}`;
  }
  return { element, paint };
}

function meanView({ name }) {
  const value = h("span.worth.number");
  function paint() {
    const mean = own(state.beliefs?.utilities, name);
    value.textContent = mean === undefined ? "–" : amount(mean);
  }
  return { element: h(".expected", {}, h("span.muted", {}, "Expected"), value), paint };
}
