// Small pieces that several panes show.

import { h } from "./dom.js";

const COPIED_MS = 1200;

export const stateBadge = (state) =>
  h(`span.badge.${state.class}`, { title: state.note }, `${state.glyph} ${state.label}`);

export const section = (title, ...content) => h("section", h("h3", title), content);

export const empty = (title, advice) => [h("strong", title), h("p", advice)];

export const stateNote = (state) =>
  state.note && h(`p.callout.${state.class}`, state.estimated && h("b", "Estimated: "), state.note);

export const warning = (text) => h("p.warning", { title: text }, `⚠ ${text}`);

export const plural = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** Sets styles through the object model, which the content policy allows. */
export function styled(element, styles) {
  for (const [name, value] of Object.entries(styles)) element.style.setProperty(name, value);
  return element;
}

export const percent = (share) => `${share * 100}%`;

export const figures = (facts) =>
  h(
    "dl.figures",
    Object.entries(facts).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export function bar(shares, width = 1) {
  const part = ([share, title], position) =>
    styled(h(`i.part-${position}`, { title, hidden: !share }), { "flex-grow": share });
  return styled(h("div.bar", shares.map(part)), { width: percent(width) });
}

export const tokenBar = (tokens, width) =>
  bar(
    Object.entries(tokens).map(([name, count]) => [count, `${name}: ${count.toLocaleString()}`]),
    width,
  );

export const tokenKey = (tokens) =>
  h(
    "p.bar-key",
    Object.entries(tokens).map(([name, count], position) =>
      h("span", h(`i.part-${position}`), `${name} `, h("b", count.toLocaleString())),
    ),
  );

export function code(text) {
  const copy = h("button.copy", "Copy");
  copy.onclick = async () => {
    copy.textContent = await navigator.clipboard.writeText(text).then(
      () => "Copied",
      () => "Not allowed",
    );
    setTimeout(() => (copy.textContent = "Copy"), COPIED_MS);
  };
  return h("div.code", copy, h("pre", text));
}

const DIFF_LINES = { "+": "ins", "-": "del", "@": "span.hunk" };

export const diff = (hunks) =>
  h(
    "pre.diff",
    hunks
      .replace(/\n$/, "")
      .split("\n")
      .map((line) => h(DIFF_LINES[line[0]] ?? "span", line === "@@" ? "⋯" : line || " ")),
  );

export const clock = (time) => (time ? new Date(time).toLocaleTimeString([], { hourCycle: "h23" }) : "");

export const isSameDay = (a, b) => new Date(a).toDateString() === new Date(b).toDateString();

export function moment(time) {
  if (!time) return "";
  const [date, now] = [new Date(time), new Date()];
  if (isSameDay(date, now)) return date.toLocaleTimeString([], { timeStyle: "short", hourCycle: "h23" });
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString([], { year, month: "short", day: "numeric" });
}
