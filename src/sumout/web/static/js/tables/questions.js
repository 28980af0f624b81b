// The questions that a table raises, each with its remedies as controls, and the answers that were given.

import { h, icon } from "../base/dom.js";
import { nameShown } from "../base/store.js";
import { entry, toggled, without } from "./choices.js";
import { listOf, numberBox } from "./controls.js";
import { WORDS, wordFor } from "./options.js";

const MOST_BUTTONS = 6;
const SAMPLES = 10_000;
const NUMBERS = {
  skip: { placeholder: "Lines" },
  max_parents: {},
  iterations: { least: 1 },
  time_limit: { least: 1, placeholder: "Seconds" },
  hours: { least: 1, placeholder: "Hours" },
};

const capital = (text) => text[0].toUpperCase() + text.slice(1);
const labelled = (text, ...controls) => h(".row.remedy", { role: "group", "aria-label": text }, text, controls);

function oneOf(text, options, onpick, most = MOST_BUTTONS) {
  if (options.length > most)
    return labelled(text, listOf([[undefined, "Choose…"], ...options], undefined, onpick, { "aria-label": text }));
  return labelled(
    text,
    options.map(([value, word]) => h("button", { onclick: () => onpick(value) }, word)),
  );
}

/** The remedy in the terms of a task. One that asks for another model is a setting of the use that makes one. */
function translated(remedy, choices) {
  if (remedy.option === "method" && !remedy.unset) return { ...remedy, option: "samples", value: SAMPLES };
  if (remedy.option !== "fit" || choices.use.matches) return remedy;
  const [[option, value]] = Object.entries(remedy.value);
  return { ...remedy, option, value };
}

/** A remedy for which this use has no setting gets no control. */
function control(remedy, choices, onanswer) {
  const { option, value, unset } = translated(remedy, choices);
  const text = capital(remedy.purpose);
  if (!choices.takes(option)) return null;
  const answer = (value) => {
    onanswer();
    if (unset) choices.set(option, undefined);
    else choices.apply(option, value);
  };
  if (option === "recode") {
    const [[column, pairs]] = Object.entries(value);
    const [cell] = Object.keys(pairs);
    const states = remedy.choices.map((state) => [state, state]);
    return oneOf(`Read '${cell}' as`, states, (state) => answer({ [column]: { [cell]: state } }));
  }
  if (value !== null || unset) return h("button", { onclick: () => answer(value) }, text);
  if (option in NUMBERS) return labelled(text, numberBox("", answer, { ...NUMBERS[option], "aria-label": text }));
  if (option === "encoding") return oneOf(text, WORDS.encoding, answer);
  const options = remedy.choices.map((each) => [each, wordFor(option, each)]);
  return options.length > 0 && oneOf(text, options, answer);
}

export function asked(spec, { message, remedies }, choices, onanswer = () => {}) {
  const controls = remedies.map((remedy) => control(remedy, choices, onanswer)).filter(Boolean);
  return h(spec, {}, h("p", {}, message), controls.length > 0 && h(".remedies", {}, controls));
}

/** Naming any marker of a missing value makes NA a state, and the notice of that is a question until it is answered. */
export function sorted({ questions, notices }, choices) {
  const isOfStates = ({ remedies }) => remedies.some(({ option, value }) => option === "missing" && !value.length);
  return {
    questions: [...questions, ...(choices.statesKept ? [] : notices.filter(isOfStates))],
    notices: notices.filter((notice) => !isOfStates(notice)),
  };
}

const SETTINGS = {
  header: { true: "The first row holds names", false: "The first row is a case" },
  case: { merge: "Letter case is ignored", keep: "Letter case counts" },
  decimal: { ".": "Decimal point", ",": "Decimal comma" },
  dates: { dmy: "Day first", mdy: "Month first", ymd: "Year first" },
  unknown: { skip: "Unknown values are missing" },
  faulty_rows: { skip: "Misshapen rows are left out" },
};

/** Each answer as a chip that takes it back. */
export function answers(choices) {
  const [markers, recoded] = [choices.get("missing"), Object.entries(choices.get("recode") ?? {})];
  const setMarkers = (list) => choices.set("missing", list.length || choices.statesKept ? list : undefined);
  const unkeep = () => {
    choices.statesKept = false;
    setMarkers(markers);
  };
  const unrecode = (name, cell) => {
    const all = choices.get("recode");
    choices.set("recode", { ...all, [name]: without(entry(all, name), cell) });
  };
  const settings = Object.entries(SETTINGS).filter(
    ([option, words]) => choices.takes(option) && words[choices.get(option)],
  );
  const sheet = choices.get("sheet");
  return [
    ...(sheet ? [[`The sheet is ${sheet}`, () => choices.set("sheet", undefined)]] : []),
    ...settings.map(([option, words]) => [words[choices.get(option)], () => choices.set(option, undefined)]),
    ...(markers ?? []).map((word) => [`${word} is missing`, () => setMarkers(toggled(markers, word, false))]),
    ...(choices.statesKept && markers ? [["Words like NA are states", unkeep]] : []),
    ...recoded.flatMap(([name, pairs]) =>
      Object.entries(pairs).map(([cell, to]) => [`${nameShown(name)}: ${cell} is ${to}`, () => unrecode(name, cell)]),
    ),
  ].map(([text, onclick]) =>
    h("button.answer", { onclick, "aria-label": `Take back: ${text}` }, h("span.clip", {}, text), icon("close")),
  );
}
