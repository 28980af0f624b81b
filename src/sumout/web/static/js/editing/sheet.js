// A grid of numbers to type or paste into. A cell that is not touched keeps every digit.

import { fill, h, repeating } from "../base/dom.js";
import { counted, figure, figureAt, parseNumber } from "../base/format.js";

const CELLS_IN_PAGE = 600;
const TOLERANCE = 1e-8; // of a row's sum: only what showing ten digits explains, so that no rescaling goes unseen

const sum = (row) => row.reduce((a, b) => a + b, 0);
const shown = (value) => (Number.isNaN(value) ? "" : String(+value.toPrecision(10)));
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** A number, a percentage or a fraction. */
function parseCell(text) {
  const [above, below = 1, ...more] = text.trim().replace(/%$/, "/100").split("/").map(parseNumber);
  return Number.isFinite(above / below) && !more.length ? above / below : NaN;
}

/** The rows and columns by which a key moves on. Sideways, it does so once the caret has nowhere to go. */
function stepOf({ key, shiftKey, target: { selectionStart, selectionEnd, value } }) {
  const isInside = { ArrowLeft: selectionStart > 0, ArrowRight: selectionEnd < value.length }[key];
  return !shiftKey && !isInside && STEPS[key];
}

export class Sheet {
  /** With `probabilities`, each row must sum to 1. `say` shows a message. */
  constructor(grid, { editable, probabilities, sdColumn, say }) {
    Object.assign(this, grid, { editable, probabilities, sdColumn, say, first: 0, lines: [] });
    this.original = JSON.stringify(grid.values);
    this.typed = grid.values.map(() => new Set()); // for each row, the columns that were typed or pasted into
    this.pageRows = Math.max(10, Math.floor(CELLS_IN_PAGE / grid.columns.length));
    this.body = h("tbody");
    this.pager = h(".row.grow");
    const heads = [
      grid.given.map((text) => h("th.given", {}, text)),
      grid.columns.map((text) => h("th", {}, text)),
      h("th", {}, probabilities && "Sum"),
    ];
    this.element = h(".sheet", {}, h("table", {}, h("thead", {}, h("tr", {}, heads)), this.body));
    this.turnTo(0);
  }

  get changed() {
    return JSON.stringify(this.values) !== this.original;
  }

  isWrong(value, column) {
    return this.editable && (Number.isNaN(value) || (value < 0 && (this.probabilities || column === this.sdColumn)));
  }

  /** What is wrong with a row, if anything is. */
  fault(r) {
    const row = this.values[r];
    if (row.some(Number.isNaN)) return "Not a number";
    if (row.some((value, column) => this.isWrong(value, column))) return "Negative";
    const excess = Math.abs(sum(row) - 1);
    return this.probabilities && excess > TOLERANCE ? `${figureAt(sum(row), Math.min(excess, 0.01))} ≠ 1` : null;
  }

  turnTo(row) {
    const { length } = this.values;
    this.first = row - (row % this.pageRows);
    const last = Math.min(length, this.first + this.pageRows);
    this.lines = Array.from({ length: last - this.first }, (_, i) => this.line(this.first + i));
    fill(
      this.body,
      this.lines.map((line) => line.element),
    );
    const turn = (text, to) =>
      repeating(h("button", { disabled: to < 0 || to >= length, onclick: () => this.focus(to, 0) }, text));
    const place = h("span.muted", {}, `Rows ${this.first + 1} to ${last} of ${length.toLocaleString("en")}`);
    fill(
      this.pager,
      length > this.pageRows && [turn("Previous", this.first - this.pageRows), turn("Next", last), place],
    );
  }

  focus(r, column) {
    if (this.values[r]?.[column] === undefined) return;
    if (!this.lines[r - this.first]) this.turnTo(r);
    const input = this.lines[r - this.first].inputs[column];
    input.focus();
    input.select();
  }

  line(r) {
    const total = h("td.row-sum");
    const check = () => {
      const fault = this.fault(r);
      element.classList.toggle("wrong", fault !== null);
      inputs.forEach((input, c) => {
        input.ariaInvalid = String(this.isWrong(this.values[r][c], c));
        input.style.setProperty("--letters", input.value.length);
      });
      fill(total, fault ?? (this.probabilities && figure(sum(this.values[r]), 5)));
    };
    const inputs = this.values[r].map((_, c) => this.cell(r, c, check));
    const element = h(
      "tr",
      {},
      this.rows[r].map((label) => h("th.given", { scope: "row" }, label)),
      inputs.map((input) => h("td", {}, input)),
      total,
    );
    check();
    return { element, inputs };
  }

  /** Esc takes back what was typed since the cell got the focus, and only then goes on to close the dialog. */
  cell(r, c, check) {
    let before = null;
    const take = (text, value, isTyped) => {
      if (input.value !== text) input.value = text;
      this.put(r, c, value, isTyped);
      check();
    };
    const input = h("input", {
      value: shown(this.values[r][c]),
      size: 8,
      readOnly: !this.editable,
      "aria-label": [this.columns[c], ...this.rows[r]].filter(Boolean).join(", "),
      onfocus: () => (before = [input.value, this.values[r][c], this.typed[r].has(c)]),
      oninput: () => take(input.value, parseCell(input.value), input.value.trim() !== ""),
      onkeydown: (event) => {
        const step = stepOf(event);
        if (step) this.focus(r + step[0], c + step[1]);
        else if (event.key === "Escape" && input.value !== before[0]) take(...before);
        else return;
        event.preventDefault();
        event.stopPropagation();
      },
      onpaste: (event) => this.editable && this.paste(event, r, c),
    });
    return input;
  }

  put(r, c, value, isTyped) {
    this.values[r][c] = value;
    this.typed[r][isTyped ? "add" : "delete"](c);
  }

  /** A block of cells from a spreadsheet. An empty one lands as empty, and is marked. */
  paste(event, r, c) {
    const block = event.clipboardData
      .getData("text")
      .replace(/[\r\n]+$/, "")
      .split(/\r\n?|\n/)
      .map((line) => line.split("\t"));
    if (block.length === 1 && block[0].length === 1) return;
    event.preventDefault();
    if (r + block.length > this.values.length || block.some((cells) => c + cells.length > this.columns.length)) {
      return this.say(
        `A block of ${counted(block.length, "row")} by ${counted(block[0].length, "column")} does not fit from this cell on`,
      );
    }
    block.forEach((cells, i) =>
      cells.forEach((text, j) => this.put(r + i, c + j, parseCell(text), text.trim() !== "")),
    );
    this.turnTo(r);
    this.focus(r, c);
  }

  /** Put what `revised` makes of each row in its place. */
  revise(revised) {
    this.values = this.values.map(revised);
    this.turnTo(this.first);
  }

  /** What a marked row lacks of 1 goes to its empty cells, or else in proportion to those that were not typed in. */
  complete() {
    this.revise((row, r) => {
      const untyped = [...row.keys()].filter((c) => !this.typed[r].has(c));
      const empty = untyped.filter((c) => Number.isNaN(row[c]));
      const free = empty.length ? empty : untyped;
      const rest = +(1 - sum(row.filter((_, c) => !free.includes(c)))).toFixed(15);
      if (!this.fault(r) || !free.length || !(rest >= 0)) return row;
      this.typed[r].clear();
      const held = sum(free.map((c) => row[c]));
      const share = (value) => (held > 0 ? value / held : 1 / free.length);
      return row.map((value, c) => (free.includes(c) ? rest * share(value) : value));
    });
  }

  rescale() {
    const mendable = (row) => sum(row) > 0 && Math.abs(sum(row) - 1) > 1e-12 && row.every((value) => value >= 0);
    this.revise((row) => (mendable(row) ? row.map((value) => value / sum(row)) : row));
  }
}
