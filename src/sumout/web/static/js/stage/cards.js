// The nodes as elements. Of a large network only those in view exist, and from far away the backdrop draws them all.

import { byId, h, icon } from "../base/dom.js";
import { on, state, titleOf } from "../base/store.js";
import { faceView } from "../decisions/faces.js";
import { beliefsView, markFinding } from "../findings/beliefs.js";
import { camera, inView } from "./camera.js";

export const FAR = 0.4;
export const FEW = 120; // nodes, all of which keep their cards
const MOST_ROWS = 24;
const NEW_EACH_FRAME = 16;
const world = byId("world");
const cards = new Map();

export const hasCard = (name) => cards.has(name);

export const isFar = () => state.nodes.size > FEW && camera.zoom < FAR;

export const cardOf = (name) => cards.get(name)?.element;

export const conflicts = () => (state.problem?.error.kind === "ImpossibleEvidence" ? state.problem.error.details : []);

function makeCard(node) {
  const options = { most: MOST_ROWS, tabIndex: -1 };
  const beliefs = faceView(node, options) ?? beliefsView(node, options);
  const tip = [node.name, node.title, node.description].filter(Boolean).join("\n");
  const element = h(
    `.card.${node.role}`,
    {
      role: "group",
      "aria-label": node.name,
      "data-name": node.name,
      style: { width: `${node.size[0]}px`, height: `${node.size[1]}px` },
    },
    h("header", { title: tip }, h("span.clip.grow", {}, titleOf(node)), ["warning", "eye", "pin"].map(icon)),
    beliefs.element,
    h(".port", { title: "Drag to another node to add an arc" }),
  );
  const card = { node, element, beliefs };
  cards.set(node.name, card);
  mark(card);
  beliefs.paint();
  world.append(element);
}

function mark({ node: { name, at, size }, element }) {
  markFinding(element, name);
  element.classList.toggle("chosen", name === state.target || name === state.other);
  element.classList.toggle("cursor", name === state.cursor);
  element.classList.toggle("on-path", state.path.includes(name));
  element.classList.toggle("conflict", conflicts().includes(name));
  element.style.left = `${Math.round(at[0] - size[0] / 2)}px`;
  element.style.top = `${Math.round(at[1] - size[1] / 2)}px`;
}

function drop(name) {
  const { element } = cards.get(name);
  cards.delete(name);
  if (element.contains(document.activeElement)) byId("stage").focus();
  element.remove();
}

/** Make and drop cards to suit the view. It says whether some are still to be made, a frame later. */
export function showCards() {
  world.style.transform = `translate(${camera.x}px, ${camera.y}px) scale(${camera.zoom})`;
  const [few, far] = [state.nodes.size <= FEW, isFar()];
  let allowance = few ? Infinity : NEW_EACH_FRAME;
  for (const node of state.nodes.values()) {
    if (cards.has(node.name)) {
      if (!few && (far || !inView(node, 240))) drop(node.name);
    } else if ((few || (!far && inView(node, 80))) && allowance-- > 0) makeCard(node);
  }
  return allowance < 0;
}

on("model", () => {
  for (const [name, card] of cards) {
    const node = state.nodes.get(name);
    const looks = (each) => JSON.stringify({ ...each, at: null, parents: null });
    if (node && looks(node) === looks(card.node)) mark(Object.assign(card, { node }));
    else drop(name);
  }
});
on("beliefs", () => cards.forEach((card) => card.beliefs.paint()));
on("beliefs choice marks", () => cards.forEach(mark));
