// The pointer on the stage: pan, zoom, pinch, drag a node, draw an arc, and choose.

import { byId } from "../base/dom.js";
import { choose, compare, state, update } from "../base/store.js";
import { addArc, addNode, moveNode } from "../editing/actions.js";
import { pointer, redraw } from "./backdrop.js";
import { pan, reveal, toWorld, zoomBy } from "./camera.js";
import { FAR, isFar } from "./cards.js";

const SLOP = { card: 7, bar: 14 }; // pixels that a click may slip
const stage = byId("stage");
const touches = new Map();
let drag = null;
let dragged = false; // the press that has just ended was no click

function nodeAt(event) {
  const card = event.target.closest(".card");
  if (card) return state.nodes.get(card.dataset.name);
  const [x, y] = toWorld(event);
  return [...state.nodes.values()].findLast(
    ({ at, size }) => 2 * Math.abs(x - at[0]) < size[0] && 2 * Math.abs(y - at[1]) < size[1],
  );
}

stage.addEventListener("pointerdown", (event) => {
  stage.classList.remove("keyed");
  if (event.button > 1 || event.target.closest("input")) return;
  touches.set(event.pointerId, event);
  if (touches.size > 1) return;
  const node = event.button === 0 && !isFar() ? nodeAt(event) : undefined;
  const kind = !node ? "pan" : event.target.closest(".port") ? "arc" : "move";
  const bar = event.target.closest("button");
  bar?.setPointerCapture(event.pointerId); // so that a slip onto the next row still clicks this one
  const slop = bar || event.pointerType === "touch" ? SLOP.bar : SLOP.card;
  drag = { kind, node, slop, first: event, from: toWorld(event), home: node?.at, begun: false };
});

stage.addEventListener("pointermove", (event) => {
  const last = touches.get(event.pointerId);
  if (!last || !drag) return hover(nodeAt(event)?.name ?? null);
  if (!drag.begun && Math.hypot(event.x - drag.first.x, event.y - drag.first.y) < drag.slop) return;
  touches.set(event.pointerId, event);
  drag.begun = true;
  stage.setPointerCapture(event.pointerId); // which also keeps the drag from ending in a click on a bar
  stage.classList.add("moving");
  const point = toWorld(event);
  if (touches.size === 2) {
    const other = [...touches.values()].find((each) => each !== event);
    const apart = (each) => Math.hypot(each.x - other.x, each.y - other.y) || 1;
    zoomBy(apart(event) / apart(last), toWorld(other));
  } else if (drag.kind === "pan") pan(event.x - last.x, event.y - last.y);
  else if (drag.kind === "arc") {
    pointer.arc = { from: drag.node, to: point };
    redraw();
  } else {
    drag.node.at = drag.home.map((start, axis) => Math.round(start + point[axis] - drag.from[axis]));
    update("marks");
  }
});

function release(event) {
  if (!touches.delete(event.pointerId) || touches.size) return;
  const { kind, node, home, begun } = drag;
  drag = pointer.arc = null;
  stage.classList.remove("moving");
  redraw();
  dragged = begun;
  if (!begun) return;
  if (kind === "move" && node.at !== home) moveNode(node, node.at, home);
  const child = kind === "arc" && nodeAt(event);
  if (child && child !== node) addArc(node.name, child.name);
}
addEventListener("pointerup", release);
addEventListener("pointercancel", release);

stage.addEventListener("click", (event) => {
  if (dragged || event.target.closest("button, input")) return;
  const node = nodeAt(event);
  if (!node) return choose(null);
  if (event.shiftKey || event.ctrlKey || event.metaKey) return compare(node.name);
  choose(node.name);
  if (isFar() || event.pointerType === "touch") reveal(node.name, FAR);
});

function hover(name) {
  if (name === pointer.over) return;
  pointer.over = name;
  redraw();
}
stage.addEventListener("pointerleave", () => hover(null));

// A click on a bar leaves the focus with the stage, so that its keys go on working.
stage.addEventListener("mousedown", (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  stage.focus({ focusVisible: false });
});

stage.addEventListener("dblclick", (event) => {
  if (event.target.closest("button, input")) return;
  if (nodeAt(event)) update("choice", { editing: true });
  else addNode(toWorld(event));
});

stage.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const unit = event.deltaMode ? 32 : 1;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) return pan(-unit * event.deltaX, 0);
    const change = Math.max(-0.3, Math.min(0.3, -unit * event.deltaY * (event.ctrlKey ? 0.01 : 0.002))); // a pinch comes with Ctrl
    zoomBy(Math.exp(change), toWorld(event));
  },
  { passive: false },
);
