// The arcs. In a small network, one that would pass behind a card bends to miss it.

import { on, state } from "../base/store.js";
import { camera, inView } from "./camera.js";
import { FEW, isFar } from "./cards.js";

const BENDS = [0, 40, -40, 80, -80, 120, -120, 170, -170, 230, -230];
const MOST_BENT = 300; // arcs
let arcs = [];
let routed = null; // the places for which the bends were chosen

const between = (a, b, t) => [a[0] + t * (b[0] - a[0]), a[1] + t * (b[1] - a[1])];
const along = ([a, control, b], t) => between(between(a, control, t), between(control, b, t), t);
const covers = ({ at, size }, [x, y], gap) =>
  Math.abs(x - at[0]) < size[0] / 2 + gap && Math.abs(y - at[1]) < size[1] / 2 + gap;

/** A quadratic curve from one point to another, whose control point lies `bend` to one side. */
function curve(a, b, bend) {
  const [dx, dy] = [b[0] - a[0], b[1] - a[1]];
  const share = bend / (Math.hypot(dx, dy) || 1);
  return [a, [a[0] + dx / 2 - share * dy, a[1] + dy / 2 + share * dx], b];
}

function route() {
  const nodes = [...state.nodes.values()];
  if (nodes.length > FEW || arcs.length > MOST_BENT) return;
  const places = nodes.map((node) => node.at).join();
  if (places === routed) return;
  routed = places;
  for (const arc of arcs) {
    const [a, b] = [arc.parent.at, arc.child.at];
    const reach = Math.hypot(b[0] - a[0], b[1] - a[1]) / 2;
    const middle = between(a, b, 0.5);
    const others = nodes.filter((node) => node !== arc.parent && node !== arc.child && covers(node, middle, reach));
    let least = Infinity;
    for (const bend of BENDS) {
      const line = curve(a, b, bend);
      let cost = Math.abs(bend) / 100;
      for (let t = 0.05; t < 0.96 && cost < least; t += 0.025) {
        const point = along(line, t);
        cost += others.some((node) => covers(node, point, 7));
      }
      if (cost < least) [least, arc.bend] = [cost, bend];
    }
  }
}

/** The part of a curve that lies outside the boxes at its ends. */
function trimmed(line, from, to, gap) {
  function edge(node, inside, outside, margin) {
    for (let i = 0; i < 13; i++) {
      const t = (inside + outside) / 2;
      if (covers(node, along(line, t), margin)) inside = t;
      else outside = t;
    }
    return outside;
  }
  const [s, t] = [edge(from, 0, 1, 0), edge(to, 1, 0, gap)];
  return [along(line, s), between(between(line[0], line[1], s), between(line[1], line[2], s), t), along(line, t)];
}

export function drawArcs(pen, colours, pointer) {
  route();
  const steps = new Map(state.path.slice(1).map((name, i) => [state.path[i], name]));
  const lit = [pointer.over, state.other === null ? state.target : null];
  const thin = Math.max(1.4, 1 / camera.zoom);
  const groups = { plain: [], cut: [], near: [], path: [] };
  for (const { parent, child, bend } of arcs) {
    const [a, b] = [parent.at, child.at];
    if (
      !inView({ at: between(a, b, 0.5), size: [0, 1].map((axis) => Math.abs(a[axis] - b[axis]) + Math.abs(bend)) }, 8)
    )
      continue;
    let group = lit.includes(parent.name) || lit.includes(child.name) ? groups.near : groups.plain;
    if (steps.get(parent.name) === child.name || steps.get(child.name) === parent.name) group = groups.path;
    if (state.findings.get(child.name)?.set) group = groups.cut;
    const chosen = child.name === state.target || child.name === state.other;
    group.push(isFar() ? [a, null, b] : trimmed(curve(a, b, bend), parent, child, chosen ? 8 : 3));
  }
  if (pointer.arc) groups.path.push(curve(pointer.arc.from.at, pointer.arc.to, 0));
  pen.globalAlpha = state.nodes.size > FEW ? 0.45 : arcs.length > 2 * state.nodes.size ? 0.7 : 1;
  arrows(pen, groups.plain, colours.arc, thin);
  pen.globalAlpha = 1;
  arrows(pen, groups.near, colours.accent, 1.4 * thin);
  arrows(pen, groups.path, colours.accent, 2.6 * thin);
  pen.setLineDash([3 * thin, 4 * thin]);
  arrows(pen, groups.cut, colours.set, 1.4 * thin, true);
  pen.setLineDash([]);
}

/** A cut arc ends in a crossbar, and one seen from afar is a bare line. Stroking each alone is quicker than one path. */
function arrows(pen, lines, colour, width, cut = false) {
  pen.strokeStyle = pen.fillStyle = colour;
  pen.lineWidth = width;
  const head = 7 + 2.2 * width;
  const outline = cut
    ? [
        [-1, 0.7],
        [-0.75, 0.7],
        [-0.75, -0.7],
        [-1, -0.7],
      ]
    : [
        [0, 0],
        [-1, 0.42],
        [-1, -0.42],
      ];
  for (const [start, control, [x, y]] of lines) {
    pen.beginPath();
    pen.moveTo(...start);
    if (!control) {
      pen.lineTo(x, y);
      pen.stroke();
      continue;
    }
    const share = head / (Math.hypot(x - control[0], y - control[1]) || 1);
    const [ux, uy] = [share * (x - control[0]), share * (y - control[1])];
    pen.quadraticCurveTo(...control, x - ux, y - uy);
    pen.stroke();
    pen.beginPath();
    for (const [ahead, aside] of outline) pen.lineTo(x + ahead * ux - aside * uy, y + ahead * uy + aside * ux);
    pen.fill();
  }
}

on("model", () => {
  arcs = [...state.nodes.values()].flatMap((child) =>
    child.parents.map((name) => ({ parent: state.nodes.get(name), child, bend: 0 })),
  );
  routed = null;
});
