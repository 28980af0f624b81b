// The findings as the server takes them, and in words.

import { figure } from "../base/format.js";
import { nameShown, state } from "../base/store.js";
import { rangeText } from "./ranges.js";
import { kindOf } from "./values.js";

const MOST_NAMED = 4; // states in the words for one finding

/** The findings as the fields `evidence` and `do`. */
export function asScenario(findings = state.findings) {
  const those = (set) =>
    Object.fromEntries([...findings].filter(([, f]) => f.set === set).map(([name, f]) => [name, f.value]));
  return { evidence: those(false), do: those(true) };
}

export function findingsOf(scenario) {
  const those = (values, set) => Object.entries(values).map(([name, value]) => [name, { value, set }]);
  return new Map([...those(scenario.evidence, false), ...those(scenario.do, true)]);
}

/** Whatever the order of the findings, or of the states in one. */
export function sameFindings(a, b) {
  const key = ({ value, set }) => {
    const kind = kindOf(value);
    const sorted = kind === "set" ? value.toSorted() : kind === "likelihood" ? Object.entries(value).sort() : value;
    return JSON.stringify([set, sorted]);
  };
  return a.size === b.size && [...a].every(([name, finding]) => b.has(name) && key(finding) === key(b.get(name)));
}

/** The findings as the fields of a question. */
export const asCase = (findings) => ({ ...asScenario(findings), assume_causal: state.assumeCausal, ...state.deciding });

export function findingText(name, { value, set }) {
  const [node, shown] = [state.nodes.get(name), nameShown(name)];
  switch (kindOf(value)) {
    case "range":
      return `${shown}${value.between.includes(null) ? "" : ":"} ${rangeText(node, value)}`;
    case "likelihood":
      return `${shown}: ${likelihoodText(node, value)}`;
    case "set": {
      const others = node?.states.filter((label) => !value.includes(label)) ?? [];
      const shorter = others.length > 0 && others.length < value.length;
      return shorter ? `${shown} ≠ ${few(others).join(", ")}` : `${shown} = ${few(value).join(" or ")}`;
    }
    default:
      return set ? `do(${shown} = ${value})` : `${shown} = ${value}`;
  }
}

/** A message of the server's, with the nodes that it quotes named as their cards show them. */
export const withTitles = (text) =>
  text.replace(/'([^']+)'/g, (quoted, name) => (state.nodes.has(name) ? `'${nameShown(name)}'` : quoted));

export const findingsText = (findings) => [...findings].map((finding) => findingText(...finding)).join("; ");

function likelihoodText(node, weights) {
  const labels = (node?.states ?? Object.keys(weights)).toSorted((a, b) => weights[b] - weights[a]);
  return few(labels.map((label) => `${label} ×${figure(weights[label])}`)).join(", ");
}

const few = (texts) =>
  texts.length > MOST_NAMED ? [...texts.slice(0, MOST_NAMED - 1), `${texts.length - MOST_NAMED + 1} more`] : texts;
