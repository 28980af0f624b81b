// What the page knows, and the events by which its parts hear of a change.

export const state = {
  model: null, // as the API describes it; null on the opening page
  nodes: new Map(),
  findings: new Map(), // name -> {value, set}: always those under which `beliefs` hold
  beliefs: null,
  prior: null,
  problem: null, // {error, attempted}: findings that were refused, and why
  intervening: false,
  samples: null,
  assumeCausal: false,
  deciding: {}, // the settings of an influence diagram, as fields of a request
  target: null,
  other: null, // the second of two chosen nodes
  path: [], // an open path between the two
  cursor: null, // the node that the keyboard is at
  editing: false,
};

const events = new EventTarget();

/** The events are "model", "beliefs", "choice" (of nodes or of the panel's tab) and "marks" (anything else drawn). */
export function on(names, listener) {
  for (const name of names.split(" ")) events.addEventListener(name, () => listener());
}

export function update(name, changes = {}) {
  Object.assign(state, changes);
  events.dispatchEvent(new Event(name));
}

export function choose(target, other = null) {
  update("choice", { target, other, path: [], cursor: other ?? target ?? state.cursor });
}

/** Take a node as the second of a pair, or as the first if there is none yet. */
export function compare(name) {
  if (state.target === null || state.target === name || state.model.dynamic) return choose(name);
  state.editing = false;
  choose(state.target, state.other === name ? null : name);
}

export const modelPath = (rest) => `models/${state.model.id}/${rest}`;

export const titleOf = (node) => node.title || node.name;

/** A node's name as its card shows it. */
export const nameShown = (name) => state.nodes.get(name)?.title || name;
