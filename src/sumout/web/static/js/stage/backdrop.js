// What is painted behind the cards: the arcs, and a plain box for each node that has no card.

import { movement } from "../findings/movement.js";
import { byId, h } from "../base/dom.js";
import { on, state, titleOf } from "../base/store.js";
import { drawArcs } from "./arcs.js";
import { camera, inView, onCamera } from "./camera.js";
import { FEW, conflicts, hasCard, isFar, showCards } from "./cards.js";

const canvas = byId("backdrop");
const pen = canvas.getContext("2d");
const font = getComputedStyle(document.body).fontFamily;
let colours = null;
let moved = new Map(); // name -> how far the findings moved it, from 0 to 1
let frame = 0;
let settling = 0;

/** The node under the pointer, and an arc that is being drawn: {from, to: point}. */
export const pointer = { over: null, arc: null };

export function redraw() {
  frame ||= requestAnimationFrame(draw);
}

export function recolour() {
  colours = null;
  redraw();
}

function readColours() {
  const probe = document.body.appendChild(h("span"));
  const read = (name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  };
  const names = ["arc", "accent", "surface", "edge", "bar", "seen", "set", "fault", "text", "on-accent", "on-set"];
  const found = Object.fromEntries(names.map(read));
  probe.remove();
  return found;
}

function draw() {
  frame = 0;
  if (!state.model) return;
  if (showCards()) redraw();
  colours ??= readColours();
  const ratio = devicePixelRatio;
  const [width, height] = [Math.round(camera.width * ratio), Math.round(camera.height * ratio)];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  pen.resetTransform();
  pen.clearRect(0, 0, width, height);
  pen.setTransform(ratio * camera.zoom, 0, 0, ratio * camera.zoom, ratio * camera.x, ratio * camera.y);
  drawArcs(pen, colours, pointer);
  drawBoxes([...state.nodes.values()].filter((node) => !hasCard(node.name) && inView(node)));
  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  if (isFar()) drawTags();
}

/** The further the findings have moved a node, the bluer its box. Close enough, it has its name and bars. */
function drawBoxes(nodes) {
  const border = Math.max(1, 0.8 / camera.zoom);
  pen.font = `600 ${camera.zoom < 0.3 ? 22 : 18}px ${font}`;
  pen.textBaseline = "middle";
  pen.textAlign = "left";
  for (const node of nodes) {
    const [w, h] = node.size;
    const [x, y] = [node.at[0] - w / 2, node.at[1] - h / 2];
    const finding = state.findings.get(node.name);
    pen.fillStyle = colours.arc;
    pen.fillRect(x - border, y - border, w + 2 * border, h + 2 * border);
    pen.fillStyle = finding ? colours[finding.set ? "set" : "seen"] : colours.surface;
    pen.fillRect(x, y, w, h);
    if (finding) continue;
    pen.fillStyle = colours.bar;
    const detailed = camera.zoom > 0.2;
    pen.globalAlpha = Math.sqrt(moved.get(node.name) ?? 0);
    if (pen.globalAlpha > 0.03) pen.fillRect(x, y, w, detailed ? 28 : h);
    pen.globalAlpha = 1;
    if (!detailed) continue;
    const marginal = state.beliefs?.marginals[node.name];
    if (marginal)
      node.states
        .slice(0, 24)
        .forEach((label, i) => pen.fillRect(x + 8, y + 35 + 20 * i, (w - 16) * marginal[label], 12));
    pen.fillStyle = colours.text;
    pen.fillText(titleOf(node), x + 6, y + 15, w - 12);
  }
}

/** From far away, the nodes that matter carry their names at a size that can be read. One that would cover another goes without. */
function drawTags() {
  const tags = [
    [pointer.over, "text", "surface"],
    ...conflicts().map((name) => [name, "fault", "on-accent"]),
    ...[state.target, state.other, state.cursor].map((name) => [name, "text", "surface"]),
    ...[...state.findings].map(([name, { set }]) => (set ? [name, "set", "on-set"] : [name, "seen", "on-accent"])),
  ];
  const taken = [];
  pen.font = `600 12px ${font}`;
  pen.textAlign = "center";
  for (const [name, ground, ink] of tags) {
    const node = state.nodes.get(name);
    if (!node || !inView(node)) continue;
    const width = Math.min(pen.measureText(titleOf(node)).width, 320) + 14;
    const tip = [node.at[0] * camera.zoom + camera.x, (node.at[1] - node.size[1] / 2) * camera.zoom + camera.y];
    const [x, y] = [Math.max(width / 2, Math.min(tip[0], camera.width - width / 2)), tip[1] - 16];
    if (taken.some((other) => 2 * Math.abs(other.x - x) < other.width + width && Math.abs(other.y - y) < 22)) continue;
    taken.push({ x, y, width });
    pen.fillStyle = colours[ground];
    pen.beginPath();
    pen.roundRect(x - width / 2, y - 10, width, 20, 5);
    pen.moveTo(tip[0] + 5, y + 9);
    pen.lineTo(...tip);
    pen.lineTo(tip[0] - 5, y + 9);
    pen.fill();
    pen.fillStyle = colours[ink];
    pen.fillText(titleOf(node), x, y + 0.5, width - 14);
  }
}

// Where every node has a card, beliefs show on the canvas only in the arcs that an intervention cuts.
let cut = "";
on("beliefs", () => {
  const before = cut;
  cut = JSON.stringify([...state.findings].flatMap(([name, { set }]) => (set ? [name] : [])));
  if (state.nodes.size > FEW) moved = new Map([...state.nodes].map(([name, node]) => [name, movement(node).size]));
  if (state.nodes.size > FEW || cut !== before) redraw();
});
on("model choice marks", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", recolour);

// While the view of a large network moves, its cards are one picture that is shifted and scaled.
onCamera(() => {
  byId("world").classList.toggle("gliding", state.nodes.size > FEW);
  clearTimeout(settling);
  settling = setTimeout(() => byId("world").classList.remove("gliding"), 160);
  redraw();
});
