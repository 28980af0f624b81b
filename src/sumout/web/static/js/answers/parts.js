// Phrases and controls that several answers share.

import { h } from "../base/dom.js";
import { choose, nameShown, state, update } from "../base/store.js";
import { findingText } from "../findings/case.js";
import { fit, reveal } from "../stage/camera.js";

export const listed = (texts, type = "conjunction") => new Intl.ListFormat("en", { type }).format(texts);

/** The finding on a node, in words. */
export const findingOn = (name) => findingText(name, state.findings.get(name));

/** A node's name, which brings its card into view. */
export const nodeLink = (name, text = nameShown(name)) => h("button.link", { onclick: () => reveal(name) }, text);

/** A node's name, which makes it the target. */
export function targetLink(name) {
  function onclick() {
    choose(name);
    reveal(name);
  }
  return h("button.link", { onclick }, nameShown(name));
}

/** Links to the nodes of a path, with `arrow(i)` between the one at i and the next. */
export const pathLinks = (names, arrow) => names.map((name, i) => [i > 0 && ` ${arrow(i - 1)} `, nodeLink(name)]);

/** The largest size of a field among some rows, against which their bars are drawn. */
export const largest = (rows, key) => Math.max(...rows.map((row) => Math.abs(row[key])));

/** Whether a node has a finding of one state or number, which leaves nothing to ask about it. */
export const isSettled = ({ name }) => state.findings.has(name) && typeof state.findings.get(name).value !== "object";

/** Mark a path on the stage and bring it into view, with its `ends` if there is no path. */
export function showButton(path, ends = []) {
  function onclick() {
    update("marks", { path });
    fit([...path, ...ends].map((name) => state.nodes.get(name)));
  }
  return h("button", { onclick }, "Show in the network");
}
