// The little Markdown that makes an agent's words easier to read. It only ever becomes text in a few plain elements.

import { h } from "./dom.js";

const INLINE = /`([^`\n]+)`|\*\*([^*\n]+)\*\*/;
const BLOCK = /^ *```.*\n([^]*?)(?:\n *``` *$\n?|(?![^]))|^#{1,6} (.+)$/m;

/** Splitting at a pattern with two groups gives plain text, the first group and the second in turn. */
const marked = (text, pattern, forms) => text.split(pattern).map((piece, place) => piece && forms[place % 3](piece));

export const inline = (text) =>
  marked(text, INLINE, [String, (code) => h("code", code), (bold) => h("b", inline(bold))]);

export const prose = (text) =>
  h("div.prose", marked(text, BLOCK, [inline, (code) => h("pre.code", code), (heading) => h("b", inline(heading))]));
