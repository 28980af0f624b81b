// Which part of the network is in view. A point on the stage is the point in the world times `zoom`, plus (x, y).

import { byId } from "../base/dom.js";
import { state } from "../base/store.js";

const [LEAST, MOST] = [0.01, 2.5];
const [LEGIBLE, READABLE] = [0.55, 0.7]; // zooms
const BAND = 24; // more room above the cards, for the labels of time slices
const MARGIN = { side: 28, top: 36, bottom: 64 };
const stage = byId("stage");
const listeners = [];
let flight = 0;

export const camera = { x: 0, y: 0, zoom: 1, width: 0, height: 0, top: 0 };

export const onCamera = (listener) => listeners.push(listener);

function place(view) {
  Object.assign(camera, view);
  for (const listener of listeners) listener();
}

/** When the list of findings above the stage grows a line, the cards stay under the pointer. */
function measure() {
  const { width, height, top } = stage.getBoundingClientRect();
  place({ width, height, top, y: camera.y + camera.top - top });
}
new ResizeObserver(measure).observe(stage);

export function toWorld({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return [(clientX - left - camera.x) / camera.zoom, (clientY - top - camera.y) / camera.zoom];
}

export const centre = () => [(camera.width / 2 - camera.x) / camera.zoom, (camera.height / 2 - camera.y) / camera.zoom];

export function pan(dx, dy) {
  cancelAnimationFrame(flight);
  place({ x: camera.x + dx, y: camera.y + dy });
}

/** The point of the world `about` stays where it is on the stage. */
export function zoomBy(factor, about = centre()) {
  cancelAnimationFrame(flight);
  const zoom = Math.min(MOST, Math.max(LEAST, camera.zoom * factor));
  place({ zoom, x: camera.x + about[0] * (camera.zoom - zoom), y: camera.y + about[1] * (camera.zoom - zoom) });
}

function fly(to, zoom, instantly) {
  cancelAnimationFrame(flight);
  const [from, first, start] = [centre(), camera.zoom, performance.now()];
  const duration = instantly || matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 260;
  function step() {
    const t = duration ? 1 - (1 - Math.min(1, (performance.now() - start) / duration)) ** 3 : 1;
    const scale = 1 / ((1 - t) / first + t / zoom);
    const [x, y] = [0, 1].map((axis) => (from[axis] + t * (to[axis] - from[axis])) * scale);
    place({ zoom: scale, x: camera.width / 2 - x, y: camera.height / 2 - y });
    if (t < 1) flight = requestAnimationFrame(step);
  }
  step();
}

/** The box around some cards. */
export function boundsOf(nodes) {
  const reach = (axis, side) => side * Math.max(...nodes.map((node) => side * node.at[axis] + node.size[axis] / 2));
  return { left: reach(0, -1), right: reach(0, 1), top: reach(1, -1), bottom: reach(1, 1) };
}

export function fit(nodes = [...state.nodes.values()], instantly = false) {
  measure();
  const { left, right, bottom, top: highest } = boundsOf(nodes);
  const top = highest - (state.model.dynamic ? BAND : 0);
  const room = [camera.width - 2 * MARGIN.side, camera.height - MARGIN.top - MARGIN.bottom];
  const zoom = Math.max(
    LEAST,
    Math.min(nodes.length > 2 ? 1.6 : 1, room[0] / (right - left), room[1] / (bottom - top)),
  );
  fly([(left + right) / 2, (top + bottom + (MARGIN.bottom - MARGIN.top) / zoom) / 2], zoom, instantly);
}

/**
 * All of the model. If that is too small to read, the target amid its neighbours; and without one, in a learned model,
 * whose arrangement nobody knows by sight, the node with the most arcs.
 */
export function firstView() {
  fit(undefined, true);
  const { learned, dynamic } = state.model;
  const chief = state.nodes.get(state.target) ?? (learned && !dynamic && busiest());
  if (chief && camera.zoom < READABLE) fly(nearest(chief), READABLE, true);
  else if (dynamic && camera.zoom < LEGIBLE) showLaterSlice();
}

function busiest() {
  const ends = [...state.nodes.values()].flatMap(({ name, parents }) => [
    name,
    ...parents.flatMap((each) => [each, name]),
  ]);
  const [name] = [...Map.groupBy(ends, String).values()].reduce((a, b) => (b.length > a.length ? b : a));
  return state.nodes.get(name);
}

function showLaterSlice() {
  const { cards } = state.model.dynamic;
  fit(
    [...state.nodes.values()].filter((node) => cards[node.name].lag === 0),
    true,
  );
  if (camera.zoom < LEGIBLE) fly(centre(), LEGIBLE, true);
}

/** The point nearest the middle of the model from which all of a node is in view, at the readable zoom. */
function nearest({ at, size }) {
  const reach = [camera.width, camera.height - MARGIN.bottom].map((room) => (room / 2 - MARGIN.side) / READABLE);
  return centre().map((middle, axis) => {
    const slack = Math.max(0, 0.6 * reach[axis] - size[axis] / 2);
    return Math.max(at[axis] - slack, Math.min(middle, at[axis] + slack));
  });
}

/** Whether any of a box is on the stage, or within `slack` pixels of it. */
export function inView({ at, size }, slack = 0) {
  const [x, y] = [at[0] * camera.zoom + camera.x, at[1] * camera.zoom + camera.y];
  const [w, h] = [(size[0] * camera.zoom) / 2 + slack, (size[1] * camera.zoom) / 2 + slack];
  return x + w > 0 && x - w < camera.width && y + h > 0 && y - h < camera.height;
}

/** Bring a node into view, and close enough to read. */
export function reveal(name, readable = READABLE) {
  const node = state.nodes.get(name);
  const whole = inView({ at: node.at, size: node.size.map((length) => -length) });
  if (camera.zoom < readable) fly(node.at, 0.9);
  else if (!whole) fly(node.at, camera.zoom);
}
