// One variable over time: a labelled lane for each state, or a mean with its band, under the marks of what was observed.

import { fill, h, svg } from "../base/dom.js";
import { figureAt, percent } from "../base/format.js";
import { nameShown, state } from "../base/store.js";
import { momentsText } from "../findings/density.js";

const WIDTH = 1000;
const MOST_DOTS = 160;

/** Where the start of a step lies, from 0 to 1. */
export const across = (edges, step) => (step - edges[0]) / (edges.at(-1) - edges[0]);

const drawing = (spec, ...paths) =>
  svg(
    "svg",
    { class: spec, viewBox: `0 0 ${WIDTH} 100`, preserveAspectRatio: "none" },
    ...paths.map(([role, d]) => svg("path", { class: role, d })),
  );

/** Each column is filled from the floor up to its share. */
function stairs(xs, shares) {
  const tops = shares.map((share, i) => `V${(100 - 100 * share).toFixed(1)}H${xs[i + 1]}`);
  return `M0 100${tops.join("")}V100Z`;
}

/** `read` gives the text for a column, or without one for the cursor's step. */
function row(spec, label, picture, read) {
  const value = h("span.number.readout");
  const element = h(`.lane${spec}`, {}, h(".key", {}, h("span.clip", { title: label }, label), value), picture);
  return { element, show: (column) => fill(value, read(column)) };
}

/** Where steps share a column, the pale fill reaches the highest of them and the dark one the lowest. */
function stateRow(variable, { state: label, low, high }, xs) {
  function read(column) {
    const now = state.beliefs?.marginals[variable]?.[label];
    const ends = column === undefined ? [now] : [low[column], high[column]];
    return ends[0] === undefined ? "–" : [...new Set(ends.map(percent))].join("–");
  }
  return row(".state-lane", label, drawing("", ["most", stairs(xs, high)], ["least", stairs(xs, low)]), read);
}

function numberRow({ variable, observed }, { mean, low, high }, xs, isSingle) {
  const [least, most] = [Math.min(...low), Math.max(...high)];
  const y = (value) => (most > least ? 94 - (88 * (value - least)) / (most - least) : 50).toFixed(1);
  const point = (value, i) => `${(xs[i] + xs[i + 1]) / 2} ${y(value)}`;
  const level = (value, i) => (isSingle(i) ? point(value, i) : [0, 1].map((end) => `${xs[i + end]} ${y(value)}`));
  const line = (values) => [`0 ${y(values[0])}`, ...values.flatMap(level), `${xs[values.length]} ${y(values.at(-1))}`];
  const dots = mean.map((value, i) => (observed[i] && isSingle(i) ? `M${point(value, i)}h0` : ""));
  const paths = [
    ["spread", `M${[...line(high), ...line(low).reverse()].join("L")}Z`],
    ["mean", `M${line(mean).join("L")}`],
    ["dots", mean.length <= MOST_DOTS ? dots.join("") : ""],
  ];
  const range = (...values) => values.map((value) => figureAt(value, most - least));
  const text = (moments) => (moments.sd ? momentsText(moments) : figureAt(moments.mean, most - least, 5));
  const ends = mean.length > 0 && range(most, least).map((end) => h("span.number", {}, end));
  function read(column) {
    const now = state.beliefs?.marginals[variable];
    if (column === undefined) return now ? text(now) : "–";
    if (column >= mean.length) return "–";
    if (!isSingle(column)) return range(low[column], high[column]).join(" to ");
    return text({ mean: mean[column], sd: (high[column] - mean[column]) / 2 });
  }
  const picture = h(".scaled", {}, drawing("", ...(mean.length ? paths : [])), ends);
  return row(".number-lane", `Mean, and ${isSingle(0) ? "a band of 2 sd" : "the extremes"}`, picture, read);
}

/** A full mark is a step that was observed, a dotted line a gap, and a low mark a column that has both. */
function headRow({ variable, observed }, xs, { edges, logged }) {
  const isSeen = observed.some(Boolean);
  const inLog = edges.filter((step) => step < logged).length;
  const gaps = observed.slice(0, inLog).map((share, i) => (share || !isSeen ? "" : `M${xs[i]} 50H${xs[i + 1]}`));
  const heights = observed.map((share) => (share % 1 ? 0.45 : share));
  function read(column) {
    const share = column === undefined ? +state.findings.has(variable) : observed[column];
    return !isSeen ? logged > 0 && "hidden" : share === 1 ? "observed" : share ? "partly" : "not seen";
  }
  return row(".head", nameShown(variable), drawing("", ["marks", stairs(xs, heights)], ["gaps", gaps.join("")]), read);
}

export function plotView(plot, timeline) {
  const { edges } = timeline;
  const xs = edges.map((step) => +(WIDTH * across(edges, step)).toFixed(2));
  const isSingle = (column) => edges[column + 1] - edges[column] === 1;
  const rows = [
    headRow(plot, xs, timeline),
    ...plot.curves.map((curve) =>
      curve.state === null ? numberRow(plot, curve, xs, isSingle) : stateRow(plot.variable, curve, xs),
    ),
  ];
  const others = state.nodes.get(plot.variable)?.states.length - plot.curves.length;
  const element = h(
    ".plot",
    { "data-name": plot.variable },
    rows.map((each) => each.element),
    others > 0 && h("p.muted", {}, `and ${others} less probable`),
  );
  return { element, show: (column) => rows.forEach((each) => each.show(column)) };
}
