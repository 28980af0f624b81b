// What to do with an uploaded table, and following the job that does it.

import { call, download } from "../base/api.js";
import { bullets, dialog } from "../base/dialogs.js";
import { field, fill, h, select } from "../base/dom.js";
import { counted } from "../base/format.js";
import { state } from "../base/store.js";
import { open } from "../files/models.js";

const POLL = 200; // milliseconds

function checks(label, names, isChecked) {
  const boxes = names.map((name) => h("input", { type: "checkbox", checked: isChecked(name) }));
  const list = h(
    ".checks",
    { role: "group", "aria-label": label },
    boxes.map((box, i) => h("label.row", {}, box, h("span.clip", {}, names[i]))),
  );
  return {
    element: h(".field", {}, h("span", {}, label), list),
    those: (checked) => names.filter((_, i) => boxes[i].checked === checked),
  };
}

function learning({ columns }) {
  const used = checks("Columns to use", columns, () => true);
  const target = select([[-1, "No column in particular"], ...columns.entries()]);
  const numeric = select([
    ["auto", "Whichever fits better"],
    ["continuous", "Continuous variables"],
    ["binned", "Bins"],
  ]);
  return {
    text: "Learn a new model",
    body: [used.element, field("Aim to predict", target), field("Measurements become", numeric)],
    task: () => ({ task: "learn", ignore: used.those(false), target: columns[target.value], numeric: numeric.value }),
  };
}

function scoring() {
  const targets = checks("Variables to predict", [...state.nodes.keys()], (name) => name === state.target);
  const skip = h("input", { type: "checkbox" });
  return {
    text: "Score the rows",
    body: [
      targets.element,
      h("label.row", {}, skip, "Take a value that is no state as missing"),
      h(
        "p.muted",
        {},
        "Each row's cells are its findings. The findings on the page, and a predicted variable's own column, are not used.",
      ),
    ],
    task() {
      if (!targets.those(true).length) throw new Error("Tick at least one variable to predict");
      return {
        task: "score",
        model: state.model.id,
        targets: targets.those(true),
        unknown: skip.checked ? "skip" : "error",
      };
    },
  };
}

const fitting = () => ({
  text: "Fit this graph",
  body: h(
    "p.muted",
    {},
    `Keeps the nodes and arcs of ${state.model.name}, and learns their parameters from the table. The result opens as a new model.`,
  ),
  task: () => ({ task: "fit", model: state.model.id }),
});

export function offerTable(table) {
  const uses = state.model ? [learning(table), scoring(), fitting()] : [learning(table)];
  const matching = table.columns.filter((name) => state.nodes.has(name)).length;
  const options = h(".stack");
  const tabs = uses.map((each) => h("button", { onclick: () => pick(each) }, each.text));
  let use;
  function pick(chosen) {
    use = chosen;
    tabs.forEach((tab, i) => (tab.ariaPressed = String(uses[i] === use)));
    fill(options, use.body);
  }
  pick(2 * matching > table.columns.length ? uses[1] : uses[0]);
  const body = [
    h("p.muted", {}, counted(table.columns.length, "column")),
    uses.length > 1 && h(".segments", {}, tabs),
    options,
  ];
  const submit = async () =>
    follow(await call("POST", "jobs", { body: { ...use.task(), table: table.id } }), table.name);
  dialog({ title: table.name, body, action: state.model ? "Start" : "Learn a model", submit });
}

/** Show a job's progress until it ends. It gives false if that was by Cancel, and throws if the job failed. */
async function follow(job, name) {
  const [stage, bar] = [h("p", { role: "status" }), h("progress")];
  const onclose = () => job.status === "running" && call("DELETE", `jobs/${job.id}`);
  const box = dialog({ title: `Working on ${name}`, body: [stage, bar], onclose });
  sessionStorage.setItem("job", JSON.stringify([job.id, name]));
  try {
    while (job.status === "running") {
      fill(stage, `${job.stage}…`);
      if (job.total) Object.assign(bar, { max: Math.max(job.total, job.done), value: job.done });
      else bar.removeAttribute("value");
      await new Promise((resolve) => setTimeout(resolve, POLL));
      job = await call("GET", `jobs/${job.id}`);
    }
  } finally {
    sessionStorage.removeItem("job");
    box.close();
  }
  if (job.status === "failed") throw new Error(job.message);
  if (job.status === "cancelled") return false;
  if (job.model) return open(job.model);
  const body = [h("p", {}, "The answers are your table with a column for each predicted state."), bullets(job.notices)];
  dialog({
    title: `Scored ${name}`,
    body,
    dismiss: "Close",
    action: "Download the answers",
    submit: () => download(`jobs/${job.id}/answers`),
  });
}

/** Go on following the job that was running when the page was reloaded. */
export async function resumeJob() {
  const [id, name] = JSON.parse(sessionStorage.getItem("job")) ?? [];
  sessionStorage.removeItem("job");
  if (id) await follow(await call("GET", `jobs/${id}`), name);
}
