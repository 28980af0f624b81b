// A continuous variable's curve, with the prior's dashed over it on the same axes.

import { fill, h, svg } from "../base/dom.js";
import { figureAt } from "../base/format.js";
import { state } from "../base/store.js";
import { errorText } from "./estimates.js";

function shapeOf(answer, name) {
  const moments = answer?.marginals[name];
  if (!moments) return null;
  const curve = Object.hasOwn(answer.densities, name) ? answer.densities[name] : null;
  return { ...moments, low: moments.mean - 2 * moments.sd, high: moments.mean + 2 * moments.sd, ...curve };
}

export const momentsText = ({ mean, sd }) => (sd ? `${figureAt(mean, sd)} ± ${figureAt(sd, sd)}` : figureAt(mean, 0));

export function densityView(node) {
  const { name } = node;
  const [now, was] = ["now", "was"].map((role) => svg("path", { class: role }));
  const moments = h(".moments.number.clip");
  const ends = h(".ends.number");
  const plot = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, now, was);

  function paint() {
    const shapes = [shapeOf(state.beliefs, name), state.findings.size ? shapeOf(state.prior, name) : null];
    const known = shapes.filter(Boolean);
    const [low, high] = [Math.min(...known.map((s) => s.low)), Math.max(...known.map((s) => s.high))];
    const peak = Math.max(...known.flatMap((s) => s.values ?? []));
    const x = (value) => (high > low ? (100 * (value - low)) / (high - low) : 50).toFixed(2);
    [now, was].forEach((path, i) => path.setAttribute("d", shapes[i] ? outline(shapes[i], x, peak) : ""));
    fill(moments, shapes[0] ? momentsText(shapes[0]) : "–");
    const rough = errorText(state.beliefs, node);
    moments.classList.toggle("rough", Boolean(rough));
    moments.title = `Mean ± standard deviation\n${rough}`.trim();
    fill(ends, high > low && [low, high].map((end) => h("span", {}, figureAt(end, high - low))));
  }

  return { element: h(".density", {}, moments, plot, ends), paint };
}

/** The curve; or where there is none, a stroke at the mean and another two sds to either side. */
function outline({ mean, low, high, values }, x, peak) {
  if (!values) return `M${x(mean)} 100V6M${x(low)} 55H${x(high)}`;
  const step = (high - low) / values.length;
  const points = values.map((value, i) => `L${x(low + (i + 0.5) * step)} ${(100 - (94 * value) / peak).toFixed(1)}`);
  return `M${x(low)} 100${points.join("")}L${x(high)} 100`;
}
