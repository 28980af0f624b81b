// How well a learned model predicted rows that it had not seen, beside a guess that ignores the other columns.

import { call } from "../base/api.js";
import { h } from "../base/dom.js";
import { counted, figure, percent } from "../base/format.js";
import { modelPath, nameShown } from "../base/store.js";
import { hint, ranked } from "../base/widgets.js";
import { targetLink } from "./parts.js";

const TOP = 5;
const OUTDATED =
  "The model has been edited since it was learned, so its accuracy is no longer known. Undo that, or fit it to a table again.";
const UNMEASURED = "It was not measured. To measure it, drop a table on the page and fit the model to it.";
const GIVEN = "The graph was given, so if it was learned from these rows, the figures flatter it.";

/** The share of the baseline's loss that the model saves. */
function skill({ rmse, baseline_rmse, log_loss, baseline_log_loss }) {
  const [own, baseline] = rmse === null ? [log_loss ?? Infinity, baseline_log_loss] : [rmse, baseline_rmse];
  return Math.max(0, 1 - own / baseline) || 0;
}

function figures(name, found) {
  const { rows, accuracy, accuracy_stderr, rmse, rmse_stderr } = found;
  const loss = (x) => (x === null ? "infinite" : figure(x, 3));
  const lines =
    rmse === null
      ? [
          [
            "Accuracy",
            `${percent(accuracy)}% ± ${(100 * accuracy_stderr).toFixed(1)}`,
            `${percent(found.baseline_accuracy)}%`,
          ],
          ["Log-loss", loss(found.log_loss), loss(found.baseline_log_loss)],
        ]
      : [["RMS error", `${figure(rmse, 3)} ± ${figure(rmse_stderr, 2)}`, figure(found.baseline_rmse, 3)]];
  const heads = ["", "This model", rmse === null ? "Commonest state" : "The mean"];
  const line = ([text, ...cells]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, text),
      cells.map((cell) => h("td.number", {}, cell)),
    );
  return [
    hint(
      `Predicting ${nameShown(name)} from the other columns, in ${counted(rows, "row")} that were held out from learning`,
    ),
    h(
      "table.outcomes",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          heads.map((text) => h("th", { scope: "col" }, text)),
        ),
      ),
      h("tbody", {}, lines.map(line)),
    ),
  ];
}

function bestPredicted(variables) {
  const line = ([name, found]) => {
    const [own, baseline] =
      found.rmse === null
        ? [`${percent(found.accuracy)}%`, `the commonest state gets ${percent(found.baseline_accuracy)}%`]
        : [`± ${figure(found.rmse, 3)}`, `the mean is off by ${figure(found.baseline_rmse, 3)}`];
    return [[targetLink(name), h("small", {}, baseline)], skill(found), own];
  };
  const top = variables.sort(([, a], [, b]) => skill(b) - skill(a)).slice(0, TOP);
  return [
    hint(
      "The variables that the others predict best, in rows that were held out from learning. Choose any node for its own figures.",
    ),
    ranked(top.map(line)),
  ];
}

/** For the target, or without one for the whole model. */
export async function answer({ node, signal }) {
  const { rows, graph_given, outdated, variables } = await call("GET", modelPath("accuracy"), { signal });
  const judged = Object.entries(variables).filter(([name]) => !node || name === node.name);
  if (outdated) return hint(OUTDATED);
  if (!judged.length) return node || !rows ? null : hint(UNMEASURED);
  return [judged.length === 1 ? figures(...judged[0]) : bestPredicted(judged), graph_given && hint(GIVEN)];
}
