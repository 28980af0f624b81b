// The course of a dynamic network's beliefs, and the step that the cards show. The server keeps the log.

import { call } from "../base/api.js";
import { byId } from "../base/dom.js";
import { modelPath, on, state, update } from "../base/store.js";
import { inTurn, refresh } from "../files/models.js";
import { divert } from "../findings/findings.js";

const USUAL_AHEAD = 12;
const COLUMNS = 480;

/** A change comes with the event "course", or with "step" if only the cursor has moved. */
export const course = {
  log: null,
  timeline: null,
  cards: null, // the beliefs at `cards.step`, which lags behind `step` while an answer is awaited
  error: null,
  sequence: null,
  of: "filter",
  ahead: USUAL_AHEAD,
  step: null, // null is the log's last step
  span: null, // [start, stop] of the steps that are plotted, or null for all
};

let opened = null;
let asking = new AbortController();
let [following, stepping] = [false, false];

export const outlook = () => ({
  of: course.of,
  ahead: course.ahead,
  ...(course.sequence !== null && { sequence: course.sequence }),
});

export const variableOf = (name) => state.model.dynamic.cards[name]?.variable;

const showBusy = () => document.body.classList.toggle("asking", following || stepping);

function fail(error) {
  Object.assign(course, { timeline: null, cards: null, error });
  update("beliefs", { findings: new Map(), beliefs: null });
  update("course");
}

/** Ask for the timeline anew, with some settings changed. */
export async function follow(changes = {}) {
  Object.assign(course, changes);
  asking.abort();
  const { signal } = (asking = new AbortController());
  [following, stepping] = [true, false];
  showBusy();
  try {
    const [log] = await Promise.all([call("GET", modelPath("log"), { signal }), import("./strip.js")]);
    signal.throwIfAborted();
    if (log.name !== course.log?.name && course.log) Object.assign(course, { sequence: null, span: null, step: null });
    course.log = log;
    update("course");
    const chosen = variableOf(state.target);
    const [start, stop] = course.span ?? [];
    const body = { ...outlook(), start, stop, columns: COLUMNS, also: chosen };
    const timeline = await call("POST", modelPath("timeline"), { body, signal });
    if (timeline.revision !== state.model.revision) return void refresh();
    const last = timeline.impossible ?? (timeline.logged ? timeline.logged - 1 : 1);
    Object.assign(course, { timeline, error: null, step: Math.min(course.step ?? last, timeline.steps - 1) });
    await showStep(signal);
    update("course");
  } catch (error) {
    if (!signal.aborted) fail(error);
  } finally {
    if (!signal.aborted) ((following = false), showBusy());
  }
}

export function cancel() {
  asking.abort();
  following = stepping = false;
  showBusy();
  fail(new Error("Cancelled"));
}

/** A cursor that is dragged has one request under way at a time, and the last is for where it stops. */
async function showStep(signal) {
  let step;
  do {
    step = course.step;
    const cards = await call("POST", modelPath("step"), { body: { ...outlook(), step }, signal });
    if (cards.log !== course.log.stamp) follow(); // another window has changed it
    signal.throwIfAborted();
    course.cards = { ...cards, step };
    const findings = new Map(Object.entries(cards.observed).map(([name, value]) => [name, { value, set: false }]));
    update("beliefs", { findings, beliefs: { ...cards, densities: {} }, prior: null });
    update("step");
  } while (step !== course.step);
  const { sequence, of, ahead } = course;
  sessionStorage.setItem(
    `course ${opened}`,
    JSON.stringify({ log: { name: course.log.name }, sequence, of, ahead, step }),
  );
}

export async function goTo(wanted) {
  if (!course.timeline) return;
  const step = (course.step = Math.max(0, Math.min(wanted, course.timeline.steps - 1)));
  update("step");
  if (course.span && (step < course.span[0] || step >= course.span[1])) return zoom(1);
  if (following || stepping) return;
  const { signal } = asking;
  stepping = true;
  showBusy();
  await showStep(signal).catch((error) => signal.aborted || fail(error));
  if (!signal.aborted) ((stepping = false), showBusy());
}

/** Plot so many times as many steps, about the cursor. */
export function zoom(factor) {
  const { steps } = course.timeline;
  const width = Math.max(8, Math.round(factor * (course.span ? course.span[1] - course.span[0] : steps)));
  const start = Math.max(0, Math.min(course.step - (width >> 1), steps - width));
  return follow({ span: width < steps ? [start, start + width] : null });
}

/** Send a change to the log, after any that is under way, and follow what it has become. */
export async function changeLog(method, options, changes) {
  const path = modelPath("log");
  const id = opened;
  document.body.classList.add("asking");
  try {
    const log = await inTurn(() => call(method, path, options));
    if (id === opened) follow({ log, ...changes });
  } finally {
    showBusy();
  }
}

export const AFRESH = { sequence: null, step: null, span: null };

function enter(name, value, set) {
  const { variable, lag } = state.model.dynamic.cards[name];
  const step = (course.cards?.step ?? course.step) - lag;
  if (set) throw new Error("A log holds what was observed, so a dynamic network takes no interventions here");
  if (step < 0) throw new Error("That card lies before the first step. Go to a later step to fill it in");
  return changeLog("PATCH", { body: { sequence: course.sequence, step, variable, value } });
}

divert({ applies: () => Boolean(state.model?.dynamic), enter, restart: () => follow() });

addEventListener("focus", async () => {
  const log = course.timeline && (await call("GET", modelPath("log")).catch(() => null));
  if (log && course.timeline && log.stamp !== course.log.stamp) follow();
});

on("model", () => {
  const { dynamic, id } = state.model ?? {};
  document.body.classList.toggle("dynamic", Boolean(dynamic));
  byId("timeline").hidden = !dynamic;
  if ((dynamic ? id : null) === opened) return;
  asking.abort();
  opened = dynamic ? id : null;
  const first = { log: null, timeline: null, cards: null, error: null, of: "filter", ...AFRESH };
  Object.assign(course, first, { ahead: Math.min(dynamic?.steps ?? USUAL_AHEAD, 1000) });
  if (dynamic) Object.assign(course, JSON.parse(sessionStorage.getItem(`course ${id}`)));
  update("course");
});
