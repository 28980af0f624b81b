// Keeping a dialog's changes from being lost to a stray Esc or a reload.

/** Options for `dialog`. `say` shows a message in it. */
export function unapplied(isChanged, say) {
  const guard = (event) => isChanged() && event.preventDefault();
  let warned = false;
  function mayClose() {
    if (!isChanged() || warned) return true;
    say("Your changes have not been applied. Cancel once more to discard them.");
    warned = true;
    return false;
  }
  addEventListener("beforeunload", guard);
  return { mayClose, onclose: () => removeEventListener("beforeunload", guard) };
}
