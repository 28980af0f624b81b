// The controls of a table's preview. Each shows one of the choices, and sets it.

import { field, h, select } from "../base/dom.js";
import { parseNumber } from "../base/format.js";
import { toggled } from "./choices.js";

const LONG_LIST = 200;

/** A list of [value, text] pairs whose values may be of any type. A long one is filled when it is first used. */
export function listOf(options, chosen, onpick, properties = {}) {
  const numbered = options.map(([, text], place) => [place, text]);
  const at = Math.max(
    options.findIndex(([value]) => value === chosen),
    0,
  );
  const list = select(options.length > LONG_LIST ? [numbered[at]] : numbered, { ...properties, value: at });
  list.onchange = () => onpick(options[list.value][0]);
  list.onfocus = list.onpointerdown = () => {
    if (list.length < options.length) list.replaceChildren(...select(numbered, { value: at }).options);
    list.onfocus = list.onpointerdown = null;
    list.value = at;
  };
  return list;
}

/** A box that gives its text on Enter, or when it is left. `oncommit` may refuse it by returning the reason. */
export function box(text, oncommit, properties = {}) {
  const input = h("input", { defaultValue: text ?? "", autocomplete: "off", spellcheck: false, ...properties });
  function commit() {
    if (input.value === input.defaultValue) return;
    const [refusal, typed] = [oncommit(input.value.trim()), input.value];
    input.setCustomValidity(typeof refusal === "string" ? refusal : "");
    input.ariaInvalid = String(!input.validity.valid);
    if (input.reportValidity()) input.defaultValue = typed;
  }
  input.onchange = commit;
  input.oninput = () => input.setCustomValidity("");
  input.onkeydown = (event) => {
    const isCancelled = event.key === "Escape" && isBeingTyped(input);
    if (event.key === "Enter") commit();
    else if (isCancelled) Object.assign(input, { value: input.defaultValue, ariaInvalid: null }).setCustomValidity("");
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  return input;
}

export const isBeingTyped = (element) => element.matches("input:not([type])") && element.value !== element.defaultValue;

export function numberBox(value, onnumber, { least = 0, whole = true, ...properties } = {}) {
  const commit = (text) => {
    const number = parseNumber(text);
    if (text && !(number >= least && (!whole || Number.isSafeInteger(number))))
      return `Type a ${whole ? "whole " : ""}number, ${least} or more`;
    onnumber(text ? number : undefined);
  };
  return box(value, commit, { inputMode: whole ? "numeric" : "decimal", ...properties });
}

const tick = (label, checked, ontick) =>
  h(
    "label.row",
    {},
    h("input", { type: "checkbox", checked, "aria-label": label, onchange: (event) => ontick(event.target.checked) }),
    h("span", {}, label),
  );

/** The makers of labelled controls that a use is given. */
export function formOf(choices) {
  const bound = (option, namesColumn) => {
    choices.offer(option, namesColumn);
    return [choices.get(option), (value) => choices.set(option, value)];
  };
  const names = () => choices.columns.map(({ name }) => [name, name]);
  return {
    get: (option) => choices.get(option),
    columns: choices.columns,
    choice: (option, label, options) => field(label, listOf(options, ...bound(option))),

    /** If the column is `guessed` unless it is named, the empty text says that there is none. */
    column(option, label, none, { guessed = false } = {}) {
      const first = guessed
        ? [
            [undefined, "Found from the table"],
            ["", none],
          ]
        : [[undefined, none]];
      return field(label, listOf([...first, ...names()], ...bound(option, true)));
    },
    number: (option, label, usual, limits) =>
      field(label, numberBox(...bound(option), { placeholder: usual, least: 1, ...limits })),

    /** `on` and `off` are the option's two values, of which one is `undefined`. */
    flag(option, label, on, off) {
      const [value, set] = bound(option);
      return tick(label, value === on, (checked) => set(checked ? on : off));
    },

    /** `settled` may change the list that a tick leads to. */
    checks(option, label, items, settled = (list) => list) {
      const [, set] = bound(option);
      const ticks = items.map(([item, text]) =>
        tick(text, (choices.get(option) ?? []).includes(item), (checked) =>
          set(settled(toggled(choices.get(option), item, checked), item)),
        ),
      );
      return h(".field.whole", {}, h("span", {}, label), h(".checks", { role: "group", "aria-label": label }, ticks));
    },
  };
}
