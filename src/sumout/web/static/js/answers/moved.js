// The nodes that the findings moved most.

import { h, refill } from "../base/dom.js";
import { figure, percent } from "../base/format.js";
import { state } from "../base/store.js";
import { hint, ranked } from "../base/widgets.js";
import { momentsText } from "../findings/density.js";
import { beliefText, isEstimate } from "../findings/estimates.js";
import { movement } from "../findings/movement.js";
import { targetLink } from "./parts.js";

const TOP = 12;

function line({ node, size, sds, label, now, prior }) {
  const belief = (answer) => beliefText(answer, node.name, label);
  const [change, amount] = node.discrete
    ? [[h("bdi", {}, label), `: ${belief(state.prior)} → ${belief(state.beliefs)}%`], `+${percent(size)} pts`]
    : [`${momentsText(prior)} → ${momentsText(now)}`, Number.isFinite(sds) ? `${figure(sds, 3)} sd` : ""];
  return [[targetLink(node.name), h("small", {}, change)], size, amount];
}

function mostMoved() {
  const top = [...state.nodes.values()]
    .filter((node) => !state.findings.has(node.name))
    .map((node) => ({ node, ...movement(node) }))
    .filter(({ size }) => size > 0)
    .sort((a, b) => b.size - a.size)
    .slice(0, TOP);
  const none = `The findings move no other variable${isEstimate(state.beliefs) ? " by more than the error of its estimate" : ""}.`;
  return [hint(top.length ? "Choose one to see why" : none), ranked(top.map(line))];
}

export function movedView() {
  const title = "Moved most by the findings";
  const element = h("section", { "aria-label": title });
  function paint() {
    element.hidden = !state.findings.size || !state.prior;
    if (!element.hidden) refill(element, h("h3", {}, title), mostMoved());
  }
  return { element, paint };
}
