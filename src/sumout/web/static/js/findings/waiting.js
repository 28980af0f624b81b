// Showing that an answer is awaited: at once by a class of the page, and for a slow one by a second.

const PATIENCE = 500; // milliseconds
let timer = null;

/** A run of questions, of which each supersedes the last, counts as one wait. */
export function waiting(is) {
  const { classList } = document.body;
  classList.toggle("asking", is);
  if (is) timer ??= setTimeout(() => classList.add("slow"), PATIENCE);
  else {
    clearTimeout(timer);
    timer = null;
    classList.remove("slow");
  }
}
