// Opening and editing the model. The server holds it and its history, so a reload loses nothing.

import { call } from "../base/api.js";
import { modelPath, state, update } from "../base/store.js";
import { currentFindings, forget, onStale, restart, storedFindings } from "../findings/findings.js";
import { following } from "../findings/following.js";

/** What belongs to one model, and so starts afresh with the next. */
const FRESH = {
  other: null,
  cursor: null,
  editing: false,
  intervening: false,
  samples: null,
  assumeCausal: false,
  deciding: {},
};

let queue = Promise.resolve();

/** Run after every change that is under way, so that each is made to the revision that the last one left. */
export function inTurn(work) {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}

export const closeView = () =>
  inTurn(() => {
    forget();
    update("model", { model: null, nodes: new Map(), target: null, other: null });
  });

export const show = (model, { target = null } = {}) =>
  inTurn(() => {
    // After a restart, `main` may be another model than the one that this tab's findings were for.
    const isKnown = sessionStorage.getItem(`name ${model.id}`) === model.name;
    forget();
    Object.assign(state, FRESH, { target });
    take(model);
    update("beliefs");
    restart(isKnown ? storedFindings(model.id) : new Map());
  });

export const open = async (id, options) => show(await call("GET", `models/${encodeURIComponent(id)}`), options);

function take(model) {
  const nodes = new Map(model.nodes.map((node) => [node.name, node]));
  for (const role of ["target", "other", "cursor"]) if (!nodes.has(state[role])) state[role] = null;
  sessionStorage.setItem(`name ${model.id}`, model.name);
  update("model", { model, nodes, path: [] });
}

function revised(model, findings = currentFindings()) {
  forget();
  take(model);
  restart(findings);
}

/** Catch up with what another window, a save or a download has done. */
export const refresh = () =>
  inTurn(async () => {
    if (!state.model) return;
    const model = await call("GET", `models/${state.model.id}`);
    if (model.id !== state.model?.id) return;
    if (model.revision !== state.model.revision || model.name !== state.model.name) revised(model);
    else update("marks", { model });
  });

onStale(refresh);

/** An edit that is given as a function is made when its turn comes, and so sees a name that has just been changed. */
function change(verb, edit) {
  return inTurn(async () => {
    const body = typeof edit === "function" ? edit() : edit;
    if (!body && !state.model[`can_${verb}`]) return;
    const model = await call("POST", modelPath(verb), { body, query: { revision: state.model.revision } });
    if (model.id !== state.model?.id) return;
    if ((body?.op === "move" && !model.dynamic) || body?.op.endsWith("_scenario")) update("marks", { model });
    else revised(model, following({ body, model }));
  }).catch((error) => {
    if (error.kind === "Stale") refresh();
    throw error;
  });
}

export const edit = (body) => change("edit", body);
export const undo = () => change("undo");
export const redo = () => change("redo");
