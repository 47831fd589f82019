// The sidebar's rows: an active request with its children, and a session with what a search found in it.

import { providerName } from "./agents.js";
import { h } from "./dom.js";
import { dotted, moment, stateBadge, styled, warning } from "./parts.js";

const MAX_CHILDREN = 6;
const MAX_INDENT = 4;

export function requestRow(request, bridge) {
  const { id, state, time, title, prompt, wait, warnings, provider, folder, branch, runs, children } = request;
  const urgentFirst = children.toSorted((a, b) => a.urgency - b.urgency).slice(0, MAX_CHILDREN);
  const unlisted = children.length - urgentFirst.length;
  const row = h(
    "div.request",
    h(
      "a",
      { href: `#${id}` },
      h("p.meta", stateBadge(state), h("time", moment(time))),
      h("p.asked", title || prompt),
      title && title !== prompt && h("p.meta", h("span", `› ${prompt}`)),
      wait && h("code", wait),
      warnings.map(warning),
      h("p.meta", providerName(provider), h("span", dotted(folder, branch, runs))),
    ),
    request.hasTerminal && bridge.jumpButton(request.waitingRun || id),
    children.filter((child) => urgentFirst.includes(child)).map(childRow),
    unlisted > 0 && h("a.child", { href: `#${id}` }, `and ${unlisted} more`),
  );
  row.dataset.request = id;
  return row;
}

function childRow({ id, state, provider, prompt, depth }) {
  const label = { title: `${state.label} ${state.note}`, ariaLabel: state.label };
  const glyph = h(`i.${state.class}`, label, state.glyph, state.estimated && "?");
  const row = h("a.child", { href: `#${id}` }, glyph, providerName(provider), h("span", prompt));
  return styled(row, { "--depth": Math.min(depth - 1, MAX_INDENT) });
}

export function sessionRow({ session, target, state, time, title, provider, folder, branch, prompts, cost, hits }) {
  const row = h(
    "div.request",
    h(
      "a",
      { href: `#${target}` },
      h("p.meta", stateBadge(state), h("span", cost), h("time", moment(time))),
      h("p.asked", title),
      h("p.meta", providerName(provider), h("span", dotted(prompts, folder, branch))),
    ),
    hits.map(hitRow),
  );
  row.dataset.session = session;
  return row;
}

/** Every second piece of a snippet is a match. */
function hitRow({ target, where, pieces }) {
  const snippet = pieces.map((piece, place) => (place % 2 ? h("mark", piece) : piece));
  return h("a.hit", { href: `#${target}` }, h("small", where), h("span", snippet));
}
