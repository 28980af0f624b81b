// Small parts that many views share.

import { h, icon } from "./dom.js";

export const hint = (...text) => h("p.hint", {}, text);

/** A large figure, over what it is. */
export const fact = (value, what) => h("", {}, h("strong.number", {}, value), h("span.hint", {}, what));

/** What can be done, from rows of [icon, title, text]. */
export function firstSteps(rows) {
  const step = ([name, title, text]) => h("li", {}, icon(name), h("", {}, h("h3", {}, title), h("p.muted", {}, text)));
  return h("ul.steps", {}, rows.map(step));
}

/** Rows of [label, share of the bar from -1 to 1, figure]. */
export function ranked(rows, twoSided = false) {
  const bar = (share) => {
    const [width, left] = twoSided ? [50 * Math.abs(share), 50 + 50 * Math.min(share, 0)] : [100 * share, 0];
    const style = { width: `${width}%`, left: `${left}%` };
    return h(
      twoSided ? "span.track.signed" : "span.track",
      {},
      h(share < 0 ? "span.fill.down" : "span.fill", { style }),
    );
  };
  return h(
    ".ranked",
    {},
    rows.map(([label, share, text]) => [h("", {}, label), bar(share || 0), h("span.number", {}, text)]),
  );
}

export function chip(spec, content, onclick, removal, onremove) {
  const remove = h("button", { "aria-label": removal, title: removal, onclick: onremove }, icon("close"));
  return h(`span.chip${spec}`, {}, h("button", { onclick }, content), remove);
}
