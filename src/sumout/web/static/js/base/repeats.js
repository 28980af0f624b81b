// A button acts once, however it is double-clicked or held down. One that is meant to repeat has `data-repeats`.

const actsOnce = (event) => event.target.closest?.("button:not([data-repeats])");

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// The first click may take its button away, so the later ones are dropped whatever they land on.
let acted = false;
for (const type of ["mousedown", "click", "dblclick"]) {
  const guard = (event) => {
    if (event.detail > 1 && acted) swallow(event);
    else if (event.detail === 1 && type === "click") acted = Boolean(actsOnce(event));
  };
  addEventListener(type, guard, { capture: true });
}

addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && actsOnce(event) && swallow(event), {
  capture: true,
});
