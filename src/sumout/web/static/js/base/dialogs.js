// Dialogs and passing messages.

import { messageOf } from "./api.js";
import { byId, fill, h, iconButton } from "./dom.js";

const fresh = new Set();

export function toast(text, failed = false) {
  const note = h(
    failed ? ".toast.failed" : ".toast",
    {},
    h("span", {}, text),
    iconButton("close", "Dismiss", () => note.remove()),
  );
  // It replaces the messages of earlier actions, but stands beside the others of this one.
  const others = [...byId("toasts").children].filter((other) => fresh.has(other) && other.textContent !== text);
  fill(byId("toasts"), others, note);
  fresh.add(note);
  setTimeout(() => fresh.delete(note), 300);
  setTimeout(() => note.remove(), 4000 + 60 * text.length);
}

/**
 * A modal form. `submit` may throw, and its message is then shown with all that was typed still there; or return
 * false, to stay open. `mayClose` can object to Escape and Cancel.
 */
export function dialog({ title, body, action, submit, dismiss = "Cancel", broad, mayClose = () => true, onclose }) {
  const opener = document.activeElement;
  const fault = h("p.fault", { role: "alert" });
  const button = action && h("button.primary", { type: "submit" }, action);
  const cancel = (event) => {
    event.preventDefault();
    if (mayClose()) element.close();
  };
  async function onsubmit(event) {
    event.preventDefault();
    if (!button || button.ariaBusy) return;
    button.ariaBusy = "true";
    fill(fault);
    try {
      if ((await submit()) !== false) element.close();
    } catch (error) {
      fill(fault, messageOf(error));
    }
    button.ariaBusy = null;
  }
  const footer = h("footer", {}, h("button", { onclick: cancel }, dismiss), button);
  const element = h(
    broad ? "dialog.broad" : "dialog",
    { "aria-label": title },
    h("form", { onsubmit }, h("h2", {}, title), body, fault, footer),
  );
  element.addEventListener("cancel", cancel);
  element.addEventListener("keydown", (event) => event.key === "Escape" && cancel(event));
  element.addEventListener("close", () => {
    element.remove();
    if (!opener.isConnected && !document.querySelector("dialog[open]"))
      successorOf(opener).focus({ preventScroll: true });
    onclose?.();
  });
  document.body.append(element);
  element.showModal();
  return { close: () => element.close(), say: (text) => fill(fault, text) };
}

/** What an edit has drawn in the place of a button of the side panel. */
const successorOf = (opener) =>
  [...byId("panel").querySelectorAll("button")].find((each) => each.isEqualNode(opener)) ?? byId("stage");

export const bullets = (texts) =>
  texts.length > 0 &&
  h(
    "ul",
    {},
    texts.map((text) => h("li", {}, text)),
  );
