// The banner that says why findings were refused, and offers the ways out.

import { mayPass } from "../base/api.js";
import { byId, h, icon, refill } from "../base/dom.js";
import { nameShown, on, state, update } from "../base/store.js";
import { consequencesOf, firstAwaited } from "../decisions/diagram.js";
import { conflicts } from "../stage/cards.js";
import { findingText, findingsText, withTitles } from "./case.js";
import { decideWith, restart, setFindings, trustModel, useSamples, without } from "./findings.js";

const SAMPLES = 50_000;
const MOST_OPTIONS = 6; // of a decision, that are offered as buttons
const HEADINGS = {
  TooLarge: "Too large for an exact answer",
  NotIdentifiable: "The data cannot answer this",
  Unreliable: "No reliable estimate",
};

const button = (text, onclick) => h("button", { onclick }, h("span.clip", {}, text));

const sentence = (text) => withTitles(text).replace(/(?<![.?!])$/, ".");

/** Each of these gives the heading, the words and the ways out. */
function impossible({ error, attempted }) {
  const names = conflicts().filter((name) => attempted.has(name));
  const text = (name) => findingText(name, attempted.get(name));
  const isNew = (name) => state.findings.size > 0 && state.findings.get(name) !== attempted.get(name);
  const verdict = names.length > 1 ? "cannot hold together" : "cannot hold";
  const words = names.length
    ? `${new Intl.ListFormat("en").format(names.map(text))} ${verdict} in this model.`
    : sentence(error.message);
  const others = [...attempted].filter(([name]) => isNew(name) && !names.includes(name));
  const instead = state.findings.size && names.some(isNew) ? " instead" : "";
  const drop = (name) => button(`Drop ${text(name)}${instead}`, () => setFindings(without(attempted, name)));
  const isOneNew = !others.length && names.filter(isNew).length === 1; // then Dismiss is the way to drop that one
  const droppable = names.filter((name) => !(isOneNew && isNew(name)));
  const also = others.length ? ` Also not entered: ${findingsText(others)}.` : "";
  return ["Impossible findings", `${words}${also} The bars show the last possible state.`, droppable.map(drop)];
}

function cancelled({ attempted }) {
  const words = attempted.size
    ? `These findings are not entered: ${findingsText(attempted)}.`
    : "No beliefs are shown.";
  return ["Cancelled", words, [button("Ask again", () => restart(attempted)), sampling(attempted)]];
}

const sampling = (findings) => !state.samples && button("Estimate by sampling", () => useSamples(SAMPLES, findings));

/** A finding on a consequence of an open decision. Either the decision is taken too, or the finding goes. */
function premature(attempted, decision) {
  const { name, states } = decision;
  const later = consequencesOf(decision, attempted).map((each) => [each, attempted.get(each)]);
  const earlier = later.map(([each]) => each).reduce(without, attempted);
  const take = (value) =>
    button(`Take “${value}”`, () => setFindings(new Map([...earlier, [name, { value, set: false }], ...later])));
  const ways = state.findings.has(name)
    ? button(`Clear ${later.length > 1 ? "them" : "it"} too`, () => setFindings(earlier))
    : states.length <= MOST_OPTIONS && states.map(take);
  const words = `${findingsText(later)} can be known only once ${nameShown(name)} has been decided.`;
  return ["A decision comes first", words, ways];
}

function unanswered({ error, attempted }) {
  const awaited = error.kind === "EvidenceError" && firstAwaited(attempted);
  if (awaited) return premature(attempted, awaited);
  const offered = (option) => error.remedies?.find((remedy) => remedy.option === option);
  const trusting = error.kind === "NotIdentifiable" ? "Trust the model as fitted" : "Trust the arcs as drawn";
  const isLocal = offered("method")?.value === "local";
  const forgetting = () => decideWith({ local: true }, attempted);
  const ways = [
    isLocal && button("Let each decision know only its parents", forgetting),
    !isLocal && offered("method") && state.samples && button("Answer exactly", () => useSamples(null, attempted)),
    !isLocal && error.kind === "TooLarge" && sampling(attempted),
    offered("assume_causal") && button(trusting, () => trustModel(attempted)),
    (mayPass(error) || !state.beliefs) && button("Try again", () => (state.prior ? setFindings : restart)(attempted)),
  ];
  const plain = offered("assume_causal") ? "The direction of an arc is unknown" : "No answer";
  return [HEADINGS[error.kind] ?? plain, sentence(error.message), ways];
}

function contents(problem) {
  const explain = { ImpossibleEvidence: impossible, Cancelled: cancelled }[problem.error.kind] ?? unanswered;
  const [heading, words, ways] = explain(problem);
  const dismiss = h("button.quiet", { onclick: () => update("beliefs", { problem: null }) }, "Dismiss");
  return [h("strong.row.fault", {}, icon("warning"), heading), h("p", {}, words), h(".row", {}, ways, dismiss)];
}

on("model beliefs", () => {
  refill(byId("problem"), state.problem && contents(state.problem));
  byId("problem").hidden = !state.problem;
});
