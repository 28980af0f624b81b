// The target under each setting of a cause, beside what merely observing that value would show.

import { h } from "../base/dom.js";
import { figure, figureAt } from "../base/format.js";
import { titleOf } from "../base/store.js";
import { beliefText } from "../findings/estimates.js";
import { intervalText, whisker } from "./intervals.js";

const MOST_LINES = 30; // with more, only the explained state is shown

export const valueText = (value) => (typeof value === "number" ? figure(value, 10) : value);

/** A probability as a bar, or a mean with its sd. */
function cell(outcome, field, absent, spread) {
  if (!outcome) return h("td.muted", {}, absent);
  const { marginal, stderr, bounds } = outcome;
  const [value, error, ends] = [marginal[field], stderr?.[field], bounds?.[field]];
  const isMean = spread !== undefined;
  const asBelief = { marginals: { target: marginal }, stderr: { target: stderr } };
  const text = isMean ? figureAt(value, spread) : `${beliefText(asBelief, "target", field)}%`;
  const bar = h("span.track", {}, h("span.fill", { style: { width: `${100 * value}%` } }), ends && whisker(ends));
  const notes = [
    isMean && marginal.sd > 0 && `sd ${figureAt(marginal.sd, marginal.sd)}`,
    error > 0 && `give or take ${figure(isMean ? error : 100 * error, 2)}`,
    ends && intervalText(ends, isMean),
  ];
  return h(
    "td",
    {},
    h(".outcome", {}, !isMean && bar, h("span.number", {}, text)),
    notes.map((note) => note && h("small", {}, note)),
  );
}

/** The scale against which means are written: their sds, or else how far they differ. */
function spreadOf(settings) {
  const marginals = settings
    .flatMap(({ done, seen }) => [done, seen])
    .filter(Boolean)
    .map((each) => each.marginal);
  const means = marginals.map(({ mean }) => mean);
  const [range, sd] = [Math.max(...means) - Math.min(...means), Math.max(...marginals.map(({ sd }) => sd ?? 0))];
  return sd || range;
}

/** `columns` names those of "done" and "seen" to show. Of two states, `label` stands for both. */
export function outcomeTable(settings, columns, cause, target, label) {
  const isWhole = target.states.length > 2 && settings.length * target.states.length <= MOST_LINES;
  const spread = target.discrete ? undefined : spreadOf(settings);
  const cells = (setting, field) =>
    columns.map((key) => cell(setting[key], field, key === "done" && setting.obstacle ? "unknown" : "–", spread));
  const line = (text, setting, field) => h("tr", {}, h("th", { scope: "row" }, text), cells(setting, field));
  const group = (setting) => [
    h(
      "tr.setting",
      {},
      h("th", { scope: "rowgroup", colSpan: 1 + columns.length }, `${cause} = ${valueText(setting.value)}`),
    ),
    target.states.map((each) => line(each, setting, each)),
  ];
  const bodies = isWhole
    ? settings.map((setting) => h("tbody", {}, group(setting)))
    : h(
        "tbody",
        {},
        settings.map((setting) => line(valueText(setting.value), setting, label ?? "mean")),
      );
  const heads = [isWhole ? "" : cause, ...columns.map((key) => (key === "done" ? "If set" : "If only observed"))];
  const name = titleOf(target);
  const caption = isWhole
    ? `The distribution of ${name}`
    : target.discrete
      ? `The probability of ${name} = ${label}`
      : `The mean of ${name}`;
  return h(
    "table.outcomes",
    {},
    h("caption.hint", {}, caption),
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        heads.map((text) => h("th", { scope: "col" }, text)),
      ),
    ),
    bodies,
  );
}
