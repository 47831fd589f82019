// The whole graph in one strip: a line for each run, marks for what stands out, and a frame around what is in sight.

import { byId, fill, svg } from "./dom.js";

export function showOverview(graph) {
  const { canvas } = graph;
  const strip = byId("overview");
  const frame = svg(["rect", { class: "frame" }]);

  const draw = () => {
    const paths = new Map();
    const add = (classes, d) => paths.set(classes, (paths.get(classes) ?? "") + d);
    const reach = Math.max(canvas.height / 6, 40);
    for (const { id, at, box, lane, subject } of canvas.items.values()) {
      if (lane) add(`lane ${lane}`, `M${box[0]} ${(box[1] + box[3]) / 2}H${box[2]}`);
      const mark = canvas.found.has(id) ? "found" : subject?.mark;
      if (mark) add(`mark ${mark}`, `M${at[0]} ${at[1] - reach}v${2 * reach}`);
    }
    strip.setAttribute("viewBox", `0 0 ${canvas.width} ${canvas.height}`);
    fill(
      strip,
      frame,
      [...paths].sort().map(([classes, d]) => svg(["path", { class: classes, d }])),
    );
  };
  const follow = () => {
    const [left, top, right, bottom] = canvas.sight;
    const [width, height] = [Math.min(right, canvas.width) - left, Math.min(bottom, canvas.height) - top];
    const box = { x: left, y: top, width: Math.max(width, 0), height: Math.max(height, 0) };
    for (const [name, value] of Object.entries(box)) frame.setAttribute(name, value);
  };
  const centre = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(strip.getScreenCTM().inverse());
    const [left, top, right, bottom] = canvas.sight;
    canvas.scrollTo(x - (right - left) / 2, y - (bottom - top) / 2);
  };

  graph.addEventListener("drawn", draw);
  canvas.addEventListener("moved", follow);
  strip.onpointermove = (event) => strip.hasPointerCapture(event.pointerId) && centre(event);
  strip.onpointerdown = (event) => {
    strip.setPointerCapture(event.pointerId);
    centre(event);
  };
}
