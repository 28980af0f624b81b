// The address and the browser's history. Home lies beneath every model, so Back leads there and Forward returns.

import { call } from "../base/api.js";
import { byId } from "../base/dom.js";
import { on, state } from "../base/store.js";
import { closeView, open } from "./models.js";

const HOME = "#home";
const shown = () => (state.model ? `#${state.model.id}` : HOME);

function record() {
  if (location.hash === shown()) return;
  if (state.model && location.hash !== HOME) history.replaceState({}, "", shown());
  else history.pushState({}, "", shown());
}

async function follow() {
  for (const dialog of [...document.querySelectorAll("dialog[open]")].reverse())
    dialog.dispatchEvent(new Event("cancel", { cancelable: true }));
  if (document.querySelector("dialog[open]")) return history.pushState({}, "", shown()); // it holds something typed
  if (location.hash === shown()) return;
  byId("stage").focus(); // which sends what was typed in the side panel
  if ([HOME, ""].includes(location.hash)) return closeView();
  try {
    await open(location.hash.slice(1));
  } catch (error) {
    history.replaceState({}, "", shown());
    throw error;
  }
}

/** Show what the address names, or else the model that the server was started with. */
export async function start() {
  const models = await call("GET", "models").catch(() => []); // the opening page then says what is wrong
  const wanted = location.hash === HOME ? [] : [location.hash.slice(1), "main"];
  const id = wanted.find((each) => models.some((model) => model.id === each));
  if (!history.state || location.hash !== `#${id}`) history.replaceState({}, "", HOME);
  on("model", record);
  addEventListener("popstate", follow);
  try {
    if (id) await open(id);
  } finally {
    if (!state.model) closeView();
  }
  const work = id === "main" && (await call("GET", "unsaved")).find((each) => each.of_main);
  if (work) (await import("./recovery.js")).offerBack(work);
}
