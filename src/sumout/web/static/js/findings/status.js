// The list of findings above the stage, and what went wrong with them.

import { byId, fill, h, icon, refill } from "../base/dom.js";
import { counted, figure } from "../base/format.js";
import { on, state, update } from "../base/store.js";
import { chip } from "../base/widgets.js";
import { reveal } from "../stage/camera.js";
import { conflicts } from "../stage/cards.js";
import { findingText } from "./case.js";
import { clearFinding, clearFindings, restart, setFindings, without } from "./findings.js";

const SAMPLES = 50_000;

const mode = (name, text, intervening, title) =>
  h(`button.${text.toLowerCase()}`, { title, onclick: () => update("marks", { intervening }) }, icon(name), text);
const modes = [
  mode("eye", "Observe", false, "A click says that you have seen this state (I)"),
  mode("pin", "Intervene", true, "A click sets this state from outside, which says nothing about its causes (I)"),
];
const chips = h(".chips");
const probability = h("span.muted.number", { title: "How probable the model finds these observations" });
const clear = h("button.quiet", { onclick: clearFindings, title: "Clear all findings (C)" }, "Clear");
fill(byId("findings"), h(".segments", {}, modes), chips, probability, clear);

function useSamples(samples, findings = state.findings) {
  state.samples = samples;
  return restart(findings);
}

function showFindings() {
  const listed = [...state.findings].map(([name, finding]) => {
    const content = [icon(finding.set ? "pin" : "eye"), h("span.clip", {}, findingText(name, finding))];
    return chip(
      finding.set ? ".set" : "",
      content,
      () => reveal(name),
      `Clear ${name}`,
      () => clearFinding(name),
    );
  });
  const rough =
    state.samples &&
    chip(".plain", `Estimated from ${counted(state.samples, "sample")}`, undefined, "Answer exactly", () =>
      useSamples(null),
    );
  refill(chips, rough, listed.length ? listed : h("span.muted", {}, "No findings yet. Click a bar to enter one."));
  clear.hidden = !listed.length;
  const seen = [...state.findings].filter(([, finding]) => !finding.set);
  const log = state.beliefs?.log_evidence;
  const what = seen.some(([name]) => !state.nodes.get(name).discrete) ? "density" : "P(findings)";
  fill(
    probability,
    seen.length > 0 &&
      log !== null &&
      (Math.abs(log) < 700 ? `${what} = ${figure(Math.exp(log), 3)}` : `log ${what} = ${figure(log)}`),
  );
}

function showMode() {
  modes.forEach((button, i) => (button.ariaPressed = String(state.intervening === Boolean(i))));
  document.body.classList.toggle("intervening", state.intervening);
}

/** The heading, the words and the ways out for findings that were refused. */
function explained({ error, attempted }) {
  const button = (text, onclick) => h("button", { onclick }, h("span.clip", {}, text));
  if (error.kind === "ImpossibleEvidence") {
    const names = conflicts().filter((name) => attempted.has(name));
    const text = (name) => findingText(name, attempted.get(name));
    const old = names.filter((name) => !state.findings.size || state.findings.get(name) === attempted.get(name));
    const verdict = names.length > 1 ? "cannot hold together" : "cannot hold";
    const words = names.length
      ? `${new Intl.ListFormat("en").format(names.map(text))} ${verdict} in this model.`
      : error.message;
    const drops = old.map((name) =>
      button(`Drop ${text(name)}${state.findings.size ? " instead" : ""}`, () => setFindings(without(attempted, name))),
    );
    return ["Impossible findings", `${words} The bars show the last possible state.`, drops];
  }
  if (error.kind === "TooLarge" && !state.samples) {
    return [
      "Too large for an exact answer",
      error.message,
      button("Estimate by sampling", () => useSamples(SAMPLES, attempted)),
    ];
  }
  const unsure =
    error.kind === "EvidenceError" &&
    state.model.undirected.find((arc) => arc.some((name) => attempted.get(name)?.set));
  const trust = () => {
    state.assumeCausal = true;
    return setFindings(attempted);
  };
  if (error.kind === "NotIdentifiable") {
    return ["The data cannot answer this", `${error.message}.`, button("Trust the model as fitted", trust)];
  }
  if (unsure && !state.assumeCausal) {
    const words = `The data cannot tell whether ${unsure[0]} causes ${unsure[1]} or the reverse, and this intervention depends on it.`;
    return ["The direction of an arc is unknown", words, button("Trust the arcs as drawn", trust)];
  }
  return ["No answer", error.message, button("Try again", () => setFindings(attempted))];
}

function showProblem() {
  const banner = byId("problem");
  const [heading, words, actions] = state.problem ? explained(state.problem) : [];
  const dismiss = h("button.quiet", { onclick: () => update("beliefs", { problem: null }) }, "Dismiss");
  refill(
    banner,
    state.problem && [
      h("strong.row.fault", {}, icon("warning"), heading),
      h("p", {}, words),
      h(".row", {}, actions, dismiss),
    ],
  );
  banner.hidden = !state.problem;
}

on("beliefs", showFindings);
on("model beliefs", showProblem);
on("model marks", showMode);
