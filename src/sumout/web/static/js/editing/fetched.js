// What a dialog edits, as the server has it.

import { call } from "../base/api.js";
import { modelPath } from "../base/store.js";
import { edit, inTurn } from "../files/models.js";

/** Gives a node's "grid" or "definition", and a function that makes an edit unless that has changed since. */
export async function fetched(part, node) {
  const get = () => inTurn(() => call("GET", modelPath(part), { query: { node: node.name } }));
  const found = await get();
  const first = JSON.stringify(found);
  async function apply(body) {
    if (JSON.stringify(await get()) !== first)
      throw new Error("This was changed in another window. Cancel, and open it again");
    await edit({ node: node.name, ...body });
  }
  return [found, apply];
}
