// The nodes that the findings moved most.

import { h, refill } from "../base/dom.js";
import { percent, signed } from "../base/format.js";
import { choose, state, titleOf } from "../base/store.js";
import { ranked } from "../base/widgets.js";
import { momentsText } from "../findings/density.js";
import { reveal } from "../stage/camera.js";
import { movement } from "./movement.js";

function mostMoved() {
  const moved = [...state.nodes.values()]
    .filter((node) => !state.findings.has(node.name))
    .map((node) => ({ node, ...movement(node) }));
  const top = moved
    .filter(({ size }) => size > 0.0005)
    .sort((a, b) => b.size - a.size)
    .slice(0, 12);
  const line = ({ node, size, shift, label, now, prior }) => {
    const onclick = () => {
      choose(node.name);
      reveal(node.name);
    };
    const link = h("button.link", { onclick }, titleOf(node));
    if (!node.discrete) {
      return [
        [link, h("small", {}, `now ${momentsText(now)}`)],
        size,
        signed(shift, `${Math.abs(shift).toFixed(2)} sd`),
      ];
    }
    return [
      [link, h("small", {}, `${label}: ${percent(prior[label])} → ${percent(now[label])}%`)],
      size,
      `+${percent(size)} pts`,
    ];
  };
  const words = top.length ? "Choose one to see why" : "The findings move no other variable.";
  return [h("h3", {}, "Moved most by the findings"), h("p.hint", {}, words), ranked(top.map(line))];
}

export function movedView() {
  const element = h("section");
  function paint() {
    element.hidden = !state.findings.size || !state.prior;
    if (!element.hidden) refill(element, mostMoved());
  }
  return { element, paint };
}
