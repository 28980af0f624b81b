// Writing a formula. The server reads it as it is typed, and says what it makes of it.

import { call } from "../base/api.js";
import { field, fill, h } from "../base/dom.js";
import { nodePicker } from "../base/picker.js";
import { modelPath, nameShown, titleOf } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { rangeField } from "./bins.js";
import { fetched } from "./fetched.js";
import { guardedDialog } from "./unapplied.js";

const PAUSE = 200; // milliseconds after a key
const AROUND = 36; // characters shown on either side of a fault
const MOST_LISTED = 12;
const SYNTAX = [
  ["Arithmetic", "+  -  *  /  **  //  %"],
  ["Comparisons", '<  <=  >  >=  ==  !=  Season in ("spring", "summer")'],
  ["Logic", 'and  or  not  5 if Season == "winter" else 1'],
  ["Names", "Load  `Blood pressure`"],
];

const listed = (texts) =>
  texts.slice(0, MOST_LISTED).join(", ") +
  (texts.length > MOST_LISTED ? ` and ${texts.length - MOST_LISTED} more` : "");

/** The text before a fault, the word at it, and the rest. The server counts characters, and not their halves. */
function splitAt(text, position) {
  const letters = [...text];
  const rest = letters.slice(position).join("");
  const [word] = rest.match(/^(`[^`]*`?|[\p{L}\p{N}_.]+|.|)/su);
  return [letters.slice(0, position).join(""), word, rest.slice(word.length)];
}

function excerpt(text, position) {
  const [before, word, after] = splitAt(text, position);
  return h(
    "code.excerpt",
    {},
    before.length > AROUND ? `…${before.slice(-AROUND)}` : before,
    h("mark", {}, word || " "),
    after.length > AROUND ? `${after.slice(0, AROUND)}…` : after,
  );
}

function help({ distributions, functions }, utility, insert) {
  const calls = (texts, ending) =>
    texts.map((text) => h("button.link", { onclick: () => insert(text + ending) }, text));
  const rows = [
    ...(utility ? [] : [["Random draws", calls(distributions, "")]]),
    ...SYNTAX.map(([topic, text]) => [topic, text.split("  ").map((each) => h("span", {}, each))]),
    ["Functions", calls(functions, "()")],
  ];
  const terms = rows.map(([topic, content]) => [h("dt", {}, topic), h("dd", {}, content)]);
  return h("details.language", {}, h("summary", {}, "What a formula may hold"), h("dl", {}, terms));
}

/** A box for the formula of a `node`, or of a new one. `adding` is a node to name at its end. */
export async function formulaField(text, { node, utility, adding }) {
  const language = await call("GET", modelPath("formula"));
  const start = adding ? [text !== "0" && text, language.names[adding]].filter(Boolean).join(" + ") : text;
  const box = h("textarea.formula", { value: start, rows: 3, spellcheck: false, autocapitalize: "off", onkeydown });
  const reading = h(".reading", { role: "status" });
  let timer = 0;

  async function check() {
    clearTimeout(timer);
    const formula = box.value;
    const found = await call("POST", modelPath("formula"), { body: { formula, node: node?.name, utility } });
    if (formula === box.value) show(found);
    return found;
  }

  function show({ fault, position, parents, states }) {
    box.ariaInvalid = fault ? "true" : null;
    if (fault) return fill(reading, position !== null && excerpt(box.value, position), h("p.fault", {}, fault));
    fill(
      reading,
      hint(parents.length ? `Its parents: ${listed(parents.map(nameShown))}.` : "It has no parents."),
      !utility && hint(states.length ? `Its states: ${listed(states)}.` : "It gives a number."),
    );
  }

  function checkSoon() {
    clearTimeout(timer);
    timer = setTimeout(() => box.isConnected && box.value.trim() && check().catch(() => fill(reading)), PAUSE);
  }

  /** What stands between the brackets of a call is selected, to be typed over. */
  function insert(piece) {
    const at = box.selectionStart;
    box.setRangeText(piece, at, box.selectionEnd, "end");
    if (piece.endsWith(")")) box.setSelectionRange(at + piece.indexOf("(") + 1, at + piece.length - 1);
    box.focus();
    checkSoon();
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form.requestSubmit();
  }

  /** Whether the formula is sound. If not, its fault is selected. */
  async function confirm() {
    const { fault, position } = await check();
    if (!fault) return true;
    const [before, word] = position === null ? [box.value, ""] : splitAt(box.value, position);
    box.focus();
    box.setSelectionRange(before.length, before.length + word.length);
    return false;
  }

  box.addEventListener("input", checkSoon);
  box.setSelectionRange(start.length, start.length);
  checkSoon();
  const picker = nodePicker(
    "Insert a node's name",
    (name) => insert(language.names[name]),
    (other) => other.name !== node?.name && (utility || other.role !== "utility"),
  );
  const element = h(".stack", {}, field("Formula", box), reading, picker, help(language, utility, insert));
  return { element, read: () => box.value, confirm, isChanged: () => box.value !== start };
}

/** A node of another kind becomes a formula, and starts from one that says the same. `why` says what led here. */
export async function editFormula(node, { why, adding } = {}) {
  const [{ form, formula, within }, apply] = await fetched("definition", node);
  const box = await formulaField(formula, { node, utility: node.role === "utility", adding });
  const range = within.some((end) => end !== null) && rangeField(within);
  async function submit() {
    if (!(await box.confirm())) return false;
    if (form === "formula" && box.read() === formula && !range) return;
    await apply({ op: "set_formula", formula: box.read(), within: range ? range.read() : null });
  }
  guardedDialog({
    title: `The formula of ${titleOf(node)}`,
    body: [
      why && h("p.muted", {}, `${why}.`),
      box.element,
      range && [hint("A case in which it falls outside this range is rejected."), range.element],
    ],
    action: "Apply",
    submit,
    isChanged: box.isChanged,
  });
}
