// What a dynamic network can do with a table.

import { h } from "../base/dom.js";
import { counted } from "../base/format.js";
import { state } from "../base/store.js";
import { AFRESH, changeLog, course } from "./course.js";

const roles = (form) => [
  form.column("id", "Sequences are told apart by", "Nothing: one sequence", { guessed: true }),
  form.column("time", "Steps are ordered by", "The rows' order", { guessed: true }),
  form.get("skipped_times") && // it is asked for only where times do skip
    form.choice("skipped_times", "Where the times skip ahead", [
      ["fill", "Fill in empty steps"],
      ["ignore", "Go on to the next row"],
    ]),
  (form.get("id") ?? form.get("time")) === undefined &&
    h("p.muted.whole", {}, "A column that plainly is the id or the time is used as that, whatever it says below."),
];

const following = {
  task: "filter",
  text: "Take it as the log",
  action: "Follow the log",
  matches: true,
  takes: ["ignore", "unknown", "skipped_times"],
  fields: (form) => [
    ...roles(form),
    course.log?.entries > 0 &&
      h("p.whole", {}, `This log takes the place of the ${counted(course.log.entries, "cell")} entered by hand.`),
  ],
  submit: (body) => changeLog("PUT", { body }, AFRESH),
};

const fitting = {
  task: "fit_dynamic",
  text: "Fit this network",
  action: "Fit",
  matches: true,
  takes: ["ignore", "unknown", "hidden", "skipped_times"],
  fields: roles,
  more: (form) => [form.number("iterations", "Most iterations of EM", "As usual")],
};

const learning = {
  task: "learn_dynamic",
  text: "Learn over time",
  action: "Learn a dynamic network",
  takes: ["kinds", "case", "ignore", "skipped_times"],
  fields: (form) => [...roles(form), form.number("max_lag", "Steps that an arc may reach back", 1)],
  more: (form) => [form.flag("numeric", "Cut measurements into bins", "binned")],
};

export const dynamicUses = () => (state.model?.dynamic ? [following, fitting, learning] : [learning]);
