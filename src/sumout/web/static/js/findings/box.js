// The box in which a number or a range is typed, for a continuous or binned node.

import { toast } from "../base/dialogs.js";
import { h } from "../base/dom.js";
import { numberIn } from "../base/format.js";
import { state, titleOf } from "../base/store.js";
import { clearFinding, setFinding } from "./findings.js";
import { parseValue, rangeText } from "./ranges.js";
import { kindOf, takesPartial } from "./values.js";

export function valueBox(node, tabIndex) {
  const ranged = takesPartial(node, state.model);
  const element = h("input.numeric", {
    tabIndex,
    placeholder: ranged ? "Type a value or range" : "Type a value",
    title: ranged ? "Such as 38.5, > 38 or 36 to 38" : undefined,
    "aria-label": `Value of ${titleOf(node)}`,
    onchange,
    onkeydown,
  });
  let known = ""; // the text that was last shown or sent

  function parsed() {
    const value = ranged ? parseValue(node, element.value) : numberIn(element.value);
    if (state.intervening && kindOf(value) === "range") throw new Error("An intervention sets one value, not a range");
    return value;
  }

  function onchange() {
    if (element.value === known) return;
    known = element.value;
    element.ariaInvalid = null;
    try {
      if (known.trim()) setFinding(node.name, parsed());
      else clearFinding(node.name);
    } catch (error) {
      element.ariaInvalid = "true";
      toast(error.message, true);
    }
  }

  function onkeydown(event) {
    if (event.key === "Escape") show();
  }

  function show() {
    const value = state.findings.get(node.name)?.value;
    const kind = kindOf(value);
    known = element.value = kind === "number" ? String(value) : kind === "range" ? rangeText(node, value) : "";
    element.ariaInvalid = null;
  }

  const isBeingTyped = () => element === document.activeElement && element.value !== known;

  return { element, paint: () => isBeingTyped() || show() };
}
