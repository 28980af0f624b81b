// A node's bars or curve, and the controls that set a finding on it. The cards and the side panel both show this.

import { fill, h } from "../base/dom.js";
import { state } from "../base/store.js";
import { joined } from "../base/views.js";
import { barsView, foldedView, searchedView } from "./bars.js";
import { valueBox } from "./box.js";
import { densityView } from "./density.js";
import { errorText } from "./estimates.js";
import { editFinding } from "./findings.js";
import { isMeasured, isPartial, takesPartial } from "./values.js";

const MOST_UNSEARCHED = 12; // states that the side panel lists without a box to find one

/**
 * `paint` shows the present beliefs. A card has room for `most` rows, and the keyboard reaches its controls through the
 * stage's own keys. `onTrack(label)` may give an element to draw on that state's bar.
 */
export function beliefsView(node, { most, tabIndex = 0, onTrack } = {}) {
  const [onCard, count] = [most !== undefined, node.states.length];
  const list = onCard ? (count > most ? foldedView : barsView) : count > MOST_UNSEARCHED ? searchedView : barsView;
  const { element, paint } = joined(
    node.discrete ? list(node, { most, tabIndex, onTrack }) : densityView(node),
    isMeasured(node) && valueBox(node, tabIndex),
    !onCard && footView(node),
  );
  return { element: h(".beliefs", { style: { "--label": `${node.label_width}px` } }, element), paint };
}

export function markFinding(element, name) {
  const finding = state.findings.get(name);
  element.classList.toggle("seen", finding?.set === false);
  element.classList.toggle("set", finding?.set === true);
  element.classList.toggle("partial", Boolean(finding) && isPartial(finding.value));
}

/** How rough the answer is, and the way to a finding that is not one value. */
function footView(node) {
  const error = h("p.hint");
  const text = node.discrete ? "Uncertain finding…" : "Range…";
  const more = h(
    "button.link",
    { onclick: () => editFinding(node), title: "A finding that is not one value (S)" },
    text,
  );
  function paint() {
    fill(error, errorText(state.beliefs, node));
  }
  return { element: h(".foot", {}, error, takesPartial(node, state.model) && more), paint };
}
