// The selected run's steps, beside what stands behind the selected shape.

import { address } from "./address.js";
import { agentName, providerName } from "./agents.js";
import { byId, h } from "./dom.js";
import { eventCard } from "./events.js";
import { Pane } from "./pane.js";
import { code, figures, section, stateBadge, stateNote, tokenBar, tokenKey } from "./parts.js";
import { NO_ROWS, StepList } from "./steps.js";

export class Inspector {
  #details = new Pane(byId("details"));
  #steps;
  #source;
  #actions;
  #item = null;

  /** The actions are `select` and `toggle`. */
  constructor(source, actions) {
    [this.#source, this.#actions] = [source, actions];
    this.#steps = new StepList(source, actions.select);
  }

  clear() {
    this.#item = null;
    this.#steps.clear();
    this.#details.say([]);
  }

  inspect(item) {
    const [before, { id, subject, isOpen }] = [this.#item, item];
    this.#item = item;
    const top = before ? 0 : Number(address.get("row"));
    if (before?.id === id) this.#steps.refresh();
    else if (subject.atEnd && !top) this.#steps.showEnd(subject.run, subject.eventCount);
    else this.#steps.show(subject.run, rowsOf(subject), top);
    if (before?.id === id && before.subject === subject && before.isOpen === isOpen) return;
    const render = (answer) => (RENDERERS[subject.kind] ?? step)(answer, this.#actions);
    this.#details.show(id, () => this.#load(item), render);
  }

  async #load({ id, subject, isOpen }) {
    const { kind, run, events } = subject;
    const ask = (question, given) => this.#source.ask(question, { run, ...given });
    const isWhole = kind === "run" || kind === "end";
    const [details, cards, launches] = await Promise.all([
      ask("run"),
      !isWhole && events.length ? ask("events", { indexes: events }) : [],
      kind === "unmatched_invocation" && ask("launches"),
    ]);
    const { provider, wait, gone } = details; // The rest changes with every step, which would redraw what is being read.
    return { ...subject, id, isOpen, cards, launches, run: isWhole ? details : { id: run, provider, wait, gone } };
  }
}

function rowsOf({ kind, events, first, last }) {
  if (kind === "fold") return [first, last];
  if (!events.length) return NO_ROWS;
  return [events[0], ["thought", "message", "system_note"].includes(kind) ? events.at(-1) : events[0]];
}

/** A long input would push the error out of sight. */
const failedFirst = (cards) => [...cards].sort((a, b) => b.failed - a.failed);

const logGone = (run) => run.gone && h("p.callout", "Its log is gone. This is what AgentBar kept.");

function step({ kind, title, detail, state, invocation, launches, cards, run }) {
  const isCollapsed = !kind.match(/call|invocation/) && cards.length > 1;
  return [
    h("h2", title, isCollapsed && ` ×${cards.length}`, state && stateBadge(state)),
    state && stateNote(state),
    logGone(run),
    launches && h("p.callout", h("b", "No child found. "), launches[invocation]),
    failedFirst(cards).map((card) => eventCard(card, title)),
    !cards.length && [code(run.wait || detail), h("p.quiet", `Answer it in ${agentName(run.provider)}.`)],
  ];
}

function fold({ id, title, detail, contents, isOpen }, { toggle }) {
  return [
    h(
      "h2",
      title,
      h("span.subtitle", detail),
      h("button.link", { onclick: () => toggle(id) }, isOpen ? "Fold" : "Open"),
    ),
    section("Routine steps, none of which failed", h("p.prose", contents)),
  ];
}

function edge({ title, confidence, evidence, ambiguous, failed, child, cards, run }, { select }) {
  const jump = (id, name) => h("button.link", { onclick: () => select(id) }, name);
  return [
    h("h2", title, h(`span.badge.${confidence}`, confidence), jump(run.id, "Parent"), jump(child, "Child")),
    failed && h("p.callout.state-failed", "✗ The call that launched it failed."),
    h("p.callout", h("b", "Evidence: "), evidence),
    ambiguous && h("p.callout.state-waiting_input", "Another match fitted equally well. The earliest was taken."),
    logGone(run),
    failedFirst(cards).map((card) => eventCard(card)),
  ];
}

function whole({ kind, detail, run }) {
  const files = run.changedFiles.map((path) => h("li", path));
  const unlisted = run.changedFileCount - files.length;
  return [
    h("h2", providerName(run.provider), stateBadge(run.state), h("span.subtitle", run.prompt)),
    stateNote(run.state),
    kind === "end" && detail !== run.state.note && detail && h(`p.callout.${run.state.class}`, detail),
    run.wait && h(`p.callout.${run.state.class}`, run.wait),
    logGone(run),
    figures(run.facts),
    "output" in run.tokens && [tokenBar(run.tokens), tokenKey(run.tokens)],
    run.costNote && h("p.quiet.spaced", run.costNote),
    run.resume && section("Resume", code(run.resume)),
    section(
      `Changed files (${run.changedFileCount.toLocaleString()})`,
      files.length
        ? h("ul.paths", files, unlisted > 0 && h("li", `and ${unlisted} more`))
        : h("p.quiet", "None recorded."),
    ),
    h(
      "dl.places",
      Object.entries(run.places).map(([name, value]) => [h("dt", name), h("dd", value)]),
    ),
  ];
}

const RENDERERS = { run: whole, end: whole, edge, fold };
