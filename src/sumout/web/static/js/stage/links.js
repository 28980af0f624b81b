// A node's name as a link to its card.

import { h } from "../base/dom.js";
import { nameShown } from "../base/store.js";
import { reveal } from "./camera.js";

export const nodeLink = (name, text = nameShown(name)) => h("button.link", { onclick: () => reveal(name) }, text);
