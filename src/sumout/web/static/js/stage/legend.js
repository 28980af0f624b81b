// What floats over the stage: the legend and the zoom.

import { byId, fill, h, iconButton, repeating } from "../base/dom.js";
import { edit } from "../files/models.js";
import { camera, fit, onCamera, zoomBy } from "./camera.js";
import { isFar } from "./cards.js";

const key = (spec, text) => h("span", {}, h(spec), text);
const keys = { near: [key("i", "Belief, %"), key("i.was", "Prior")], far: [key("i", "Moved by the findings")] };
const level = h("span.number");
fill(byId("legend"), keys.near, keys.far, key("i.seen", "Observed"), key("i.set", "Set by intervention"));
fill(
  byId("zoom"),
  repeating(iconButton("minus", "Zoom out (−)", () => zoomBy(0.8))),
  level,
  repeating(iconButton("plus", "Zoom in (+)", () => zoomBy(1.25))),
  iconButton("fit", "Fit all in view (F)", () => fit()),
  iconButton("graph", "Arrange the nodes afresh", () => edit({ op: "arrange" }).then(() => fit())),
);

onCamera(() => {
  fill(level, `${Math.round(100 * camera.zoom)}%`);
  keys.near.forEach((each) => (each.hidden = isFar()));
  keys.far.forEach((each) => (each.hidden = !isFar()));
});
