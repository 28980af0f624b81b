// The dialog of a table: it uploads the file, keeps the preview in step with the choices, and starts the job.

import { call } from "../base/api.js";
import { dialog } from "../base/dialogs.js";
import { state } from "../base/store.js";
import { open } from "../files/models.js";
import { Choices } from "./choices.js";
import { cancelJob, startJob } from "./jobs.js";
import { previewView } from "./preview.js";
import { sorted } from "./questions.js";
import { usesNow, variables } from "./uses.js";

export function openTable(file) {
  const query = { name: file.name, read: false };
  return offer(file.name, async (signal) => (await call("POST", "tables", { body: file, query, signal })).id);
}

/** Go back to the preview of a job that failed or was cancelled, with all that was chosen for it. */
export async function reopenTable(job) {
  if (job.task.model && job.task.model !== state.model?.id) await open(job.task.model);
  return offer(job.name, () => job.task.table, job);
}

/** Whether a table seems to be meant for the open model. A log may well show just one of its variables. */
function isForModel(columns) {
  const matched = columns.filter((column) => column.variable !== null).length;
  return matched > 0 && (Boolean(state.model.dynamic) || 2 * matched >= Math.min(columns.length, variables().length));
}

function offer(name, upload, earlier) {
  const [uses, closing, model] = [usesNow(), new AbortController(), state.model?.id];
  const choices = new Choices(changed);
  const view = previewView(choices, uses, pick);
  let [preview, isStale, isFirst, isPicked] = [null, true, true, Boolean(earlier)];
  let failure = earlier?.status === "failed" ? earlier : null;
  if (earlier) choices.restore(uses.find((use) => use.task === earlier.task.task) ?? uses[0], earlier.task);
  else choices.use = uses.find((use) => use.matches) ?? uses[0];

  const { action } = choices.use;
  const box = dialog({ title: name, body: view.element, action, submit, onclose: () => closing.abort() });
  const element = view.element.closest("dialog");
  const button = element.querySelector("[type=submit]");
  element.classList.add("table-dialog");
  element.querySelector("footer").prepend(element.querySelector(".fault")); // where it is always in sight
  button.focus();

  const table = Promise.resolve(upload(closing.signal));
  let settled = table;
  changed();
  call("POST", "jobs/prepare").catch(() => {}); // the job would only start later

  const task = async () => {
    const { task, matches } = choices.use;
    return { task, table: await table, model: matches ? model : undefined, ...choices.options() };
  };

  const showQuestion = () => element.querySelector(".question").scrollIntoView({ block: "nearest" });

  function pick(use) {
    [choices.use, isPicked, failure] = [use, true, null];
    changed();
  }

  function changed() {
    isStale = true;
    view.element.ariaBusy = "true";
    const latest = (settled = settled
      .then(catchUp, catchUp)
      .catch(fail)
      .finally(() => latest === settled && (view.element.ariaBusy = null)));
  }

  function fail(error) {
    view.element.querySelector("progress")?.remove();
    box.say(error.message);
  }

  async function catchUp() {
    while (isStale) {
      const body = await task();
      isStale = false;
      const found = await call("POST", "tables/preview", { body, signal: closing.signal }).catch((error) => {
        isStale = true;
        throw error;
      });
      if (!isStale) take(found);
    }
  }

  function take(found) {
    preview = found;
    if (found.columns.length) {
      choices.columns = found.columns;
      if (!isPicked && choices.use.matches && !isForModel(found.columns)) [choices.use, isStale] = [uses[0], true];
      isPicked = true;
      isStale = [isStale, choices.prune(), choices.begin()].includes(true);
    }
    if (!isStale) paint();
  }

  function paint() {
    box.say("");
    button.textContent = choices.use.action;
    view.paint(preview, failure, () => (failure = null));
    const isAdrift = !element.contains(document.activeElement) || (isFirst && document.activeElement === button);
    isFirst = false;
    if (isAdrift) (element.querySelector(".question") ?? button).focus();
  }

  async function submit() {
    if (isStale) changed();
    await table;
    for (let awaited; awaited !== settled;) await (awaited = settled);
    if (isStale) return false;
    // The rows beyond a preview may settle an error, and if they do not, the job stops at it.
    const leftToTheJob = preview.is_whole || !preview.columns.length ? 0 : preview.questions.length;
    if (sorted(preview, choices).questions.length > leftToTheJob) {
      showQuestion();
      throw new Error("This table cannot be used until what is marked above is settled");
    }
    try {
      await (choices.use.submit ?? ((body) => startJob(body, box.close)))(await task());
    } catch (error) {
      if (!error.remedies?.length) throw error;
      failure = error;
      paint();
      showQuestion();
      return false;
    }
    if (earlier) await cancelJob(earlier, true).catch(() => {}); // another tab may have removed it
  }
}
