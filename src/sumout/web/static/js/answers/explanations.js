// The most probable explanations: marginal MAP over the target and its causes, or over variables that the user chooses.

import { h } from "../base/dom.js";
import { percent } from "../base/format.js";
import { nodePicker } from "../base/picker.js";
import { nameShown } from "../base/store.js";
import { chip, hint, ranked } from "../base/widgets.js";
import { reveal } from "../stage/camera.js";

function line({ states, probability }, i, [first]) {
  const differing = Object.keys(states).filter((name) => !i || states[name] !== first.states[name]);
  const words = differing.map((name, j) => [j > 0 && ", ", h("span.muted", {}, `${nameShown(name)} `), states[name]]);
  return [h("p", {}, i > 0 && h("span.muted", {}, "The same, but "), words), probability, `${percent(probability)}%`];
}

function chooser(names, open, over) {
  const leaving = (name) =>
    chip(
      ".plain",
      h("span.clip", {}, nameShown(name)),
      () => reveal(name),
      `Leave out ${nameShown(name)}`,
      () => over(names.filter((other) => other !== name)),
    );
  const adding = nodePicker(
    "Add a variable",
    (name) => over([...names, name]),
    (node) => node.states.length && !names.includes(node.name),
  );
  const controls = h(".stack", {}, h(".row.wrap", {}, names.map(leaving)), adding);
  return h("details", { open }, h("summary.hint", {}, "Choose the variables"), controls);
}

export async function answer({ ask, options, again }) {
  const { rows } = await ask("best", { over: options.over, top: 3 }).catch((error) => {
    options.over = undefined;
    throw error;
  });
  if (!rows.length) return null;
  return [
    hint("Marginal MAP: the likeliest combinations of states"),
    ranked(rows.map(line)),
    chooser(Object.keys(rows[0].states), Boolean(options.over), (names) =>
      again({ over: names.length ? names : undefined }),
    ),
  ];
}
