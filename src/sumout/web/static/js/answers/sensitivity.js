// The entries of the CPTs that move the target most.

import { h } from "../base/dom.js";
import { figure, signed } from "../base/format.js";
import { nameShown, state, titleOf } from "../base/store.js";
import { hint, ranked } from "../base/widgets.js";
import { editTable } from "../editing/grid.js";
import { largest } from "./parts.js";

const TOP = 5;

/** Such as P(Cancer=yes | Smoker=no), with the names as the cards show them. */
function entryText({ variable, state: label, given }) {
  const { parents } = state.nodes.get(variable);
  const titled = (part) => {
    const parent = parents.find((name) => part.startsWith(`${name}=`));
    return parent === undefined ? part : nameShown(parent) + part.slice(parent.length);
  };
  return `P(${nameShown(variable)}=${label}${given && ` | ${given.split(", ").map(titled).join(", ")}`})`;
}

function line(row, _, rows) {
  const onclick = () => editTable(state.nodes.get(row.variable));
  const flip =
    row.flip_change === null ? "" : `; at ${figure(row.value + row.flip_change, 2)}, “${row.flips_to}” draws level`;
  return [
    [
      h("button.link", { title: "Open this CPT", onclick }, entryText(row)),
      h("small", {}, `now ${figure(row.value, 3)}${flip}`),
    ],
    row.derivative / largest(rows, "derivative"),
    signed(row.derivative, figure(Math.abs(row.derivative), 2)),
  ];
}

export async function answer({ node, label, settled, ask }) {
  if (settled) return null;
  const { rows: found } = await ask("sensitivity", { state: label, top: 4 * TOP }).catch((error) => {
    if (error.kind !== "EvidenceError") throw error;
    return { rows: [] }; // the findings have been accepted, so it is a node without a CPT that is refused
  });
  const sameRow = (a, b) => a.variable === b.variable && a.given === b.given;
  const rows = found.filter((row, i) => found.findIndex((other) => sameRow(row, other)) === i).slice(0, TOP);
  if (!rows.length) return null;
  return [hint(`The derivative of P(${titleOf(node)} = ${label}) by each entry`), ranked(rows.map(line), true)];
}
