// What a finding says of its node. Its value is as the API takes it: a state, a number, a list of allowed states,
// {between: [low, high]}, or a likelihood by state.

export function kindOf(value) {
  if (typeof value !== "object") return typeof value === "number" ? "number" : "state";
  return Array.isArray(value) ? "set" : Array.isArray(value.between) ? "range" : "likelihood";
}

/** Whether it leaves the node's value open. */
export const isPartial = (value) => typeof value === "object";

export const isMeasured = (node) => !node.discrete || Boolean(node.cuts);

/** A decision takes one plain option, and the log of a dynamic network one plain value. */
export const takesPartial = (node, model) => node.role === "chance" && !model.dynamic && node.states.length !== 1;

/** The ends of the bin at a position. */
export const binOf = ({ cuts }, at) => [cuts[at - 1] ?? -Infinity, cuts[at] ?? Infinity];

/** Only the server knows how far the outer bins reach. */
export const splitsBin = ({ cuts }, ends) =>
  ends.some((end) => end !== null && end > cuts[0] && end < cuts.at(-1) && !cuts.includes(end));

/** For each state, its likelihood as a share of the greatest. A state that is ruled out has 0. */
export function weightsOf(node, value) {
  const kind = kindOf(value);
  const weight = (label, at) => {
    if (kind === "likelihood") return value[label];
    if (kind === "state" || kind === "set") return Number([value].flat().includes(label));
    const [from, to] = binOf(node, at);
    if (kind === "number") return Number(from <= value && value < to);
    return Number(from < (value.between[1] ?? Infinity) && (value.between[0] ?? -Infinity) < to);
  };
  const weights = kind === "range" && !node.cuts ? node.states.map(within(value)) : node.states.map(weight);
  const most = Math.max(...weights) || 1;
  return weights.map((each) => each / most);
}

const within =
  ({ between: [low, high] }) =>
  (label) =>
    Number((low ?? -Infinity) <= +label && +label <= (high ?? Infinity));

/** The finding that allows just these states, or null if they are all that there are. */
export function allowing(node, labels) {
  const allowed = node.states.filter((label) => labels.includes(label));
  return allowed.length === node.states.length ? null : allowed.length === 1 ? allowed[0] : allowed;
}

/** The states that it names. */
export function statesIn(value) {
  const kind = kindOf(value);
  return kind === "likelihood" ? Object.keys(value) : kind === "state" || kind === "set" ? [value].flat() : [];
}

export function renamedIn(value, from, to) {
  const renamed = (label) => (label === from ? to : label);
  const kind = kindOf(value);
  if (kind === "likelihood") return Object.fromEntries(Object.entries(value).map(([at, w]) => [renamed(at), w]));
  return kind === "set" ? value.map(renamed) : renamed(value);
}

/** Whether a node can take it. */
export function fits(node, value) {
  const kind = kindOf(value);
  if (node.role === "utility" || (node.role === "decision" && kind !== "state")) return false;
  if (kind === "number") return isMeasured(node);
  if (kind === "range") {
    if (node.cuts) return !splitsBin(node, value.between);
    return node.states.every((label) => !Number.isNaN(Number(label)));
  }
  const labels = statesIn(value);
  const whole = kind !== "likelihood" || labels.length === node.states.length;
  return whole && labels.every((label) => node.states.includes(label));
}
