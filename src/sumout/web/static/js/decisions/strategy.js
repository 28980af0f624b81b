// The best strategy at a glance: what it is worth, the decision that is due, and the attitude to risk.

import { toast } from "../base/dialogs.js";
import { field, h, refill } from "../base/dom.js";
import { NUMBER_ADVICE, figure, parseNumber } from "../base/format.js";
import { choose, nameShown, state } from "../base/store.js";
import { fact, hint } from "../base/widgets.js";
import { decideWith } from "../findings/findings.js";
import { amount, bestText, canDecide, withRole } from "./diagram.js";

const link = (name) => h("button.link", { onclick: () => choose(name) }, nameShown(name));

function verdict({ expected_utility, certainty_equivalent, utility_stderr, optimality, open, options }) {
  const step = (name) => {
    const best = Object.hasOwn(options, name) ? options[name].best : [];
    const advice = best.length
      ? h("strong", {}, bestText(best, state.nodes.get(name)))
      : h("span.muted", {}, "see its policy");
    return h("li", {}, link(name), ": ", advice);
  };
  return [
    h(
      ".facts",
      {},
      fact(amount(expected_utility), `expected utility${utility_stderr ? `, ± ${figure(utility_stderr, 2)}` : ""}`),
      state.deciding.risk_tolerance && fact(amount(certainty_equivalent), "certainty equivalent"),
    ),
    open.length > 0 && h("ol.order", {}, open.map(step)),
    optimality === "local" && hint("This is a local optimum: no change to a single policy improves it."),
    open.length > 0 && hint("Click an option to take it. Findings count as known before every open decision."),
  ];
}

function settings() {
  const { risk_tolerance: tolerance, local } = state.deciding;
  const box = h("input", { placeholder: "None: only the mean counts", onchange });
  function onchange() {
    const number = box.value.trim() ? parseNumber(box.value) : null;
    const wrong = Number.isNaN(number) || number === 0;
    box.ariaInvalid = String(wrong);
    if (wrong) toast(number === 0 ? "A risk tolerance cannot be 0. For none, leave it empty" : NUMBER_ADVICE, true);
    else decideWith({ risk_tolerance: number });
  }
  const forgetting = h("input", { type: "checkbox" });
  forgetting.onchange = () => decideWith({ local: forgetting.checked });
  const element = h(
    "details",
    { open: Boolean(tolerance || local) },
    h("summary.hint", {}, "Risk and memory"),
    h(
      ".stack",
      {},
      field("Risk tolerance, in units of utility", box),
      withRole("decision").length > 1 && h("label.row", {}, forgetting, "Each decision knows only its own parents"),
    ),
  );
  function paint() {
    forgetting.checked = state.deciding.local ?? false;
    if (box !== document.activeElement) [box.value, box.ariaInvalid] = [state.deciding.risk_tolerance ?? "", null];
  }
  return { element, paint };
}

export function strategyView() {
  const decisions = withRole("decision").length > 0;
  const title = h("h3", {}, decisions ? "Best strategy" : "Utility");
  if (!canDecide()) {
    const advice = hint("Add a utility node, to say what each outcome is worth. Until then no option is the best.");
    return decisions && { element: h("section", {}, title, advice) };
  }
  const [figures, attitude] = [h(".stack"), settings()];
  function paint() {
    refill(figures, state.beliefs?.options && verdict(state.beliefs));
    attitude.paint();
  }
  return { element: h("section", { "aria-label": title.textContent }, title, figures, attitude.element), paint };
}
