// How sure a learned model is of the target's beliefs: a credible interval on each bar.

import { call } from "../base/api.js";
import { fill, h } from "../base/dom.js";
import { counted, figureAt, percent } from "../base/format.js";
import { modelPath, state } from "../base/store.js";
import { asCase } from "../findings/case.js";
import { PAUSE } from "../panel/asking.js";
import { isSettled } from "./parts.js";

const LACKS = {
  edited: "No intervals: the model has been edited since it was learned. Undo that, or fit it to a table again.",
  hidden: "No intervals: this belief rests on a variable of which the table had no values.",
  slow: "No intervals: they would take too long here.",
};

export const whisker = ([low, high]) =>
  h("span.whisker", { style: { left: `${100 * low}%`, width: `${100 * (high - low)}%` } });

export function intervalText([low, high], isMean) {
  return isMean
    ? `${figureAt(low, high - low)} to ${figureAt(high, high - low)}`
    : `${percent(low)} to ${percent(high)}%`;
}

/** A sentence on the interval of a change in a probability or a mean. */
export function intervalOfChange([low, high], isProbability) {
  const scale = isProbability ? 100 : 1;
  const end = (x) => (x > 0 ? "+" : "") + figureAt(scale * x, scale * (high - low), 2);
  const unsure = low < 0 && high > 0 ? ", so the rows leave its direction open" : "";
  return ` Its 95% interval is ${end(low)} to ${end(high)}${isProbability ? " pts" : ""}${unsure}.`;
}

/** A view whose `onTrack` gives the part that goes on each state's bar. Null unless the model was learned. */
export function intervalsView(node) {
  if (!state.model.learned || state.model.dynamic || node.role !== "chance") return null;
  const element = h("p.hint.intervals");
  const marks = new Map(node.states.map((label) => [label, h("span.interval")]));
  let [timer, asking] = [0, null];

  function show({ bounds, lack, rows }) {
    for (const [label, mark] of marks) {
      fill(mark, bounds && [whisker(bounds[label]), h("small.number", {}, intervalText(bounds[label]))]);
    }
    const source = bounds && `from ${counted(rows, "row")}`;
    const found = node.discrete
      ? `The ranges are 95% intervals, ${source}.`
      : bounds && `The mean's 95% interval, ${source}, is ${intervalText(bounds.mean, true)}.`;
    fill(element, bounds ? found : LACKS[lack]);
    element.classList.remove("waiting");
  }

  async function ask() {
    const { signal } = (asking = new AbortController());
    const body = { ...asCase(), target: node.name, samples: state.samples };
    const found = await call("POST", modelPath("interval"), { body, signal }).catch((error) => ({
      lack: error.kind === "TooLarge" && "slow",
    }));
    if (!signal.aborted) show(found);
  }

  function stop() {
    clearTimeout(timer);
    asking?.abort();
  }

  function paint() {
    stop();
    if (!state.beliefs || isSettled(node)) return show({});
    marks.forEach((mark) => fill(mark));
    element.classList.add("waiting");
    timer = setTimeout(ask, PAUSE);
  }

  return { element, onTrack: (label) => marks.get(label), paint, stop };
}
