// Boxes and the paths of arcs, in the coordinates of the drawing.

export const boxOf = ([x, y], [width, height]) => ({
  x,
  y,
  width,
  height,
  left: x - width / 2,
  top: y - height / 2,
});
export const arcKey = (from, to) => JSON.stringify([from, to]);

/** A route from the server holds only while both its boxes keep this place and size. */
export const shapeKey = (a, b) => [a.x, a.y, a.width, a.height, b.x, b.y, b.width, b.height].join();

export function boundsOf(boxes) {
  const least = (measure) => boxes.reduce((low, box) => Math.min(low, measure(box)), Infinity);
  const [left, top] = [least((box) => box.left), least((box) => box.top)];
  const [right, bottom] = [-least((box) => -box.left - box.width), -least((box) => -box.top - box.height)];
  return boxOf([(left + right) / 2, (top + bottom) / 2], [right - left, bottom - top]);
}

export const overlap = (a, b) =>
  Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;

/** A route from edge to edge: a start, three points of a Bézier curve, and the arrow's tip. */
export function straight(a, b) {
  const [dx, dy] = [b.x - a.x || 0.01, b.y - a.y || 0.01];
  const inside = (box) => Math.min(box.width / 2 / Math.abs(dx), box.height / 2 / Math.abs(dy));
  const at = (share) => [a.x + share * dx, a.y + share * dy];
  const [start, end] = [at(inside(a)), at(1 - inside(b) - 8 / Math.hypot(dx, dy))];
  return [start, start, end, end, at(1 - inside(b))];
}

/** SVG paths for a route's line and for its arrowhead. */
export function pathsOf(route, directed) {
  const [[x, y], tip] = route.slice(-2);
  const line = `M${route[0]}C${route.slice(1, -1).join(" ")}`;
  if (!directed) return { line: `${line}L${tip}`, head: "" };
  const scale = 4 / (Math.hypot(tip[0] - x, tip[1] - y) || 1);
  const [across, down] = [(y - tip[1]) * scale, (tip[0] - x) * scale];
  return { line, head: `M${tip}L${x + across},${y + down}L${x - across},${y - down}Z` };
}
