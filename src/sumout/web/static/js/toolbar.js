// The bar along the top.

import { byId, fill, h, icon, iconButton, repeating } from "./base/dom.js";
import { nodePicker } from "./base/picker.js";
import { choose, on, state } from "./base/store.js";
import { addNode } from "./editing/actions.js";
import { name, saving, unsaved } from "./files/controls.js";
import { chooseFile } from "./files/files.js";
import { closeView, redo, undo } from "./files/models.js";
import { recolour } from "./stage/backdrop.js";
import { reveal } from "./stage/camera.js";
import { showKeys } from "./stage/keys.js";
import { jobsButton } from "./tables/jobs.js";

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  recolour();
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (localStorage.getItem("theme") || system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", theme === system ? "" : theme); // back at the system's, it follows the system again
  setTheme(localStorage.getItem("theme"));
}

function find(name) {
  choose(name);
  reveal(name);
  byId("stage").focus();
}

const offerDownload = async () => (await import("./files/saving.js")).offerDownload();

const tool = (name, text, title, onclick) =>
  h("button.quiet", { title, "aria-label": text, onclick }, icon(name), h("span.wide", {}, text));
const rule = () => h("span.rule");
const [undoing, redoing] = [iconButton("undo", "Undo (Ctrl Z)", undo), iconButton("redo", "Redo (Ctrl Shift Z)", redo)];

const forModel = (...parts) => parts.map((part) => (part.classList.add("for-model"), part));
const roomy = (part) => (part.classList.add("roomy"), part); // a phone does without it

const tools = [
  nodePicker("Find a node", find),
  rule(),
  repeating(undoing),
  repeating(redoing),
  tool("plus", "Node", "Add a node (N)", () => addNode()),
  rule(),
  roomy(tool("folder", "Open", "Open another model or an example", closeView)),
  tool("table", "Data", "Learn from a table, or score its rows", () => chooseFile(true)),
  tool("download", "Download", "Download the model in any format", offerDownload),
  iconButton("panel", "Show or hide the side panel", () => (byId("panel").hidden = !byId("panel").hidden)),
];

fill(
  byId("toolbar"),
  h(
    "button.quiet.brand",
    { title: "All models and examples", "aria-label": "sumout", onclick: closeView },
    h("img", { src: "static/icon.svg", alt: "" }),
    h("span.wide-word", {}, "sumout"),
  ),
  forModel(rule(), name, unsaved),
  h(".grow"),
  forModel(h(".tools", {}, tools), saving, rule(), roomy(iconButton("keys", "Keys (?)", showKeys))),
  jobsButton,
  iconButton("theme", "Switch between light and dark", switchTheme),
);
byId("toolbar").classList.add("on-home");
setTheme(localStorage.getItem("theme") ?? "");

on("model marks", () => {
  const { model } = state;
  byId("toolbar").classList.toggle("on-home", !model);
  document.title = model ? `${model.name} · sumout` : "sumout";
  if (!model) return;
  undoing.ariaDisabled = !model.can_undo; // a button that is truly disabled would drop the focus
  redoing.ariaDisabled = !model.can_redo;
});
