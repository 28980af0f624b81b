// Why the data behind a learned model cannot tell an effect, and what would.

import { h } from "../base/dom.js";
import { nameShown, state } from "../base/store.js";
import { trustModel } from "../findings/findings.js";
import { listed, pathLinks, showButton } from "./parts.js";

const named = (names, type) => listed(names.map(nameShown), type);

function backDoor(path) {
  const arrow = (i) => (state.nodes.get(path[i + 1]).parents.includes(path[i]) ? "→" : "←");
  return path.length > 0 && h("p", {}, h("span.muted", {}, "Confounding path: "), pathLinks(path, arrow));
}

/** For each kind: the reason, what would settle it, and the words on the button that overrides it. */
const KINDS = {
  direction({ path }, cause) {
    const [a, b] = path.map(nameShown);
    return {
      reason: `The data cannot tell whether ${a} causes ${b} or the reverse, and the effect depends on it.`,
      cure: `An experiment that sets ${cause}, or knowing which of the two comes first, would settle it.`,
      trust: "Trust the arcs as drawn",
    };
  },
  unmeasured: ({ hidden }) => ({
    reason: `The table has no values of ${named(hidden)}, so the fit is only one of many that suit it equally well.`,
    cure: `Measure ${named(hidden)}, and fit the model again.`,
  }),
  confounded: ({ hidden, measure, path }, cause) => ({
    reason: `The table has no values of ${hidden.length ? named(hidden) : "a common cause"}, whose influence cannot be told apart from that of ${cause}.`,
    more: backDoor(path),
    cure: `${measure.length ? `Measuring ${named(measure, "disjunction")}, or an` : "An"} experiment that sets ${cause}${measure.length ? "," : ""} would settle it.`,
  }),
  overlap({ unseen, path }) {
    const combination = listed(Object.entries(unseen).map(([name, label]) => `${nameShown(name)} = ${label}`));
    return {
      reason: `There is no overlap: no row of the table has ${combination}, so what ${nameShown(path[1])} does then is a guess.`,
      cure: "Rows of that kind would settle it.",
    };
  },
};

/** `verdict` is the sentence's opening, which says what cannot be known. */
export function obstacleView(obstacle, verdict, cause) {
  const { reason, more, cure, trust = "Trust the model as fitted" } = KINDS[obstacle.kind](obstacle, nameShown(cause));
  const trusting = h("button", { onclick: () => trustModel() }, trust);
  return [
    h("p.verdict", {}, `${verdict} `, h("strong", {}, "cannot be known"), `. ${reason}`),
    more,
    h("p", {}, cure),
    h(".row.wrap", {}, trusting, showButton(obstacle.path, [cause, state.target])),
  ];
}
