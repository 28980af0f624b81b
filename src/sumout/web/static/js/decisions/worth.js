// The value of information: the most that it is worth paying to see something before a decision.

import { field, h, select } from "../base/dom.js";
import { figure, parseNumber } from "../base/format.js";
import { choose, nameShown, state } from "../base/store.js";
import { hint, ranked } from "../base/widgets.js";
import { amount, withDescendants } from "./diagram.js";

const TOP = 6;

const gainText = ({ value, stderr }) => amount(value, stderr) + (stderr ? ` ± ${figure(stderr, 2)}` : "");

/** For a decision: what perfect knowledge of each variable would add. */
export async function ranking({ node, ask }) {
  if (state.findings.has(node.name)) return null;
  const gains = await ask("worth", { before: node.name }).catch((error) => {
    if (error.kind !== "TooLarge") throw error;
  });
  if (!gains)
    return hint("Ranking them all would take too long. Choose a chance node to see what knowing it is worth.");
  const worthwhile = gains.filter((gain) => gain.value > 0).slice(0, TOP);
  if (!worthwhile.length) return gains.length ? hint("Nothing more that could be seen by then would change it.") : null;
  const line = (gain) => [
    h("button.link", { onclick: () => choose(gain.variable) }, nameShown(gain.variable)),
    gain.value / worthwhile[0].value,
    gainText(gain),
  ];
  return [
    hint("What it is worth to know each for sure. Choose one to price a test of it."),
    ranked(worthwhile.map(line)),
  ];
}

/** For a chance node: what knowing it would add, and what a test that is sometimes wrong would. */
export async function test({ node, ask, options, again }) {
  const decisions = state.beliefs.open.filter((name) => !withDescendants([name]).has(node.name));
  const certain = typeof state.findings.get(node.name)?.value === "string";
  if (!decisions.length || certain || node.states.length < 2) return null;
  const before = decisions.includes(options.before) ? options.before : decisions[0];
  const priced = async (accuracy) => (await ask("worth", { before, variable: node.name, accuracy }))[0];
  const [perfect, imperfect] = [await priced(), options.accuracy && (await priced(options.accuracy))];
  const timing = select(
    decisions.map((name) => [name, nameShown(name)]),
    { value: before, onchange: () => again({ before: timing.value }) },
  );
  return [
    decisions.length > 1 && field("Seen before", timing),
    h(
      "p.verdict",
      {},
      `Knowing ${nameShown(node.name)} for sure before ${nameShown(before)} is worth `,
      h("strong", {}, gainText(perfect)),
      ". ",
      imperfect ? ["This test is worth ", h("strong", {}, gainText(imperfect)), "."] : "No test is worth more.",
    ),
    perfect.value > 0 && accuracyForm(node, options.accuracy, (accuracy) => again({ accuracy })),
  ];
}

function accuracyForm(node, accuracy, onprice) {
  const boxes = node.states.map((label) =>
    h("input", { value: figure(100 * (accuracy?.[label] ?? 0.9), 10), size: 5 }),
  );
  function onsubmit(event) {
    event.preventDefault();
    const shares = boxes.map((box) => parseNumber(box.value.replace("%", "")) / 100);
    boxes.forEach((box, i) => (box.ariaInvalid = String(!(shares[i] >= 0 && shares[i] <= 1))));
    if (boxes.some((box) => box.ariaInvalid === "true")) throw new Error("Type a percentage from 0 to 100");
    onprice(Object.fromEntries(node.states.map((label, i) => [label, shares[i]])));
  }
  return h(
    "details",
    { open: Boolean(accuracy) },
    h("summary.hint", {}, "A test that is sometimes wrong"),
    h(
      "form.stack",
      { onsubmit },
      hint("How often it is right in each state, in %. Its mistakes fall evenly on the other states."),
      h(
        ".accuracies",
        {},
        node.states.map((label, i) => field(`Right if ${label}`, boxes[i])),
      ),
      h("button", { type: "submit" }, "Price this test"),
    ),
  );
}
