// What makes the open model an influence diagram, and where its beliefs then come from.

import { call } from "../base/api.js";
import { figure } from "../base/format.js";
import { modelPath, on, state } from "../base/store.js";
import { addSource } from "../findings/sources.js";

export const withRole = (role) => [...state.nodes.values()].filter((node) => node.role === role);

export const canDecide = () => withRole("utility").length > 0;

/** The names of some nodes and of all their descendants, without passing into a node that `isCut`. */
export function withDescendants(names, isCut = () => false) {
  const found = new Set(names);
  const children = Map.groupBy(
    [...state.nodes.values()].flatMap((node) => node.parents.map((parent) => [parent, node.name])),
    ([parent]) => parent,
  );
  for (const name of found) for (const [, child] of children.get(name) ?? []) if (!isCut(child)) found.add(child);
  return found;
}

/** The names of the findings that a decision leads to. Nothing leads to what is set, or to a decision that is taken. */
export function consequencesOf(decision, findings) {
  const isCut = (name) => findings.has(name) && (findings.get(name).set || state.nodes.get(name).role === "decision");
  return [...withDescendants([decision.name], isCut)].filter((name) => findings.has(name));
}

/** The earliest open decision that has a consequence among some findings. */
export function firstAwaited(findings) {
  const awaited = withRole("decision").filter((node) => !findings.has(node.name) && consequencesOf(node, findings)[0]);
  const isAfter = (node, other) => other !== node && withDescendants([other.name]).has(node.name);
  return awaited.find((node) => !awaited.some((other) => isAfter(node, other)));
}

/** The best options of a decision, in words. */
export const bestText = (best, { states }) =>
  best.length > 1 && best.length === states.length ? "any option" : best.join(" or ");

/** An amount of utility. Whole units are never rounded away, and an estimate has no more digits than it deserves. */
export function amount(x, stderr = state.beliefs?.utility_stderr) {
  const digits = stderr ? Math.floor(Math.log10(Math.abs(x) / stderr || 1)) + 1 : 4;
  if (Math.abs(x) < 1000 || Math.abs(x) >= 1e12) return figure(x, Math.max(1, Math.min(digits, 4)));
  const kept = stderr ? { maximumSignificantDigits: Math.max(1, Math.min(digits, 12)) } : {};
  return Math.round(x).toLocaleString("en", kept).replace("-", "−");
}

export const measure = () => (state.deciding.risk_tolerance ? "certainty equivalent" : "expected utility");

addSource(canDecide, (request) => call("POST", modelPath("decide"), request));

// With no utility no option is the best, so only what comes before the open decisions has beliefs.
addSource(
  () => !canDecide() && withRole("decision").length > 0,
  async ({ body, signal }) => {
    const taken = ({ name }) => Object.hasOwn(body.evidence, name) || Object.hasOwn(body.do, name);
    const pending = withDescendants(withRole("decision").flatMap((node) => (taken(node) ? [] : [node.name])));
    const variables = [...state.nodes.keys()].filter((name) => !pending.has(name));
    if (variables.length) return call("POST", modelPath("query"), { body: { ...body, variables }, signal });
    return { revision: state.model.revision, marginals: {}, densities: {}, log_evidence: null, stderr: null };
  },
);

on("model", () => canDecide() || (state.deciding = {}));
