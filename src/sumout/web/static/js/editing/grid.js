// The grid in which a node's CPT or other parameters are edited. A cell that is not touched keeps every digit.

import { call } from "../base/api.js";
import { dialog } from "../base/dialogs.js";
import { fill, h } from "../base/dom.js";
import { counted, figure, parseNumber } from "../base/format.js";
import { modelPath } from "../base/store.js";
import { edit, inTurn } from "../files/models.js";

const CELLS_IN_PAGE = 600;
const TOLERANCE = 0.005; // the library's, within which a row is rescaled
const HINTS = {
  discrete: "Each row is a distribution, and must sum to 1.",
  noisy_max: "Each row is the effect of one cause alone, and must sum to 1.",
  continuous: "Each row is a normal distribution, whose mean is the intercept plus each parent times its weight.",
};

const sum = (row) => row.reduce((a, b) => a + b, 0);
const shown = (value) => (Number.isNaN(value) ? "" : String(+value.toPrecision(10)));
const parseCell = (text) =>
  text.trim().endsWith("%") ? parseNumber(text.trim().slice(0, -1)) / 100 : parseNumber(text);

class Sheet {
  constructor(grid, { editable, discrete }) {
    const probabilities = editable && discrete;
    Object.assign(this, grid, { editable, probabilities, first: 0, changed: false, lines: [] });
    this.pageRows = Math.max(10, Math.floor(CELLS_IN_PAGE / grid.columns.length));
    this.body = h("tbody");
    this.pager = h(".row");
    const heads = [
      grid.given.map((text) => h("th.given", {}, text)),
      grid.columns.map((text) => h("th", {}, text)),
      h("th", {}, probabilities && "Sum"),
    ];
    this.element = h(".sheet", {}, h("table", {}, h("thead", {}, h("tr", {}, heads)), this.body));
    this.turnTo(0);
  }

  isWrong(value, column) {
    return this.editable && (Number.isNaN(value) || (value < 0 && (this.probabilities || column === 1)));
  }

  /** What is wrong with a row, if anything is. */
  fault(r) {
    const row = this.values[r];
    if (row.some(Number.isNaN)) return "Not a number";
    if (row.some((value, column) => this.isWrong(value, column))) return "Negative";
    return this.probabilities && Math.abs(sum(row) - 1) > TOLERANCE ? `${figure(sum(row), 5)} ≠ 1` : null;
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
      h("button", { disabled: to < 0 || to >= length, onclick: () => this.focus(to, 0) }, text);
    const place = h("span.muted", {}, `Rows ${this.first + 1} to ${last} of ${length.toLocaleString("en")}`);
    fill(
      this.pager,
      length > this.pageRows && [turn("Previous", this.first - this.pageRows), turn("Next", last), place],
    );
  }

  focus(r, column) {
    if (r < 0 || r >= this.values.length) return;
    if (!this.lines[r - this.first]) this.turnTo(r);
    const input = this.lines[r - this.first].inputs[column];
    input.focus();
    input.select();
  }

  line(r) {
    const total = h("td.sum");
    const check = () => {
      const fault = this.fault(r);
      element.classList.toggle("wrong", fault !== null);
      inputs.forEach((input, c) => (input.ariaInvalid = String(this.isWrong(this.values[r][c], c))));
      fill(total, fault ?? (this.probabilities && figure(sum(this.values[r]), 5)));
    };
    const inputs = this.values[r].map((value, c) =>
      h("input", {
        value: shown(value),
        size: 8,
        readOnly: !this.editable,
        "aria-label": [this.columns[c], ...this.rows[r]].join(", "),
        oninput: () => {
          this.values[r][c] = parseCell(inputs[c].value);
          this.changed = true;
          check();
        },
        onkeydown: (event) => {
          const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
          if (!step) return;
          event.preventDefault();
          this.focus(r + step, c);
        },
        onpaste: (event) => this.editable && this.paste(event, r, c),
      }),
    );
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

  /** A block of cells from a spreadsheet. */
  paste(event, r, c) {
    const block = event.clipboardData
      .getData("text")
      .trim()
      .split(/\r?\n/)
      .map((line) => line.split("\t"));
    if (block.length === 1 && block[0].length === 1) return;
    event.preventDefault();
    if (r + block.length > this.values.length || block.some((cells) => c + cells.length > this.columns.length)) {
      return this.say(
        `A block of ${counted(block.length, "row")} by ${counted(block[0].length, "column")} does not fit from this cell on`,
      );
    }
    block.forEach((cells, i) => cells.forEach((text, j) => (this.values[r + i][c + j] = parseCell(text))));
    this.changed = true;
    this.turnTo(r);
    this.focus(r, c);
  }

  rescale() {
    const mendable = (row) => sum(row) > 0 && Math.abs(sum(row) - 1) > 1e-12 && row.every((value) => value >= 0);
    this.changed ||= this.values.some(mendable);
    this.values = this.values.map((row) => (mendable(row) ? row.map((value) => value / sum(row)) : row));
    this.turnTo(this.first);
  }
}

export async function editTable(node) {
  const fetchGrid = () => inTurn(() => call("GET", modelPath("grid"), { query: { node: node.name } }));
  const grid = await fetchGrid();
  const opened = JSON.stringify(grid);
  const sheet = new Sheet(grid, node);
  const guard = (event) => sheet.changed && event.preventDefault();
  let warned = false;

  async function submit() {
    const wrong = [...sheet.values.keys()].filter((r) => sheet.fault(r));
    if (wrong.length) {
      sheet.focus(wrong[0], 0);
      throw new Error(`Mend ${counted(wrong.length, "marked row")} first`);
    }
    if (!sheet.changed) return;
    if (JSON.stringify(await fetchGrid()) !== opened)
      throw new Error("This table was changed in another window. Cancel, and open it again");
    await edit({ op: "set_table", node: node.name, values: sheet.values });
  }

  function mayClose() {
    if (!sheet.changed || warned) return true;
    sheet.say("Your changes have not been applied. Cancel once more to discard them.");
    warned = true;
    return false;
  }

  const tools = h(
    ".row",
    {},
    sheet.pager,
    h(".grow"),
    sheet.probabilities && h("button", { onclick: () => sheet.rescale() }, "Rescale rows to 1"),
  );
  const hint = node.editable
    ? `${HINTS[node.kind]} You can paste from a spreadsheet.`
    : `The page shows a ${node.kind} node, but cannot edit it.`;
  const body = [h("p.muted", {}, hint), sheet.element, tools];
  const title = `${node.name}${node.parents.length ? ", given its parents" : ""}`;
  addEventListener("beforeunload", guard);
  sheet.say = dialog({
    title,
    body,
    action: node.editable && "Apply",
    dismiss: node.editable ? "Cancel" : "Close",
    submit,
    broad: true,
    mayClose,
    onclose: () => removeEventListener("beforeunload", guard),
  }).say;
  sheet.focus(0, 0);
}
