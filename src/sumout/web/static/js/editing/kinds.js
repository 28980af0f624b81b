// The kinds of node.

import { state } from "../base/store.js";

export const KINDS = {
  discrete: "Discrete",
  noisy_max: "Noisy-MAX",
  gate: "Gate",
  logistic: "Logistic",
  binned: "Binned",
  formula: "Formula",
  continuous: "Continuous",
  decision: "Decision",
  utility: "Utility",
};

/** The forms in which a node is added, or into which it is turned: what each is called, and what it is for. */
export const FORMS = {
  discrete: ["Discrete", "One of several states, with a CPT."],
  bins: ["Discrete, in bins", "Its states are ranges of a number, so a finding can be a measurement."],
  continuous: ["Continuous", "A number: linear in its parents, with normal noise."],
  noisy_max: ["Noisy-MAX", "Each parent is a cause of its own, and the strongest effect prevails."],
  gate: ["Gate", "OR, AND or k of n: in its second state when enough of its inputs are active."],
  logistic: ["Logistic", "Its log odds are linear in its parents, which may be continuous."],
  binned: ["Binned", "A CPT with a row for each bin of a continuous parent."],
  formula: ["Formula", "An expression of other nodes and of random draws."],
  decision: ["Decision", "A choice among options. Its parents are what is known when it is taken."],
  utility: ["Utility: a table", "What each combination of its parents' states is worth."],
  utility_formula: ["Utility: a formula", "What an outcome is worth, as an expression of other nodes."],
  weighted_sum: ["Utility: a weighted sum", "Other utilities or numbers, each times a weight."],
};

const OF_DIAGRAMS = ["decision", "utility", "utility_formula", "weighted_sum"];

/** A dynamic network has no decisions and no utilities. */
export const suitsModel = (form) => !(state.model.dynamic && OF_DIAGRAMS.includes(form));

export const stateNoun = (kind) => (kind === "decision" ? "option" : "state");
