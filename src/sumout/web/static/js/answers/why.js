// Why the target stands where it does: the Shapley share of each finding, from the prior to the present belief.

import { h } from "../base/dom.js";
import { counted, figure, figureAt, percent, signed } from "../base/format.js";
import { state, titleOf } from "../base/store.js";
import { hint, ranked } from "../base/widgets.js";
import { findingOn, largest, nodeLink } from "./parts.js";

const TOP = 12;

/** How to write a belief, and a change in it. Where all changes are slight, as for a rare event, with more digits. */
function notation(isProbability, scale) {
  if (!isProbability)
    return { belief: (x) => figureAt(x, scale), change: (x) => figure(x, 3), error: (x) => figure(x, 2) };
  const isSlight = scale > 0 && scale < 0.005;
  const points = (p) => (isSlight ? figureAt(100 * p, 100 * scale, 2) : percent(p));
  return { belief: (p) => `${points(p)}%`, change: (p) => `${points(p)} pts`, error: (p) => figure(100 * p, 2) };
}

function line({ findings: [name, ...more], amount, stderr, without }, posterior, scale, { belief, change, error }) {
  const isIdle = Math.abs(amount) <= 1e-9 * scale;
  const matters = without !== null && Math.abs(without - posterior) > 1e-9 * (scale || Math.abs(posterior));
  const notes = [
    stderr > 0 && `give or take ${error(stderr)}`,
    matters && `${belief(without)} without ${more.length ? "them" : "it"}`,
    !matters && !isIdle && without !== null && "the other findings tell the same",
  ];
  const finding = more.length ? `The ${more.length + 1} interventions` : nodeLink(name, findingOn(name));
  const text = !isIdle ? signed(amount, change(Math.abs(amount))) : matters || stderr ? change(0) : "no effect";
  return [[finding, h("small", {}, notes.filter(Boolean).join(" · "))], amount / scale, text];
}

export async function answer({ node, label, settled, ask }) {
  if (settled) return hint(`${findingOn(node.name)} is itself a finding. Clear it to see what moves it.`);
  if (!state.findings.size) return hint("Enter a finding to see what it does here.");
  const { prior, rows, rest, posterior, total } = await ask("shares", {
    state: label,
    top: TOP,
    samples: state.samples,
  });
  const isShared = rows.every((row) => row.share !== null);
  for (const row of rows) row.amount = isShared ? row.share : posterior - (row.without ?? posterior);
  const scale = Math.max(largest(rows, "amount"), Math.abs(rest));
  const words = notation(node.discrete, scale);
  const lines = rows.map((row) => line(row, posterior, scale, words));
  const subject = node.discrete ? `${titleOf(node)} = ${label}` : `the mean of ${titleOf(node)}`;
  const weaker = total > rows.length && counted(total - rows.length, "weaker finding");
  if (!isShared) {
    const why = "Shapley shares would take too long here.";
    return [
      hint(`What each finding adds to ${subject}, given the others. ${why}`),
      ranked(lines, true),
      weaker && hint(`and ${weaker}`),
    ];
  }
  if (weaker) lines.push([h("span.muted", {}, weaker), rest / scale, signed(rest, words.change(Math.abs(rest)))]);
  const end = (text, value) => h("p.sum", {}, h("span", {}, text), h("span.number", {}, words.belief(value)));
  const kinds = new Set([...state.findings.values()].map((finding) => finding.set));
  return [
    hint(`Each finding's Shapley share of the change in ${subject}`),
    // With no share at all, an estimated prior could still differ from the belief by its noise.
    end("Before any finding", scale ? prior : posterior),
    ranked(lines, true),
    end("Now", posterior),
    kinds.size > 1 && hint("Interventions count first, since the observations are made after them."),
    rows.some((row) => row.stderr) && hint("The shares are estimates, each with its standard error."),
  ];
}
