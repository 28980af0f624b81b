// The keyboard's focus is never lost: when the control that has it is removed or hidden, it goes to what lay around it.

import { byId } from "./dom.js";

// An element that leaves the page shrinks to nothing, which is the one sign of it that every browser gives.
const watcher = new ResizeObserver(() => {
  const active = document.activeElement;
  if (active !== document.body && active.checkVisibility()) return;
  const dialog = [...document.querySelectorAll("dialog[open]")].at(-1);
  (dialog ?? byId(byId("bench").hidden ? "home" : "stage")).focus({ preventScroll: true });
});

addEventListener("focusin", ({ target }) => {
  watcher.disconnect();
  watcher.observe(target);
});
