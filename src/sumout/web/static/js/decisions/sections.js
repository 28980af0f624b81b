// The side panel's questions about a node of an influence diagram.

import { state } from "../base/store.js";
import { questionsView } from "../panel/asking.js";
import { canDecide, withDescendants, withRole } from "./diagram.js";

const lazily = (load, name) => async (context) => (await load())[name](context);
const policy = ["Policy", lazily(() => import("./policy.js"), "policy")];
const risk = ["Risk profile", lazily(() => import("./risk.js"), "risk")];
const ranking = ["Worth knowing first", lazily(() => import("./worth.js"), "ranking")];
const test = ["What a test is worth", lazily(() => import("./worth.js"), "test")];

/** Whether a node's beliefs hang on a policy, so that the questions about a plain network would mislead. */
export const followsPolicy = (node) =>
  node.role === "utility" || withDescendants(withRole("decision").map(({ name }) => name)).has(node.name);

export function decisionSections(node) {
  if (!canDecide() || state.other !== null) return null;
  const questions = { decision: [policy, ranking, risk], utility: [risk], chance: node.discrete ? [test] : [] };
  return questionsView(questions[node.role], () => ({ node }));
}
