// The switch between observing and intervening.

import { h, icon } from "../base/dom.js";
import { on, state, update } from "../base/store.js";

const mode = (name, text, intervening, title) =>
  h(`button.${text.toLowerCase()}`, { title, onclick: () => update("marks", { intervening }) }, icon(name), text);

const buttons = [
  mode("eye", "Observe", false, "A click says that you have seen this state (I)"),
  mode("pin", "Intervene", true, "A click sets this state from outside, which says nothing about its causes (I)"),
];

export const modes = h(".segments", {}, buttons);

on("model marks", () => {
  buttons.forEach((button, i) => (button.ariaPressed = String(state.intervening === Boolean(i))));
  document.body.classList.toggle("intervening", state.intervening);
});
