// Setting findings and fetching beliefs. Findings live in this tab alone, and a refused one changes nothing.

import { toast } from "../base/dialogs.js";
import { speak } from "../base/dom.js";
import { counted } from "../base/format.js";
import { state, update } from "../base/store.js";
import { findingsText } from "./case.js";
import { query } from "./sources.js";
import { allowing, fits, takesPartial, weightsOf } from "./values.js";
import { waiting } from "./waiting.js";

const BLAMING = ["ImpossibleEvidence", "EvidenceError", "NotIdentifiable", "Unreliable"]; // errors that a finding causes

let steps = []; // changes that await their answer, each a function from findings to findings
let refused = []; // {step, error} for those of them that could not be made
let asking = null; // the controller of the question that is under way
let prior = null; // {controller, arrived}, while the prior is awaited
let before = null; // what Cancel returns to, while another method is awaited
let keeper = null;
export let catchUp; // with the server's model

/** `listener` is called when the server's model may no longer be the one that is shown. */
export const onStale = (listener) => (catchUp = listener);

/** Where `applies()`, findings are kept elsewhere, and `enter(name, value, set)` and `restart()` do all the asking. */
export const divert = (other) => (keeper = other);

const picked = (...keys) => Object.fromEntries(keys.map((key) => [key, state[key]]));

const after = (some) => some.reduce((findings, step) => step(findings), state.findings);

/** Runs ahead of state.findings while an answer is awaited. */
const wanted = () => after(steps);

/** Ask about all the steps together. If that is refused, ask about each in turn, so that the good ones are kept. */
async function ask(step) {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  steps.push(step);
  waiting(true);
  await prior?.arrived;
  for (let size = steps.length; steps.length && !signal.aborted;) {
    const taken = steps.slice(0, size);
    const findings = after(taken);
    try {
      const beliefs = await answer(findings, signal);
      signal.throwIfAborted();
      steps.splice(0, size);
      accept(findings, beliefs);
    } catch (error) {
      // Another window may have removed a node. Catching up then asks anew, with the steps that are still to be taken.
      if (error.kind === "EvidenceError") await catchUp().catch(() => {});
      if (signal.aborted) return;
      if (!BLAMING.includes(error.kind)) refuse(steps.length, error);
      else if (size > 1) size = 1;
      else refuse(1, error);
    }
  }
  if (!signal.aborted) finish();
}

async function answer(findings, signal) {
  let beliefs = !findings.size && state.prior?.revision === state.model.revision && state.prior;
  while (beliefs?.revision !== state.model.revision) {
    if (beliefs) await catchUp();
    beliefs = await query(findings, signal);
  }
  return beliefs;
}

function accept(findings, beliefs) {
  before = null;
  update("beliefs", { findings, beliefs, problem: null, ...(findings.size === 0 && { prior: beliefs }) });
  sessionStorage.setItem(`findings ${state.model.id}`, JSON.stringify([...findings]));
  sessionStorage.setItem(`settings ${state.model.id}`, JSON.stringify(picked("assumeCausal", "deciding")));
  speak(`Beliefs given ${counted(findings.size, "finding")}`);
}

const refuse = (count, error) => refused.push(...steps.splice(0, count).map((step) => ({ step, error })));

function finish() {
  const problem = refused.length > 0 && { error: refused[0].error, attempted: after(refused.map(({ step }) => step)) };
  refused = [];
  waiting(false);
  if (problem) update("beliefs", { problem });
}

function abort() {
  asking?.abort();
  prior?.controller.abort();
  [steps, refused, prior] = [[], [], null];
}

/** Stop asking, and return to the last state. After an edit there is none, so the findings are held in a problem. */
export function cancel() {
  const held = { error: { kind: "Cancelled", remedies: [] }, attempted: wanted() };
  const lost = !state.beliefs || steps[0]?.restores;
  abort();
  waiting(false);
  update("beliefs", before ?? (lost ? { problem: held } : {}));
  before = null;
  speak("Cancelled");
}

/** These take the place of all others, even of those that still await their answer. */
export function setFindings(findings) {
  if (keeper?.applies()) return keeper.restart();
  [steps, refused] = [[], []];
  return ask(() => findings);
}

export const without = (findings, name) => new Map([...findings].filter(([other]) => other !== name));

export const clearFindings = () => setFindings(new Map());

export const clearFinding = (name) => setFinding(name, null);

/** A value of null clears the finding. */
export function setFinding(name, value, set = state.intervening) {
  if (keeper?.applies()) return keeper.enter(name, value, set);
  return ask((findings) => (value === null ? without(findings, name) : new Map(findings).set(name, { value, set })));
}

export function toggleFinding(name, value, set = state.intervening) {
  const old = wanted().get(name);
  return setFinding(name, old?.value === value && (old.set === set || keeper?.applies()) ? null : value, set);
}

/** Rule a state out, or in again. Ruling out the last one that is left rules all the others in. */
export function toggleAllowed(node, label) {
  const old = wanted().get(node.name);
  const weights = old && !old.set ? weightsOf(node, old.value) : node.states.map(() => 1);
  const allowed = node.states.filter((each, at) => weights[at] > 0 !== (each === label));
  const others = node.states.filter((each) => each !== label);
  return setFinding(node.name, allowing(node, allowed.length ? allowed : others), false);
}

/** Open the form for a set of states, a likelihood or a range. */
export async function editFinding(node) {
  if (takesPartial(node, state.model)) (await import("./form.js")).findingForm(node);
}

/** Take the model's word where the data could not tell what an intervention does, and ask again. */
export function trustModel(findings = wanted(), trusted = true) {
  state.assumeCausal = trusted;
  return setFindings(findings);
}

/** Ask anew with other settings. Cancel returns to the present ones. */
function restartWith(settings, findings) {
  const last = picked("samples", "deciding", "findings", "beliefs", "prior", "problem");
  Object.assign(state, settings);
  const restarted = restart(findings);
  before = last;
  return restarted;
}

/** Answer from this many samples, or exactly for null. */
export const useSamples = (samples, findings = wanted()) => restartWith({ samples }, findings);

/** Change how the open decisions are taken. */
export const decideWith = (changes, findings = currentFindings()) =>
  restartWith({ deciding: { ...state.deciding, ...changes } }, findings);

/** What to carry over an edit. If the last edit made them all impossible, its undo should bring them back. */
export const currentFindings = () => (!wanted().size && state.problem?.attempted) || wanted();

/** The findings that this tab had entered. The settings under which they were answered return with them. */
export function storedFindings(id) {
  Object.assign(state, JSON.parse(sessionStorage.getItem(`settings ${id}`)));
  return new Map(JSON.parse(sessionStorage.getItem(`findings ${id}`)) ?? []);
}

/** Forget the answers that are on their way, and all that was believed. */
export function forget() {
  abort();
  before = null;
  waiting(false);
  Object.assign(state, { findings: new Map(), beliefs: null, prior: null, problem: null });
}

/** Ask again from the start, since the model or the method has changed. Findings that no longer fit are dropped. */
export function restart(findings) {
  if (keeper?.applies()) return keeper.restart();
  const isKept = ([name, { value }]) => state.nodes.has(name) && fits(state.nodes.get(name), value);
  const dropped = [...findings].filter((finding) => !isKept(finding));
  if (dropped.length) toast(`Cleared ${findingsText(dropped)}, which the model no longer has`);
  const kept = new Map([...findings].filter(isKept));
  forget();
  const controller = new AbortController();
  prior = { controller, arrived: fetchPrior(controller.signal) };
  return ask(Object.assign(() => kept, { restores: kept.size > 0 }));
}

/** If there is no prior to be had, asking with the findings will say why not, or else do without. */
async function fetchPrior(signal) {
  const found = await query(new Map(), signal).catch(() => null);
  if (signal.aborted) return;
  prior = null;
  if (found?.revision === state.model.revision) Object.assign(state, { prior: found, beliefs: found });
}
