// The band behind each slice, which says what step its cards show.

import { byId, fill, h } from "../base/dom.js";
import { on, state } from "../base/store.js";
import { boundsOf } from "../stage/camera.js";
import { course } from "./course.js";

const MARGIN = { side: 14, top: 36 };
const bands = h(".bands");
byId("world").prepend(bands);

/** The earlier slice is drawn with the initial nodes, whose arcs need not be those of the step that it shows. */
function hasOtherArcs() {
  const { cards } = state.model.dynamic;
  const within = (node, lag) => {
    const parents = node.parents.map((name) => cards[name]).filter((parent) => (parent.lag ?? lag) === lag);
    return JSON.stringify(parents.map((parent) => parent.variable).sort());
  };
  const earlier = [...state.nodes.values()].filter((node) => cards[node.name].lag === 1);
  return earlier.some((node) => within(node, 1) !== within(state.nodes.get(cards[node.name].variable), 0));
}

function label(lag) {
  if (lag === null) return [h("strong", {}, "Static")];
  const step = course.cards ? course.cards.step - lag : null;
  const time = lag < 2 && course.cards?.times[lag]; // the bands further back are too narrow
  const shown = step < 0 ? "before the start" : `step ${step?.toLocaleString("en")}${time ? ` · ${time}` : ""}`;
  const arcs = lag === 1 && step > 0 && hasOtherArcs() && " · arcs of step 0";
  return [h("strong", {}, lag ? `t − ${lag}` : "t"), step !== null && h("span", {}, shown, arcs)];
}

function band([lag, nodes]) {
  const cards = boundsOf(nodes);
  const [left, top] = [cards.left - MARGIN.side, cards.top - MARGIN.top];
  const box = { left, top, width: cards.right + MARGIN.side - left, height: cards.bottom + MARGIN.side - top };
  const style = Object.fromEntries(Object.entries(box).map(([side, length]) => [side, `${length}px`]));
  return h(lag === 0 ? ".band.now" : ".band", { style }, h("p.clip", {}, label(lag)));
}

function paint() {
  const cards = state.model?.dynamic?.cards;
  fill(bands, cards && [...Map.groupBy(state.nodes.values(), (node) => cards[node.name].lag)].map(band));
}

on("model marks beliefs", paint);
paint();
