// Starting the page, and switching between the opening page and a model.

import { call } from "./base/api.js";
import { toast } from "./base/dialogs.js";
import { byId } from "./base/dom.js";
import "./base/repeats.js";
import { on, state } from "./base/store.js";
import { showHome } from "./files/home.js";
import { closeView, open, refresh } from "./files/models.js";
import "./findings/status.js";
import "./panel/panel.js";
import { firstView } from "./stage/camera.js";
import "./stage/gestures.js";
import "./stage/legend.js";
import { resumeJob } from "./tables/tables.js";
import "./toolbar.js";

// Whatever fails, and has no better place to say so, says so here.
addEventListener("unhandledrejection", (event) => {
  toast(event.reason.message, true);
  if (!(event.reason instanceof TypeError)) event.preventDefault();
});
addEventListener("focus", () => refresh().catch(() => {}));

let shown = null;
on("model", () => {
  const id = state.model?.id ?? null;
  byId("home").hidden = id !== null;
  byId("bench").hidden = id === null;
  if (id === null) showHome();
  else if (id !== shown) {
    firstView();
    byId("stage").focus({ focusVisible: false });
  }
  shown = id;
});

const models = await call("GET", "models");
const id = [location.hash.slice(1), "main"].find((wanted) => models.some((model) => model.id === wanted));
await (id ? open(id) : closeView());
resumeJob();
