// The Timeline pane: a bar for each run, to scale but for the gaps that are marked as shortened.

import { providerName } from "./agents.js";
import { h, svg } from "./dom.js";
import { clock, empty, isSameDay, percent, styled } from "./parts.js";

const COLUMN = 1 / 160; // Of the track: a few pixels.

export function timeline({ runs, kinds, gaps, ticks }, select) {
  if (!runs.length) return h("div.empty", empty("No times", "These logs do not say when things happened."));
  const placed = (element, left, width) => styled(element, { left: percent(left), width: percent(width) });
  const gap = ({ left, width, length }) => placed(h("i.gap", h("b", length)), left, width);
  const tick = (time) => h("time", !isSameDay(ticks[0], ticks.at(-1)) && weekday(time), clock(time));
  return h(
    "div.timeline",
    h("div.ticks", ticks.map(tick)),
    h("div.scale", gaps.map(gap)),
    runs.map((run) => row(run, kinds, select)),
  );
}

const weekday = (time) => `${new Date(time).toLocaleDateString([], { weekday: "short" })} `;

/** Segments too thin to tell apart would blend into one colour, so those that fit into a column share it. */
function columns(segments) {
  const found = [];
  for (const { kind, left, width } of segments.filter((segment) => segment.width)) {
    if (!found.length || left + width - found.at(-1).left > COLUMN) found.push({ left, total: 0, widths: {} });
    const column = found.at(-1);
    column.right = left + width;
    column.total += width;
    column.widths[kind] = (column.widths[kind] ?? 0) + width;
  }
  return found;
}

/** A path for each kind. In a column, they are stacked by their shares of its time. */
function stacked(segments, kinds) {
  const outlines = Object.fromEntries(kinds.map((kind) => [kind, ""]));
  for (const { left, right, total, widths } of columns(segments)) {
    let top = 0;
    for (const kind of kinds.filter((kind) => widths[kind])) {
      const bottom = top + widths[kind] / total;
      outlines[kind] += `M${left} ${top}H${right}V${bottom}H${left}z`;
      top = bottom;
    }
  }
  return kinds.map((kind) => ["path", { class: `time-${kind}`, d: outlines[kind] }]);
}

function row(run, kinds, select) {
  const paths = stacked(run.segments, Object.keys(kinds));
  const track = h("div.track", svg(["svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, paths]));
  const under = ({ clientX }) => {
    const { left, width } = track.getBoundingClientRect();
    const share = (clientX - left) / width;
    return run.segments.find((part) => part.left <= share && share <= part.left + part.width);
  };
  track.onpointermove = (event) => (track.title = under(event)?.title ?? "");
  track.onclick = (event) => select(`${run.id}:${under(event)?.event}`);
  const name = h(
    "button.who",
    { onclick: () => select(run.id), title: run.prompt },
    providerName(run.provider),
    h("span", run.prompt),
  );
  const parts = Object.entries(run.parts).map(([kind, length]) =>
    h("span", h(`i.time-${kind}`), `${kinds[kind]} `, h("b", length)),
  );
  return h("div.run", styled(name, { "--depth": Math.min(run.depth, 4) }), track, h("p.bar-key", parts));
}
