// The list of jobs, each with its progress or its result.

import { download } from "../base/api.js";
import { bullets, dialog } from "../base/dialogs.js";
import { fill, h, iconButton } from "../base/dom.js";
import { counted } from "../base/format.js";
import { open } from "../files/models.js";
import { cancelJob, isActive, jobs, refreshJobs } from "./jobs.js";

const VERBS = { learn: "Learn from", fit: "Fit to", score: "Score", filter: "Filter" };

const openModel = (job) => open(job.model, { target: job.task.target });
const reopen = async (job) => (await import("./tables.js")).reopenTable(job);

/** `attempt` runs an action, and `leave` one that leads away from the list. */
function entry(job, attempt, leave) {
  const title = `${VERBS[job.task.task.split("_")[0]]} ${job.name}`;
  const [stage, bar] = [h("span.muted.grow", { role: "status" }), h("progress", { "aria-label": title })];
  const act = (text, onclick) => h("button", { onclick }, text);
  const ending = { done: "Done", cancelled: "Cancelled", failed: "Stopped" }[job.status];
  const element = h(
    ".job.stack",
    { role: "group", "aria-label": title },
    h(
      ".row",
      {},
      h("strong.grow", {}, title),
      ending && iconButton("close", "Remove from the list", () => attempt(() => cancelJob(job, true))),
    ),
    !ending && !job.waiting && bar,
    job.message && h("p.fault", {}, job.message),
    job.notices.length > 0 &&
      h("details", { open: !job.model }, h("summary", {}, counted(job.notices.length, "notice")), bullets(job.notices)),
    h(
      ".row.job-actions",
      {},
      stage,
      !ending && act("Cancel the job", () => attempt(() => cancelJob(job))),
      job.model && act("Open the model", () => leave(openModel, job)),
      job.answers && act("Download the answers", () => attempt(() => download(`jobs/${job.id}/answers`))),
      ending && job.status !== "done" && act("Back to the table", () => leave(reopen, job)),
    ),
  );
  function paint({ stage: text, done, total }) {
    if (stage.textContent !== (ending ?? `${text}…`)) fill(stage, ending ?? `${text}…`);
    if (total) Object.assign(bar, { max: Math.max(total, done), value: done });
    else bar.removeAttribute("value");
  }
  return { element, paint, phase: `${job.status} ${job.waiting}` };
}

/** If the `watched` job ends while the list is open, its model opens, or its failure leads back to its table. */
export function showJobs(watched) {
  const [entries, list] = [new Map(), h(".stack.jobs")];
  const note = h("p.muted");
  const onclose = () => jobs.onchange === paint && (jobs.onchange = null);
  const box = dialog({ title: "Jobs", body: [list, note], dismiss: "Close", onclose });
  const attempt = (action) => action().catch((error) => box.say(error.message));
  const leave = (action, job) => {
    jobs.onchange = null;
    box.close();
    return action(job);
  };

  // An entry stays for as long as its job is in one phase, so that no button goes from under the pointer.
  function paint() {
    const job = jobs.list.find(({ id }) => id === watched);
    if (job?.model) return leave(openModel, job);
    if (job?.status === "failed") return leave(reopen, job);
    for (const [id, { element }] of entries) if (!jobs.list.some((each) => each.id === id)) element.remove();
    for (const each of jobs.list) place(each).paint(each);
    if (!jobs.list.length) return box.close();
    const going = jobs.list.some(isActive) && "Jobs go on if you close this, or the tab.";
    fill(note, jobs.isLost ? "The server did not answer just now. That stops no job." : going);
  }

  function place(job) {
    const old = entries.get(job.id);
    if (old?.phase === `${job.status} ${job.waiting}`) return old;
    const made = entry(job, attempt, leave);
    const hadFocus = old?.element.contains(document.activeElement);
    if (old) old.element.replaceWith(made.element);
    else list.prepend(made.element);
    if (hadFocus || (job.id === watched && job.answers)) made.element.querySelector(".job-actions button")?.focus();
    entries.set(job.id, made);
    return made;
  }

  jobs.onchange = paint;
  paint();
  refreshJobs();
}
