// Sections of the side panel that ask the server. They ask one after another, once the bars have been painted.

import { call, mayPass, messageOf } from "../base/api.js";
import { h, refill } from "../base/dom.js";
import { modelPath, state } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { asCase, withTitles } from "../findings/case.js";

export const PAUSE = 120; // milliseconds, so that quick clicks ask only once
const PATIENCE = 800; // and after these, a question can be cancelled

/**
 * A view with a section for each [title, answer]. `answer` gives the content, or null to hide the section. It gets what
 * `about()` gives, and:
 * - `ask(path, more)`, which posts the findings with `about().body` and `more`;
 * - `signal`, which is aborted once the answer is no longer wanted, and so cancels the server's work;
 * - `options`, which last as long as the view, and `again(changes)`, which changes them and asks anew.
 */
export function questionsView(questions, about = () => ({})) {
  const sections = questions.map(([title, answer]) => ({
    title,
    answer,
    element: h("section", { "aria-label": title, hidden: true }),
  }));
  const options = {};
  let [timer, asking] = [0, null];

  function stop() {
    clearTimeout(timer);
    asking?.abort();
  }

  function again(changes) {
    Object.assign(options, changes);
    stop();
    for (const { element } of sections) element.classList.add("waiting");
    if (state.beliefs) timer = setTimeout(run, PAUSE);
  }

  async function run() {
    if (!state.beliefs) return;
    const { signal } = (asking = new AbortController());
    const subject = about();
    for (const section of sections) {
      const content = await answered(section, subject, signal);
      if (signal.aborted) return;
      show(section, content);
    }
  }

  /** The content of a section. If it is slow to come, the section says so, and the user can cancel this one alone. */
  async function answered(section, subject, wanted) {
    const own = new AbortController();
    const signal = AbortSignal.any([wanted, own.signal]);
    const ask = (path, more) =>
      call("POST", modelPath(path), { body: { ...asCase(), ...subject.body, ...more }, signal });
    const line = (text, action, onclick) =>
      h(".row", {}, h("span.hint.grow", {}, text), h("button", { onclick }, action));
    const working = () =>
      !wanted.aborted &&
      show(
        section,
        line("Working…", "Cancel", () => own.abort()),
        true,
      );
    const slow = setTimeout(working, PATIENCE);
    try {
      return await section.answer({ ...subject, ask, signal, options, again });
    } catch (error) {
      const text = own.signal.aborted ? "Cancelled" : withTitles(messageOf(error));
      return own.signal.aborted || mayPass(error) ? line(text, "Ask again", () => again()) : hint(text);
    } finally {
      clearTimeout(slow);
    }
  }

  return { element: sections.map((section) => section.element), paint: again, stop };
}

function show({ title, element }, content, working = false) {
  refill(element, h("h3", {}, title), content);
  element.hidden = content === null;
  element.classList.remove("waiting");
  element.ariaBusy = working ? "true" : null;
}
