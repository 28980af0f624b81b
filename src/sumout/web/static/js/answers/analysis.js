// The side panel's questions about the target.

import { call } from "../base/api.js";
import { h, select } from "../base/dom.js";
import { figure, figureAt, percent, signed } from "../base/format.js";
import { nodePicker } from "../base/picker.js";
import { choose, modelPath, state, update } from "../base/store.js";
import { chip, hint, ranked } from "../base/widgets.js";
import { editTable } from "../editing/grid.js";
import { asCase, findingText } from "../findings/case.js";
import { questionsView } from "../panel/asking.js";
import { fit, reveal } from "../stage/camera.js";
import { nodeLink } from "../stage/links.js";
import { movement } from "./movement.js";

const TOP = 5;

const largest = (rows, key) => Math.max(...rows.map((row) => Math.abs(row[key])));

async function why({ node, label, ask }) {
  if (![...state.findings.values()].some((finding) => !finding.set))
    return hint("Enter a finding to see what it does here.");
  const { rows, total } = await ask("why", { state: label, top: 12 });
  const line = (row) => {
    const size = Math.abs(row.change);
    const [before, change] =
      label === undefined
        ? [figureAt(row.without, row.sd_without), figure(size, 3)]
        : [`${percent(row.without)}%`, `${percent(size)} pts`];
    const finding = nodeLink(row.finding, findingText(row.finding, state.findings.get(row.finding)));
    return [
      [finding, !row.irrelevant && h("small", {}, `${before} without it`)],
      row.change / largest(rows, "change"),
      row.irrelevant ? "no effect" : signed(row.change, change),
    ];
  };
  const subject = label === undefined ? `the mean of ${node.name}` : `${node.name} = ${label}`;
  return [
    hint(`What each finding adds to ${subject}, given the others`),
    ranked(rows.map(line), true),
    total > rows.length && hint(`and ${total - rows.length} weaker findings`),
  ];
}

async function next({ label, ask }) {
  const rows = (await ask("next")).rows.filter((row) => row.bits > 1e-9);
  if (!rows.length) return hint("No further finding would tell anything about it.");
  const line = (row) => {
    const after = Object.values(row.posteriors).map((posterior) => posterior[label]);
    const range = h(
      "small",
      {},
      `could make “${label}” ${percent(Math.min(...after))} to ${percent(Math.max(...after))}%`,
    );
    return [
      [nodeLink(row.candidate), range],
      row.bits / rows[0].bits,
      `${row.bits < 0.0005 ? "<0.001" : row.bits.toFixed(3)} bit`,
    ];
  };
  return [hint("The findings that would tell most"), ranked(rows.map(line))];
}

async function best({ ask, options, again }) {
  const { rows } = await ask("best", { over: options.over, top: 3 }).catch((error) => {
    options.over = undefined;
    throw error;
  });
  if (!rows.length) return hint("There is no uncertain cause with states to rank.");
  const names = Object.keys(rows[0].states);
  const over = (list) => again({ over: list.length ? list : undefined });
  const line = (row, i) => {
    const differing = names.filter((name) => !i || row.states[name] !== rows[0].states[name]);
    const states = differing.map((name, j) => [j > 0 && ", ", h("span.muted", {}, `${name} `), row.states[name]]);
    return [
      h("p", {}, i > 0 && h("span.muted", {}, "The same, but "), states),
      row.probability,
      `${percent(row.probability)}%`,
    ];
  };
  const chips = names.map((name) =>
    chip(
      ".plain",
      h("span.clip", {}, name),
      () => reveal(name),
      `Leave out ${name}`,
      () => over(names.filter((other) => other !== name)),
    ),
  );
  const adding = nodePicker(
    "Add a variable",
    (name) => over([...names, name]),
    (node) => node.states.length && !names.includes(node.name),
  );
  return [
    hint("Marginal MAP: the likeliest combinations of states"),
    ranked(rows.map(line)),
    h(
      "details",
      { open: Boolean(options.over) },
      h("summary.hint", {}, "Choose the variables"),
      h(".stack", {}, h(".row.wrap", {}, chips), adding),
    ),
  ];
}

async function sensitive({ node, label, ask }) {
  const found = (await ask("sensitivity", { state: label, top: 4 * TOP })).rows;
  const sameRow = (a, b) => a.variable === b.variable && a.given === b.given;
  const rows = found.filter((row, i) => found.findIndex((other) => sameRow(row, other)) === i).slice(0, TOP);
  if (!rows.length) return hint("No entry of a CPT moves it.");
  const line = (row) => {
    const entry = `P(${row.variable}=${row.state}${row.given && ` | ${row.given}`})`;
    const flip =
      row.flip_change === null ? "" : `; at ${figure(row.value + row.flip_change, 2)}, “${row.flips_to}” draws level`;
    const link = h(
      "button.link",
      { title: "Open this CPT", onclick: () => editTable(state.nodes.get(row.variable)) },
      entry,
    );
    return [
      [link, h("small", {}, `now ${figure(row.value, 3)}${flip}`)],
      row.derivative / largest(rows, "derivative"),
      signed(row.derivative, figure(Math.abs(row.derivative), 2)),
    ];
  };
  return [hint(`The derivative of P(${node.name} = ${label}) by each entry`), ranked(rows.map(line), true)];
}

async function independence({ node, signal }) {
  const [a, b] = [node.name, state.other];
  if (b === null) {
    const picker = nodePicker(
      "Compare with another node",
      (name) => choose(a, name),
      (other) => other !== node,
    );
    return [hint("Shift-click a second node, or name it here"), picker];
  }
  const found = await call("POST", modelPath("independence"), { body: { ...asCase(), a, b }, signal });
  update("marks", { path: found.path });
  const own = [a, b].filter((name) => state.findings.has(name)).length;
  const given =
    state.findings.size > own
      ? `, given the ${own ? "other " : ""}findings`
      : own
        ? ", leaving their own findings aside"
        : "";
  const path = found.path.map((name, i) => [i > 0 && (found.arrows[i - 1] === "->" ? " → " : " ← "), nodeLink(name)]);
  const show = () => fit((found.independent ? [a, b] : found.path).map((name) => state.nodes.get(name)));
  return [
    h(
      "p.verdict",
      {},
      `${a} and ${b} are `,
      h("strong", {}, found.independent ? "independent" : "not independent"),
      `${given}.`,
    ),
    found.independent
      ? hint("Every path between them is blocked.")
      : h("p", {}, h("span.muted", {}, "Open path: "), path),
    found.colliders.map((name) =>
      hint(`The arrows meet at ${name}, which is open because it or a descendant is known.`),
    ),
    h(
      ".row",
      {},
      h("button", { onclick: show }, "Show in the network"),
      h("button.quiet", { onclick: () => choose(a) }, "Stop comparing"),
    ),
  ];
}

function questionsAbout(node) {
  const pair = ["Independence", independence];
  const exact = [
    ["Why", why],
    node.discrete && ["What to check next", next],
    ["Most probable explanations", best],
    [...state.nodes.values()].every((each) => each.discrete) && ["Most sensitive parameters", sensitive],
  ].filter(Boolean);
  return state.other === null ? [...exact, pair] : [pair, ...exact];
}

/** The state that the findings raised most, or else the most probable. */
function outstanding(node, marginal) {
  const { size, label } = movement(node);
  return size > 0.0005 ? label : node.states.reduce((a, b) => (marginal[b] > marginal[a] ? b : a));
}

/** The view of the questions about a node, with `states`: a list in which to choose the state that they explain. */
export function analysisView(node) {
  const states =
    node.discrete &&
    select([[-1, "the state that stands out"], ...node.states.entries()], {
      className: "grow",
      onchange: () => view.paint(),
    });
  const view = questionsView(questionsAbout(node), () => ({
    node,
    label: states ? (node.states[states.value] ?? outstanding(node, state.beliefs.marginals[node.name])) : undefined,
    body: { target: node.name, top: TOP },
  }));
  return { ...view, states };
}
