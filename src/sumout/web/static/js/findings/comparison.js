// Scenarios side by side: choosing the columns, and asking for the beliefs of each.

import { dialog } from "../base/dialogs.js";
import { fill, h, refill } from "../base/dom.js";
import { state } from "../base/store.js";
import { findingsOf, sameFindings } from "./case.js";
import { differencesTable } from "./differences.js";
import { currentFindings } from "./findings.js";
import { query } from "./sources.js";

const FIRST_COLUMNS = 6; // that are ticked at first
const PAGE = 30; // variables that are shown at a time

/** A column is {name, findings, chosen}, and gains `beliefs` or an `error` once it has been asked about. */
function allColumns() {
  const saved = state.model.scenarios.map((scenario) => ({ name: scenario.name, findings: findingsOf(scenario) }));
  const findings = currentFindings();
  const beliefs = findings === state.findings ? state.beliefs : null;
  const isNew = findings.size > 0 && !saved.some((scenario) => sameFindings(scenario.findings, findings));
  const present = isNew ? [{ name: "Present findings", findings, beliefs }] : [];
  const columns = [{ name: "Prior", findings: new Map(), beliefs: state.prior }, ...present, ...saved];
  return columns.map((column, at) => ({ ...column, chosen: at < FIRST_COLUMNS }));
}

export function showComparison() {
  const columns = allColumns();
  const result = h(".comparison", { tabIndex: 0, role: "region", "aria-label": "Beliefs by variable" });
  const search = h("input", { placeholder: "Find a variable", "aria-label": "Find a variable", oninput: paint });
  const unfolded = new Set();
  let [most, asking] = [PAGE, null];

  function paint() {
    const chosen = columns.filter((column) => column.chosen);
    const more = () => paint((most += PAGE));
    const unfold = (name) => paint(unfolded.add(name));
    if (!chosen.length) fill(result, h("p.muted", {}, "Tick what to compare."));
    else refill(result, differencesTable(chosen, { text: search.value, most, more, unfolded, unfold }));
    result.ariaBusy = chosen.some(isOpen) ? "true" : null;
  }

  /** One at a time, so that a long list leaves the server free for others. */
  async function ask() {
    asking?.abort();
    const { signal } = (asking = new AbortController());
    paint();
    for (const column of columns.filter((each) => each.chosen && isOpen(each))) {
      try {
        column.beliefs = await query(column.findings, signal, false);
      } catch (error) {
        if (signal.aborted) return;
        column.error = error;
      }
      paint();
    }
  }

  const choice = (column) => {
    const onchange = ({ target }) => ask((column.chosen = target.checked));
    return h("label.row", {}, h("input", { type: "checkbox", checked: column.chosen, onchange }), column.name);
  };
  dialog({
    title: "Compare scenarios",
    body: [h(".row.compared", {}, columns.map(choice), state.nodes.size > PAGE / 2 && search), result],
    dismiss: "Close",
    broad: true,
    onclose: () => asking.abort(),
  });
  ask();
}

const isOpen = ({ beliefs, error }) => !beliefs && !error;
