// Boxes whose text is sent as an edit. What was typed is held here until the server has it, so that it outlives both a
// request that fails and the box, which every edit draws anew.

import { toast } from "../base/dialogs.js";
import { fill, h } from "../base/dom.js";
import { state } from "../base/store.js";
import { edit } from "../files/models.js";

const MISTAKES = ["BadRequest", "ModelError", "EvidenceError", "TooLarge"]; // sending the same again cannot help
const unsent = new Set(); // of {model, node, label, body, box, note, text, request, error}

const isMistake = (typed) => MISTAKES.includes(typed.error?.kind);

/** The model has the text after all, or has moved on from what the text was a wrong answer to. */
const isMoot = (typed, saved) =>
  isMistake(typed) ? typed.box.defaultValue !== saved : typed.text === saved && !typed.request;

/** A mistake counts only as long as its box shows it. */
function outstanding() {
  for (const typed of unsent) if (isMistake(typed) && !typed.box.isConnected) unsent.delete(typed);
  return [...unsent].filter((typed) => typed.model === state.model?.id);
}

addEventListener("beforeunload", (event) => outstanding().length && event.preventDefault());

function showError({ box, note, error }) {
  box.ariaInvalid = error ? "true" : null;
  fill(note, error?.message);
}

function send(typed) {
  const { text } = typed;
  if (typed.request?.text === text) return typed.request.done;
  async function attempt() {
    try {
      await edit(() => ({ node: typed.node.name, ...typed.body(text) }));
      typed.error = null;
      if (typed.text !== text) return;
      unsent.delete(typed);
      if (typed.box.defaultValue === text.trim()) typed.box.value = typed.box.defaultValue;
    } catch (error) {
      typed.error = error;
      throw new Error(`${typed.label} was not changed. ${error.message}`);
    } finally {
      if (typed.request?.text === text) typed.request = null;
      showError(typed);
    }
  }
  typed.request = { text, done: attempt() };
  return typed.request.done;
}

/** Send all that has been typed. It fails if any of it cannot be sent. */
export const flushTyping = () => Promise.all(outstanding().map(send));

/**
 * A box, and a place for its error. Its text is sent, as the edit that `body` makes of it, on Enter or on leaving it.
 * Esc puts back what the model has.
 */
export function textBox(spec, node, label, saved, body) {
  const box = h(spec, { defaultValue: saved, "aria-label": label, oninput, onblur: commit, onkeydown });
  const own = { model: state.model.id, node, label, body, box, note: h("p.fault", { role: "alert" }) };
  const held = () => [...unsent].find((typed) => typed.box === box);
  const earlier = outstanding().find((typed) => typed.node.name === node.name && typed.label === label);
  if (earlier && isMoot(earlier, saved)) unsent.delete(earlier);
  else if (earlier) {
    box.value = Object.assign(earlier, own).text;
    showError(earlier);
  }

  function oninput() {
    const typed = Object.assign(held() ?? { ...own }, { text: box.value, error: null });
    showError(typed);
    if (typed.text === saved && !typed.request) unsent.delete(typed);
    else unsent.add(typed);
  }

  function commit() {
    const typed = held();
    if (typed) send(typed).catch((error) => typed.box.isConnected || toast(error.message, true));
  }

  function onkeydown({ key, isComposing }) {
    if (isComposing) return;
    if (key === "Enter" && spec !== "textarea") commit();
    if (key !== "Escape" || !held() || held().request?.text === box.value) return;
    unsent.delete(held());
    box.value = saved;
    showError(own);
  }

  return [box, own.note];
}
