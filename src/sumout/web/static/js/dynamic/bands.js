// The band behind each slice, which says what step its cards show.

import { byId, fill, h } from "../base/dom.js";
import { on, state } from "../base/store.js";
import { course } from "./course.js";

const MARGIN = { side: 14, top: 36 };
const bands = h(".bands");
byId("world").prepend(bands);

function label(lag) {
  if (lag === null) return [h("strong", {}, "Static")];
  const step = course.cards ? course.cards.step - lag : null;
  const time = course.cards?.times[lag];
  const shown = step < 0 ? "before the start" : `step ${step?.toLocaleString("en")}${time ? ` · ${time}` : ""}`;
  return [h("strong", {}, lag ? `t − ${lag}` : "t"), step !== null && h("span", {}, shown)];
}

function band([lag, nodes]) {
  const reach = (axis, side) => side * Math.max(...nodes.map((node) => side * node.at[axis] + node.size[axis] / 2));
  const [left, top] = [reach(0, -1) - MARGIN.side, reach(1, -1) - MARGIN.top];
  const box = { left, top, width: reach(0, 1) + MARGIN.side - left, height: reach(1, 1) + MARGIN.side - top };
  const style = Object.fromEntries(Object.entries(box).map(([side, length]) => [side, `${length}px`]));
  return h(lag === 0 ? ".band.now" : ".band", { style }, h("p.clip", {}, label(lag)));
}

function paint() {
  const cards = state.model?.dynamic?.cards;
  fill(bands, cards && [...Map.groupBy(state.nodes.values(), (node) => cards[node.name].lag)].map(band));
}

on("model marks beliefs", paint);
paint();
