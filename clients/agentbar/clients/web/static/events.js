// One event's text.

import { h } from "./dom.js";
import { clock, code, diff } from "./parts.js";
import { prose } from "./prose.js";

const FORMS = { tool_call: code, tool_result: code, message: prose, thought: prose };

/** Its heading is left out where `title` has just said the same. */
export function eventCard(event, title) {
  const name = event.failed ? h("span.state-failed", "✗ Error") : event.heading !== title && event.heading;
  return h(`section.event.${event.kind}`, h("h3", name, h("time", clock(event.time))), body(event));
}

function body({ kind, text, edits, caveat }) {
  const nothing = kind === "thought" ? "The log keeps no text of this thought." : "No text.";
  const shown = FORMS[kind]?.(text) ?? h("p.prose", text);
  return [
    edits.map(({ path, hunks }) => h("div.edit", h("p.path", path), hunks && diff(hunks))),
    text ? shown : !edits.length && !caveat && h("p.quiet", nothing),
    caveat && h("p.quiet", caveat),
  ];
}
