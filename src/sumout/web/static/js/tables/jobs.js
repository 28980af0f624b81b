// The server's jobs as this tab knows them, and the toolbar's button for them. No tab owns a job.

import { call } from "../base/api.js";
import { toast } from "../base/dialogs.js";
import { fill, h } from "../base/dom.js";

const [POLL, SLOW_POLL, RETRY] = [150, 700, 1000]; // milliseconds

export const jobs = { list: [], isLost: false, onchange: null };
export const isActive = (job) => job.status === "running";

const list = async (watched) => (await import("./job-list.js")).showJobs(watched);
const count = h("span.job-count");
export const jobsButton = h("button.quiet", { id: "jobs", hidden: true, onclick: () => list() }, "Jobs", count);

const otherTabs = new BroadcastChannel("jobs");
let [timer, asked] = [null, 0];

/** A request that fails changes nothing, and is sent again. */
export async function refreshJobs() {
  const turn = ++asked;
  const found = await call("GET", "jobs").catch(() => null);
  if (turn !== asked) return;
  const wasActive = new Set(jobs.list.filter(isActive).map((job) => job.id));
  Object.assign(jobs, { list: found ?? jobs.list, isLost: !found });
  paint();
  if (jobs.onchange) jobs.onchange();
  else jobs.list.filter((job) => wasActive.has(job.id)).forEach(announce);
  clearTimeout(timer);
  if (jobs.list.some(isActive)) timer = setTimeout(refreshJobs, !found ? RETRY : jobs.onchange ? POLL : SLOW_POLL);
}

function announce({ status, name }) {
  if (status === "done") toast(`The job on ${name} is done. Its result is under Jobs.`);
  if (status === "failed") toast(`The job on ${name} has stopped. See Jobs for what to do.`, true);
}

function paint() {
  const active = jobs.list.filter(isActive).length;
  jobsButton.hidden = !jobs.list.length;
  jobsButton.ariaLabel = active ? `Jobs: ${active} under way` : "Jobs";
  count.classList.toggle("active", active > 0);
  fill(count, active || jobs.list.length);
}

export async function startJob(task, onstart) {
  const job = await call("POST", "jobs", { body: task });
  onstart();
  jobs.list = [...jobs.list.filter(({ id }) => id !== job.id), job];
  ++asked; // a list that is on its way may lack this job
  otherTabs.postMessage(null);
  await list(job.id);
}

export async function cancelJob(job, forget = false) {
  await call("DELETE", `jobs/${job.id}`, { query: { forget } });
  otherTabs.postMessage(null);
  await refreshJobs();
}

otherTabs.onmessage = refreshJobs;
addEventListener("focus", refreshJobs);
refreshJobs();
