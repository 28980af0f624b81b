// Sections of the side panel that ask the server. They ask one after another, once the bars have been painted.

import { call } from "../base/api.js";
import { h, refill } from "../base/dom.js";
import { modelPath, state } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { asCase } from "../findings/case.js";

const PAUSE = 120; // milliseconds, so that quick clicks ask only once

/**
 * A view with a section for each [title, answer]. `answer` gives the content, or null to hide the section. It gets what
 * `about()` gives, and:
 * - `ask(path, more)`, which posts the findings with `about().body` and `more`;
 * - `signal`, which is aborted once the answer is no longer wanted;
 * - `options`, which last as long as the view, and `again(changes)`, which changes them and asks anew.
 */
export function questionsView(questions, about = () => ({})) {
  const sections = questions.map(([title, answer]) => ({
    title,
    answer,
    element: h("section", { "aria-label": title }, h("h3", {}, title)),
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
    const ask = (path, more) =>
      call("POST", modelPath(path), { body: { ...asCase(), ...subject.body, ...more }, signal });
    for (const { title, answer, element } of sections) {
      const content = await answer({ ...subject, ask, signal, options, again }).catch((error) => hint(error.message));
      if (signal.aborted) return;
      refill(element, h("h3", {}, title), content);
      element.hidden = content === null;
      element.classList.remove("waiting");
    }
  }

  return { element: sections.map((section) => section.element), paint: again, stop };
}
