// Leads to the steps that failed, and to those that hold some words.

import { address } from "./address.js";
import { byId } from "./dom.js";
import { coalesced } from "./pane.js";

const around = (place, count) => (place + count) % count;

export class Failures {
  #graph;
  #select;

  constructor(graph, select) {
    [this.#graph, this.#select] = [graph, select];
    for (const name of ["drawn", "selected"]) graph.addEventListener(name, () => this.#count());
    byId("failed-previous").onclick = () => this.move(-1);
    byId("failed-next").onclick = byId("failed-count").onclick = () => this.move(1);
  }

  /** To the nearest one in that direction from the selection, and round again at the end. */
  move(direction) {
    const stops = direction > 0 ? this.#graph.stops : this.#graph.stops.reverse();
    const next = stops.slice(stops.indexOf(this.#graph.selection) + 1).find(hasFailed) ?? stops.find(hasFailed);
    if (next) this.#select(next.id);
  }

  #count() {
    const failed = this.#graph.stops.filter(hasFailed);
    const place = failed.indexOf(this.#graph.selection) + 1;
    byId("failed").hidden = !failed.length;
    byId("failed-count").textContent = `✗ ${place ? `${place} of ` : ""}${failed.length.toLocaleString()} failed`;
  }
}

const hasFailed = ({ subject }) => subject.mark === "state-failed";

export class Find {
  #box = byId("find");
  #graph;
  #select;
  #ask;
  #answer = { text: "", found: [], more: false };
  #place = -1;
  #wanted = 0; // A move that was asked for before the answer had come.
  refresh = coalesced(() => this.#search());

  constructor(graph, select, ask) {
    [this.#graph, this.#select, this.#ask] = [graph, select, ask];
    graph.addEventListener("drawn", () => this.#mark());
    this.#box.oninput = () => {
      address.set({ find: this.#box.value });
      this.refresh();
    };
    this.#box.onkeydown = ({ key, shiftKey }) => {
      if (key === "Enter") this.move(shiftKey ? -1 : 1);
      if (key === "Escape") byId("viewport").focus();
    };
  }

  restore() {
    this.#box.value = address.get("find");
    this.#answer = { text: "", found: [], more: false };
    this.refresh();
  }

  move(direction) {
    const { text, found } = this.#answer;
    this.#wanted = text === this.#box.value.trim() ? 0 : direction;
    if (this.#wanted || !found.length) return;
    this.#place = around(this.#place < 0 && direction < 0 ? -1 : this.#place + direction, found.length);
    this.#select(found[this.#place]);
    this.#count();
  }

  async #search() {
    const text = this.#box.value.trim();
    if (!text && !this.#answer.text && !this.#graph.canvas.found.size) return this.#count();
    const nothing = { found: [], more: false };
    const answer = text ? await this.#ask(text).catch(() => nothing) : nothing;
    if (text !== this.#answer.text) this.#place = -1;
    this.#answer = { text, ...answer };
    this.#graph.dispatchEvent(new Event("drawn"));
    this.#count();
    if (this.#wanted) this.move(this.#wanted);
  }

  #mark() {
    const { canvas } = this.#graph;
    if (!canvas.found.size && !this.#answer.found.length) return;
    canvas.found = new Set(this.#answer.found.map((id) => this.#graph.holder(id)?.id));
    canvas.paint();
  }

  #count() {
    const { text, found, more } = this.#answer;
    const total = `${found.length.toLocaleString()}${more ? "+" : ""}`;
    byId("find-count").textContent = text && (this.#place < 0 ? `${total} found` : `${this.#place + 1} of ${total}`);
  }
}
