// The side panel's questions about the target: which of them this model can answer. Each is loaded when first asked.

import { select } from "../base/dom.js";
import { state } from "../base/store.js";
import { followsPolicy } from "../decisions/sections.js";
import { questionsView } from "../panel/asking.js";
import { ACCURACY } from "./accuracy.js";
import { movement } from "../findings/movement.js";
import { isSettled } from "./parts.js";

const TOP = 5;

const question = (title, load) => [title, async (subject) => (await load()).answer(subject)];

const WHY = question("Why", () => import("./why.js"));
const NEXT = question("What to check next", () => import("./information.js"));
const BEST = question("Most probable explanations", () => import("./explanations.js"));
const SENSITIVITY = question("Most sensitive parameters", () => import("./sensitivity.js"));
const INDEPENDENCE = question("Independence", () => import("./independence.js"));
const EFFECT = question("Effect", () => import("./effect.js"));
const PAIRING = question("Compare", () => import("./pairing.js"));

/** A question that compares answers, whose differences sampling would blur. */
const unlessSampled = ([title, answer]) => [title, async (subject) => (state.samples ? null : answer(subject))];

function questionsAbout(node) {
  const variables = [...state.nodes.values()].filter((each) => each.role !== "utility");
  const alone = followsPolicy(node)
    ? []
    : [
        WHY,
        state.model.learned && ACCURACY,
        variables.length > 1 && unlessSampled(NEXT),
        variables.some((each) => each.discrete) && unlessSampled(BEST),
        variables.every((each) => each.discrete) && unlessSampled(SENSITIVITY),
      ];
  const other = state.nodes.get(state.other);
  const pair = other && [[node, other].every((each) => each.role !== "utility") && INDEPENDENCE, EFFECT];
  return (pair ? [...pair, ...alone] : [...alone, state.nodes.size > 1 && PAIRING]).filter(Boolean);
}

/** The state that the findings raised most, or else the most probable. What awaits a decision may have no marginal. */
function outstanding(node, marginal = {}) {
  return movement(node).label ?? node.states.reduce((a, b) => (marginal[b] > marginal[a] ? b : a));
}

/**
 * The view of the questions about a node, with `states`: a list in which to choose the state that they explain. Each
 * question gets the `node`, that state as `label`, whether the user `chose` it, and whether a finding has `settled` it.
 */
export function analysisView(node) {
  const states =
    node.discrete &&
    (state.other !== null || !followsPolicy(node)) &&
    select([[-1, "the state that stands out"], ...node.states.entries()], {
      className: "grow",
      onchange: () => view.paint(),
    });
  const view = questionsView(questionsAbout(node), () => {
    const chosen = states ? node.states[states.value] : undefined;
    const label = states ? (chosen ?? outstanding(node, state.beliefs.marginals[node.name])) : undefined;
    return {
      node,
      label,
      chose: chosen !== undefined,
      settled: isSettled(node),
      body: { target: node.name, top: TOP },
    };
  });
  return { ...view, states };
}
