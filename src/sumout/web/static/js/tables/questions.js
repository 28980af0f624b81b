// The questions that a table raises, each with its remedies as controls, and the answers that were given.

import { h, icon } from "../base/dom.js";
import { capital, counted } from "../base/format.js";
import { nameShown } from "../base/store.js";
import { toggled, without } from "./choices.js";
import { listOf, numberBox } from "./controls.js";
import { WORDS, wordFor } from "./options.js";

const [MOST_BUTTONS, MOST_QUESTIONS] = [7, 3];
const SAMPLES = 10_000;
const KEEP_STATES = { purpose: "keep words like NA as states", option: "missing", value: [] };
const NUMBERS = {
  skip: { placeholder: "Lines" },
  max_parents: {},
  iterations: { least: 1 },
  time_limit: { least: 1, placeholder: "Seconds" },
  hours: { least: 1, placeholder: "Hours" },
};

const labelled = (text, ...controls) => h(".row.remedy", { role: "group", "aria-label": text }, text, controls);

/** A variable is called what its card calls it, unless the file has that very name for a column. */
const titled = (text, { use, columns }) =>
  text.replace(/'([^']+)'/g, (quoted, name) =>
    use.matches && !columns.some(({ header }) => header === name) ? `'${nameShown(name)}'` : quoted,
  );

function oneOf(text, options, onpick) {
  if (options.length > MOST_BUTTONS)
    return labelled(text, listOf([[undefined, "Choose…"], ...options], undefined, onpick, { "aria-label": text }));
  return labelled(
    text,
    options.map(([value, word]) => h("button", { onclick: () => onpick(value) }, word)),
  );
}

/** The remedy in the terms of a task. One that asks for another model is a setting of the use that makes one. */
function translated(remedy, choices) {
  if (remedy.option === "unknown") return { ...remedy, purpose: "take every unknown value, in any column, as missing" };
  if (remedy.option === "method" && !remedy.unset) return { ...remedy, option: "samples", value: SAMPLES };
  if (remedy.option !== "fit" || choices.use.matches) return remedy;
  const [[option, value]] = Object.entries(remedy.value);
  return { ...remedy, option, value };
}

const isChoiceOfState = ({ option, choices }) => option === "recode" && choices.length > 0;
const cellOf = ({ value }) => Object.keys(Object.values(value)[0])[0];

/** Columns that ask the same of one value share the first one's question, with a choice for them all. */
function merged(questions) {
  const key = (question) => {
    const choice = question.remedies.find(isChoiceOfState);
    return choice ? JSON.stringify([cellOf(choice), choice.choices.toSorted()]) : question;
  };
  return [...Map.groupBy(questions, key).values()].map((alike) => {
    const [own, ...further] = alike.flatMap(({ remedies }) => remedies.filter(isChoiceOfState));
    if (!own) return alike[0];
    const value = Object.fromEntries([own, ...further].flatMap((each) => Object.entries(each.value)));
    const others = alike[0].remedies.filter((each) => each !== own);
    return { ...alike[0], remedies: [own, ...(further.length ? [{ ...own, value }] : []), ...others] };
  });
}

/** A remedy for which this use has no setting, or that is in force already, gets no control. */
function control(remedy, choices, onanswer) {
  const { option, value, unset, purpose } = translated(remedy, choices);
  const text = capital(titled(purpose, choices));
  if (!choices.takes(option) || choices.get(option) === value) return null;
  const answer = (value) => {
    onanswer();
    if (unset) choices.set(option, undefined);
    else choices.apply(option, value);
  };
  if (isChoiceOfState(remedy)) {
    const [columns, cell] = [Object.keys(value), cellOf(remedy)];
    const where = columns.length > 1 ? `In all ${columns.length} such columns, read` : "Read";
    const states = [...remedy.choices.map((state) => [state, state]), [null, "A missing value"]];
    const recode = (state) => answer(Object.fromEntries(columns.map((column) => [column, { [cell]: state }])));
    return oneOf(`${where} '${cell}' as`, states, recode);
  }
  if (value !== null || unset) return h("button", { onclick: () => answer(value) }, text);
  if (option in NUMBERS) return labelled(text, numberBox("", answer, { ...NUMBERS[option], "aria-label": text }));
  if (option === "encoding") return oneOf(text, WORDS.encoding, answer);
  const options = remedy.choices.map((each) => [each, wordFor(option, each)]);
  return options.length > 0 && oneOf(text, options, answer);
}

export function asked(spec, { message, remedies }, choices, onanswer = () => {}) {
  const controls = remedies.map((remedy) => control(remedy, choices, onanswer)).filter(Boolean);
  const text = h("p", {}, titled(message, choices));
  return h(spec, { tabIndex: -1 }, text, controls.length > 0 && h(".remedies", {}, controls));
}

/** A job stops at one column, and has not looked at what else a marker of missing values would reach. */
export const questionOf = ({ message, remedies }) => ({
  message,
  remedies: remedies.map((each) =>
    each.option === "missing" ? { ...each, purpose: `${each.purpose} in every column` } : each,
  ),
});

/** The first few. `onanswer` is given the one that is answered. */
export function questionList(questions, choices, onanswer) {
  const all = merged(questions);
  const later = all.length - MOST_QUESTIONS;
  return [
    all.slice(0, MOST_QUESTIONS).map((each) => asked(".question", each, choices, () => onanswer(each))),
    later > 0 && h("p.muted", {}, `And ${counted(later, "further question")}`),
  ];
}

/** Naming any marker of a missing value makes NA a state, and the notice of that is a question until it is answered. */
export function sorted({ questions, notices }, choices) {
  const isOfStates = ({ remedies }) => remedies.some(({ option }) => option === "missing");
  const open = choices.statesKept ? [] : notices.filter(isOfStates);
  return {
    questions: [...questions, ...open.map((each) => ({ ...each, remedies: [...each.remedies, KEEP_STATES] }))],
    notices: notices.filter((notice) => !isOfStates(notice)),
  };
}

const SETTINGS = {
  header: { true: "The first row holds names", false: "The first row is a case" },
  case: { merge: "Letter case is ignored", keep: "Letter case counts" },
  decimal: { ".": "Decimal point", ",": "Decimal comma" },
  dates: { dmy: "Day first", mdy: "Month first", ymd: "Year first" },
  unknown: { skip: "Unknown values are missing" },
  faulty_rows: { skip: "Faulty rows are left out" },
  formulas: { missing: "Formulas with no result are missing" },
};

/** As [text, take back]. Columns in which a value is read alike share one. */
function recodings(choices) {
  const all = Object.entries(choices.get("recode") ?? {});
  const flat = all.flatMap(([name, pairs]) => Object.entries(pairs).map(([cell, to]) => ({ name, cell, to })));
  return [...Map.groupBy(flat, ({ cell, to }) => JSON.stringify([cell, to])).values()].map((alike) => {
    const [{ name, cell, to }] = alike;
    const where = alike.length > 1 ? counted(alike.length, "column") : choices.use.matches ? nameShown(name) : name;
    const kept = ([column, pairs]) => [
      column,
      alike.some(({ name }) => name === column) ? without(pairs, cell) : pairs,
    ];
    const takeBack = () => choices.set("recode", Object.fromEntries(all.map(kept)));
    return [`${where}: ${cell || "a missing value"} is ${to ?? "missing"}`, takeBack];
  });
}

/** Each answer as a chip that takes it back. */
export function answers(choices) {
  const markers = choices.get("missing");
  const setMarkers = (list) => choices.set("missing", list.length || choices.statesKept ? list : undefined);
  const unkeep = () => {
    choices.statesKept = false;
    setMarkers(markers);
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
    ...recodings(choices),
  ].map(([text, onclick]) =>
    h("button.answer", { onclick, "aria-label": `Take back: ${text}` }, h("span.clip", {}, text), icon("close")),
  );
}
