// Setting findings and fetching beliefs. Findings live in this tab alone, and a refused one changes nothing.

import { call } from "../base/api.js";
import { toast } from "../base/dialogs.js";
import { speak } from "../base/dom.js";
import { counted } from "../base/format.js";
import { modelPath, state, update } from "../base/store.js";
import { asCase, findingText } from "./case.js";

let wanted = new Map(); // runs ahead of state.findings while an answer is awaited
let asked = 0;
let shown = 0;
let era = 0; // rises whenever all answers become void
let whenStale;

/** `listener` is called when the server's model may no longer be the one that is shown. */
export const onStale = (listener) => (whenStale = listener);

const sources = [];

/** Where `applies()`, beliefs come from `ask({body, signal})`, which takes and gives what `/query` does, or more. */
export const addSource = (applies, ask) => sources.push({ applies, ask });

let keeper = null;

/** Where `applies()`, findings are kept elsewhere, and `enter(name, value, set)` and `restart()` do all the asking. */
export const divert = (other) => (keeper = other);

function query(findings) {
  const request = { body: { ...asCase(findings), densities: true, samples: state.samples } };
  return sources.find(({ applies }) => applies())?.ask(request) ?? call("POST", modelPath("query"), request);
}

export async function setFindings(findings) {
  if (keeper?.applies()) return keeper.restart();
  const ticket = ++asked;
  wanted = findings;
  document.body.classList.add("asking");
  try {
    const beliefs = await query(findings);
    if (ticket < shown) return;
    shown = ticket;
    if (beliefs.revision === state.model.revision) accept(findings, beliefs);
    else whenStale().then(() => ticket === asked && setFindings(findings));
  } catch (error) {
    if (ticket !== asked) return;
    wanted = state.findings;
    update("beliefs", { problem: { error, attempted: findings } });
    if (error.kind === "EvidenceError") whenStale();
  } finally {
    if (ticket === asked) document.body.classList.remove("asking");
  }
}

function accept(findings, beliefs) {
  update("beliefs", { findings, beliefs, problem: null, ...(findings.size === 0 && { prior: beliefs }) });
  sessionStorage.setItem(`findings ${state.model.id}`, JSON.stringify([...findings]));
  speak(`Beliefs given ${counted(findings.size, "finding")}`);
}

export const without = (findings, name) => new Map([...findings].filter(([other]) => other !== name));

export const clearFinding = (name) =>
  keeper?.applies() ? keeper.enter(name, null) : setFindings(without(wanted, name));

export const clearFindings = () => setFindings(new Map());

export const setFinding = (name, value, set = state.intervening) =>
  keeper?.applies() ? keeper.enter(name, value, set) : setFindings(new Map(wanted).set(name, { value, set }));

export function toggleFinding(name, value, set = state.intervening) {
  const old = (keeper?.applies() ? state.findings : wanted).get(name);
  return old?.value === value && (old.set === set || keeper?.applies())
    ? clearFinding(name)
    : setFinding(name, value, set);
}

/** Take the model's word where the data could not tell what an intervention does, and ask again. */
export function trustModel(findings = wanted) {
  state.assumeCausal = true;
  return setFindings(findings);
}

/** What to carry over an edit. If the last edit made them all impossible, its undo should bring them back. */
export const currentFindings = () => (!wanted.size && state.problem?.attempted) || wanted;

export const storedFindings = (id) => new Map(JSON.parse(sessionStorage.getItem(`findings ${id}`)) ?? []);

/** Forget the answers that are on their way, and all that was believed. */
export function forget() {
  era++;
  shown = ++asked;
  wanted = new Map();
  document.body.classList.remove("asking");
  Object.assign(state, { findings: wanted, beliefs: null, prior: null, problem: null });
}

/** Ask again from the start, since the model or the method has changed. Findings that no longer fit are dropped. */
export async function restart(findings) {
  if (keeper?.applies()) return keeper.restart();
  const fits = ([name, { value }]) => {
    const node = state.nodes.get(name);
    return node && (typeof value === "number" ? !node.discrete || node.cuts : node.states.includes(value));
  };
  const kept = new Map([...findings].filter(fits));
  const dropped = [...findings].filter(([name]) => !kept.has(name)).map((finding) => findingText(...finding));
  if (dropped.length) toast(`Cleared ${dropped.join(", ")}, which the model no longer has`);
  forget();
  const [ticket, ours] = [asked, era];
  wanted = kept;
  document.body.classList.add("asking");
  const prior = await query(new Map()).catch(() => null); // asking with the findings will say why not
  if (era !== ours) return;
  if (prior?.revision === state.model.revision) Object.assign(state, { prior, beliefs: state.beliefs ?? prior });
  if (asked !== ticket) update("beliefs");
  else if (state.prior && !kept.size) {
    document.body.classList.remove("asking");
    accept(kept, prior);
  } else await setFindings(kept);
}
