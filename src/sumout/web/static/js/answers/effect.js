// The effect of the second chosen node on the target, or why it cannot be known.

import { call } from "../base/api.js";
import { toast } from "../base/dialogs.js";
import { field, h } from "../base/dom.js";
import { NUMBER_ADVICE, figure, parseNumber, percent } from "../base/format.js";
import { choose, modelPath, nameShown, state, titleOf, update } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { withDescendants, withRole } from "../decisions/diagram.js";
import { asCase, asScenario } from "../findings/case.js";
import { intervalOfChange } from "./intervals.js";
import { isSignificant } from "../findings/movement.js";
import { obstacleView } from "./obstacles.js";
import { outcomeTable, valueText } from "./outcomes.js";
import { findingOn, listed, pathLinks } from "./parts.js";

const DENIAL = /^(no|none|false|absent|negative|off)$/i;
const TRUSTED = "The model is trusted as it stands.";

/** The settings under which a field is lowest and highest, and whether they differ by more than noise. */
function extremes(settings, column, key) {
  const known = settings.filter((setting) => setting[column]);
  const read = (setting) => setting[column].marginal[key];
  const [low, high] = [known.sort((a, b) => read(a) - read(b))[0], known.at(-1)];
  if (low === high) return { gap: 0 };
  const errors = [low, high].map((setting) => setting[column].stderr?.[key] ?? 0);
  const gap = read(high) - read(low);
  return { low, high, gap, differ: gap > 1e-12 * Math.abs(read(high)) && isSignificant(gap, errors) };
}

/** Of two states the one that affirms. Of more, the one that the later settings raise most, as "high" comes last. */
function raised(node, settings, column) {
  const known = settings.map((setting) => setting[column]?.marginal).filter(Boolean);
  const rise = (label) => known.at(-1)?.[label] - known[0]?.[label];
  if (node.states.length === 2) return node.states[DENIAL.test(node.states[1]) ? 0 : 1];
  return node.states.reduce((a, b) => (rise(b) >= rise(a) ? b : a));
}

/** The 95% interval of the change between two settings of a learned model, in words. */
async function doubt([from, to], cause, node, label, signal) {
  const others = [...state.findings].filter(([name]) => name !== cause.name && name !== node.name);
  const under = ({ value }) => new Map(others).set(cause.name, { value, set: true });
  const body = { ...asCase(under(to)), minus: asScenario(under(from)), target: node.name, samples: state.samples };
  const { bounds } = await call("POST", modelPath("interval"), { body, signal });
  return bounds && intervalOfChange(bounds[label ?? "mean"], node.discrete);
}

async function verdict(settings, cause, node, label, signal) {
  const { low, high, gap, differ } = extremes(settings, "done", label ?? "mean");
  if (!low) return null;
  const subject = node.discrete ? `${titleOf(node)} = ${label}` : `the mean of ${titleOf(node)}`;
  const say = (...words) => h("p.verdict", {}, words);
  if (!differ) {
    const noise = high.done.stderr ? " by more than the error of its estimate" : "";
    return say(`Setting ${titleOf(cause)} `, h("strong", {}, "does not move"), ` ${subject}${noise}.`);
  }
  const [from, to] = cause.discrete || low.value < high.value ? [low, high] : [high, low];
  const points = gap < 0.005 ? figure(100 * gap, 2) : percent(gap);
  const size = node.discrete ? `${points} pts` : figure(gap, 3);
  const slope = (gap * (node.discrete ? 100 : 1)) / (high.value - low.value);
  return say(
    `Setting ${titleOf(cause)} to ${valueText(to.value)} rather than ${valueText(from.value)} `,
    `${to === high ? "raises" : "lowers"} ${subject} by `,
    h("strong", {}, size),
    cause.discrete ? "." : `: a mean slope of ${figure(slope, 3)}${node.discrete ? " pts" : ""} per unit.`,
    high.done.bounds && (await doubt([from, to], cause, node, label, signal)),
  );
}

/** The two values at which a continuous cause is compared. */
function valueBoxes(settings, again) {
  function onchange() {
    const values = boxes.map((box) => parseNumber(box.value));
    boxes.forEach((box, i) => (box.ariaInvalid = String(Number.isNaN(values[i]))));
    if (values.some(Number.isNaN)) toast(NUMBER_ADVICE, true);
    else again({ values });
  }
  const boxes = settings.map(({ value }) => h("input", { value, inputMode: "decimal", "data-draft": "", onchange }));
  return h(".row.values", {}, field("Compare the value", boxes[0]), field("with the value", boxes[1]));
}

function notes({ held, settings }, ends) {
  const own = ends.filter((name) => state.findings.has(name));
  const impossible = settings.filter(({ done, obstacle }) => !done && !obstacle).map(({ value }) => valueText(value));
  const cause = nameShown(ends[0]);
  const isOpen = (name) => name !== ends[0] && (name === ends[1] || !state.findings.has(name));
  const open = withRole("decision")
    .map(({ name }) => name)
    .filter(isOpen);
  const isDeciding = withDescendants(open).has(ends[1]);
  return [
    state.findings.size > own.length && "The other findings are taken as given.",
    own.length > 0 && `${listed(own.map(findingOn))} ${own.length > 1 ? "are" : "is"} left aside.`,
    held.length > 0 &&
      `${cause} also affects ${listed(held.map(nameShown))}. Clear ${held.length > 1 ? "those findings" : "that finding"} to see the total effect.`,
    impossible.length > 0 && `The findings cannot hold if ${cause} is set to ${listed(impossible, "disjunction")}.`,
    isDeciding && "Open decisions are taken for the best under each setting, which is known in advance.",
    settings.some(({ done }) => done?.bounds) && "The ranges are 95% intervals, from the number of rows.",
    state.model.learned && (state.assumeCausal ? TRUSTED : "This holds if the model lacks no common cause."),
  ].filter(Boolean);
}

function noEffect(cause, node) {
  const words = ` on ${titleOf(node)}, since no directed path leads from the one to the other`;
  const isCut = [...state.findings].some(([name, { set }]) => set && name !== cause.name && name !== node.name);
  return h(
    "p.verdict",
    {},
    `${titleOf(cause)} has `,
    h("strong", {}, "no effect"),
    words,
    isCut ? " after the interventions." : ".",
  );
}

export async function answer({ node, label: explained, chose, signal, options, again }) {
  const cause = state.nodes.get(state.other);
  const swap = h(
    "button.link",
    { title: "Ask for the reverse effect", onclick: () => choose(cause.name, node.name) },
    "Swap",
  );
  const heading = hint(`Of ${titleOf(cause)} on ${titleOf(node)} · `, swap);
  if (cause.role === "utility")
    return [heading, h("p.verdict", {}, "A utility only scores outcomes, and has no effect on them.")];
  const body = { ...asCase(), cause: cause.name, target: node.name, values: options.values, samples: state.samples };
  const found = await call("POST", modelPath("effect"), { body, signal }).catch((error) => {
    options.values = undefined;
    throw error;
  });
  const { path, settings } = found;
  const isKnown = path.length > 0 && !found.obstacle;
  const label = chose || !node.discrete ? explained : raised(node, settings, isKnown ? "done" : "seen");
  const table = (...columns) => [
    outcomeTable(settings, columns, titleOf(cause), node, label),
    !cause.discrete && valueBoxes(settings, again),
  ];
  const unknown = settings.filter((setting) => setting.obstacle);
  const obstacle = found.obstacle ?? unknown[0]?.obstacle;
  if (obstacle) update("marks", { path: obstacle.path });
  if (!isKnown) {
    const tells = (node.discrete ? node.states : ["mean"]).some((key) => extremes(settings, "seen", key).differ);
    return [
      heading,
      obstacle ? obstacleView(obstacle, "The effect", cause.name) : noEffect(cause, node),
      !obstacle && state.model.learned && hint(state.assumeCausal ? TRUSTED : "This holds if the model lacks no arc."),
      tells && [h("p", {}, `Observing ${titleOf(cause)} still tells about it.`), table("seen")],
    ];
  }
  const values = listed(
    unknown.map(({ value }) => valueText(value)),
    "disjunction",
  );
  return [
    heading,
    await verdict(settings, cause, node, label, signal),
    obstacle && obstacleView(obstacle, `The effect of setting it to ${values}`, cause.name),
    settings.some(({ seen }) => seen) ? table("done", "seen") : table("done"),
    h(
      "p",
      {},
      h("span.muted", {}, "It acts along "),
      pathLinks(path, () => "→"),
    ),
    hint(notes(found, [cause.name, node.name]).join(" ")),
  ];
}
