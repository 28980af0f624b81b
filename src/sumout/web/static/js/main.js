// Starting the page, and switching between the opening page and a model.

import { messageOf } from "./base/api.js";
import { toast } from "./base/dialogs.js";
import { byId } from "./base/dom.js";
import "./base/focus.js";
import "./base/repeats.js";
import { on, state } from "./base/store.js";
import { showHome } from "./files/home.js";
import { refresh } from "./files/models.js";
import { start } from "./files/route.js";
import "./findings/status.js";
import "./panel/panel.js";
import { firstView } from "./stage/camera.js";
import "./stage/gestures.js";
import "./stage/legend.js";
import "./toolbar.js";

// Whatever fails, and has no better place to say so, says so here.
addEventListener("unhandledrejection", (event) => {
  toast(messageOf(event.reason), true);
  if (!(event.reason instanceof TypeError)) event.preventDefault();
});
addEventListener("focus", () => (state.model ? refresh() : showHome()).catch(() => {}));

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

// Keys that are typed while the dialog for a new node is still loading would act on the network.
start().then(() => setTimeout(() => import("./editing/adding.js").catch(() => {}), 1000));
