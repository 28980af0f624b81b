// Whether the two chosen nodes are independent, and the open path if not.

import { call } from "../base/api.js";
import { h } from "../base/dom.js";
import { choose, modelPath, nameShown, state, update } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { asCase } from "../findings/case.js";
import { findingOn, listed, pathLinks, showButton } from "./parts.js";

const MOST_NAMED = 3; // interventions

/** What the verdict rests on, as the end of its sentence. */
function conditions(ends) {
  const those = (set) => [...state.findings.keys()].filter((name) => state.findings.get(name).set === set);
  const [done, seen] = [those(true), those(false)];
  const own = seen.filter((name) => ends.includes(name)).length;
  const after = done.length > MOST_NAMED ? `the ${done.length} interventions` : listed(done.map(findingOn));
  const given =
    seen.length > own ? `, given the ${own ? "other " : ""}findings` : own ? ", leaving their own findings aside" : "";
  return `${after && ` after ${after}`}${given}`;
}

function blocked(cut) {
  if (!cut.length) return hint("Every path between them is blocked.");
  // Unless it is isolated, a right-to-left name would change places with the other, and the arrow would not turn.
  const name = (each) => h("bdi", {}, nameShown(each));
  const arcs = cut.map(([parent, child], i) => [i > 0 && ", ", name(parent), " → ", name(child)]);
  const setting = listed(new Set(cut.map(([, child]) => nameShown(child))));
  const words = `Setting ${setting} from outside cuts the arc${cut.length > 1 ? "s" : ""} `;
  return h("p", {}, words, arcs, ", which would link them.");
}

const opened = ({ path, arrows, colliders }) => [
  h(
    "p",
    {},
    h("span.muted", {}, "Open path: "),
    pathLinks(path, (i) => (arrows[i] === "->" ? "→" : "←")),
  ),
  colliders.map((name) =>
    hint(`The arrows meet at ${nameShown(name)}, which is open because it or a descendant is known.`),
  ),
];

export async function answer({ node, signal }) {
  const ends = [node.name, state.other];
  const found = await call("POST", modelPath("independence"), {
    body: { ...asCase(), a: ends[0], b: ends[1] },
    signal,
  });
  update("marks", { path: found.path });
  const verdict = h("strong", {}, found.independent ? "independent" : "not independent");
  return [
    h("p.verdict", {}, `${listed(ends.map(nameShown))} are `, verdict, `${conditions(ends)}.`),
    found.independent ? blocked(found.cut) : opened(found),
    h(
      ".row",
      {},
      showButton(found.path, ends),
      h("button.quiet", { onclick: () => choose(node.name) }, "Stop comparing"),
    ),
  ];
}
