// Keeping a dialog's changes from being lost to a stray Esc or a reload.

import { dialog } from "../base/dialogs.js";

/** A `dialog` that asks to be cancelled twice while `isChanged`. */
export function guardedDialog({ isChanged, onclose, ...options }) {
  const listening = new AbortController();
  const { signal } = listening;
  let warned = false;
  function mayClose() {
    if (!isChanged() || warned) return true;
    opened.say("Your changes have not been applied. Cancel once more to discard them.");
    warned = true;
    return false;
  }
  /** More work has been done, so what was said of the earlier work no longer holds. */
  function goOn() {
    opened.say();
    warned = false;
  }
  addEventListener("beforeunload", (event) => isChanged() && event.preventDefault(), { signal });
  for (const type of ["input", "paste"]) addEventListener(type, goOn, { signal, capture: true });
  const opened = dialog({ ...options, mayClose, onclose: () => (listening.abort(), onclose?.()) });
  return opened;
}
