// Dragging: the background pans, a card moves, and a card's handle draws an arc.
import { reach, update } from "../core/state.js";
import { move } from "../core/versions.js";
import { addArc, select } from "./actions.js";
import { boxAt, setView, toDrawing, view, zoomBy } from "./viewport.js";

/** What is being dragged, for the canvas to show: { name, centre } or { from, pointer, barred }. */
export const dragged = { card: null, arc: null };

/** Follow the pointer from `start` until it is let go. A press that hardly moves stays a click. */
function follow(start, onMove, onEnd = () => {}) {
  if (start.button !== 0) return;
  const listening = new AbortController();
  const on = (type, listener) =>
    addEventListener(type, listener, { signal: listening.signal, capture: true });
  let moved = false;
  on("pointermove", (event) => {
    const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
    if ((moved ||= Math.hypot(dx, dy) > 4)) onMove(dx, dy, event);
  });
  on("click", (event) => moved && event.stopPropagation());
  for (const type of ["pointerup", "pointercancel"])
    on(type, (event) => {
      onEnd(moved, event);
      setTimeout(() => listening.abort());
    });
}

export function pan(event) {
  if (event.target.closest(".card, .arc")) return;
  const { x, y } = view;
  follow(
    event,
    (dx, dy) => setView({ x: x + dx, y: y + dy }, true),
    (moved) => moved || select(null),
  );
}

export function wheel(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  zoomBy(Math.exp(-Math.max(-150, Math.min(150, pixels * (event.ctrlKey ? 5 : 1))) / 600), event);
}

export function dragCard(event, name) {
  if (event.target.closest("input, .handle")) return;
  const { x, y } = boxAt(name);
  const onMove = (dx, dy) => {
    dragged.card = { name, centre: [Math.round(x + dx / view.zoom), Math.round(y + dy / view.zoom)] };
    update();
  };
  follow(event, onMove, (moved) => {
    if (moved) move(name, dragged.card.centre);
    dragged.card = null;
  });
}

export function dragArc(event, from) {
  const barred = reach(from, (node) => node.parents); // an arc to one of these would close a cycle
  const onMove = (dx, dy, at) => {
    dragged.arc = { from, barred, pointer: toDrawing(at) };
    update();
  };
  follow(event, onMove, (moved, at) => {
    const to = document.elementFromPoint(at.clientX, at.clientY)?.closest(".card")?.dataset.name;
    if (moved && to !== undefined && to !== from) addArc(from, to);
    dragged.arc = null;
    update();
  });
}
