// The kinds of node.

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
