// A view is {element, paint, stop}. `paint` shows the present beliefs, and `stop` ends what it has under way.

/** Several views as one. A part that does not apply is falsy, and one that never changes needs only its element. */
export function joined(...parts) {
  const views = parts.filter(Boolean);
  const each = (verb) => () => views.forEach((view) => view[verb]?.());
  return { element: views.map((view) => view.element), paint: each("paint"), stop: each("stop") };
}
