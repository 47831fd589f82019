// The graph of one request: which folds are open and what is selected, as the address has them.

import { address } from "./address.js";
import { Canvas } from "./canvas.js";
import { unfold } from "./folds.js";

/** Dispatches "drawn" when its items change, and "selected" when the selection or what it stands for does. */
export class Graph extends EventTarget {
  canvas = new Canvas();
  #source;
  #scene = { items: new Map(), width: 0, height: 0 };
  #opened = new Map(); // By a fold's id: its steps, and the fold as it was when they were drawn.
  #visited = null; // A fold that is open only because the selection is inside it.
  #turn = 0;
  #isSettled = false; // The address has been followed, so it may be written.

  constructor(source) {
    super();
    this.#source = source;
    this.canvas.addEventListener("moved", () => this.#record());
  }

  get selection() {
    return this.canvas.items.get(this.canvas.selected);
  }

  /** The shapes that can be selected, in time order. */
  get stops() {
    return [...this.canvas.items.values()].filter((item) => item.at).sort((a, b) => a.at[0] - b.at[0]);
  }

  /** `ids` names every item, and `items` holds those that may have changed. */
  async update({ width, height, items, ids }) {
    const { canvas, selection } = this;
    const followsEnd = this.#isSettled && !selection && canvas.sight[2] >= canvas.width - 2;
    const known = new Map([...this.#scene.items, ...items.map((item) => [item.id, item])]);
    this.#scene = { items: new Map(ids.map((id) => [id, known.get(id)])), width, height };
    const wasInSight = selection && selection.at[0] > canvas.sight[0] && selection.at[0] < canvas.sight[2];
    this.#draw();
    if (followsEnd) canvas.scrollTo(canvas.width, canvas.sight[1]);
    if (selection && !this.selection) await this.select(successor(selection), { reveal: wasInSight });
    else this.dispatchEvent(new Event("selected"));
    const grown = [...this.#opened].filter(([id, { fold }]) => this.#scene.items.get(id) !== fold);
    if (grown.length) await this.#open(grown.map(([id]) => id));
  }

  /** Forgets the request. The address is left alone until `restore`. */
  clear() {
    this.#isSettled = false;
    this.#opened.clear();
    this.canvas.select(null);
    return this.update({ width: 0, height: 0, items: [], ids: [] });
  }

  /** Follows the address. Where it says nothing, shows the beginning or, while the request is at work, the end. */
  async restore(request) {
    const { canvas } = this;
    const [open, wanted, zoom, x, y] = ["open", "sel", "zoom", "x", "y"].map(address.get);
    const selected = wanted || (request.id.startsWith(address.run) || zoom ? "" : address.run);
    if (open) await this.#open(open.split(","));
    zoom ? canvas.zoomTo(zoom / 100) : canvas.begin();
    if (!zoom && request.live) canvas.reveal(this.stops.at(-1));
    if (selected) await this.select(selected, { reveal: !zoom });
    if (zoom) canvas.scrollTo(Number(x), Number(y));
    this.#isSettled = true;
    canvas.paint();
  }

  /** Takes an item's id, or `RUN:EVENT`, and opens the fold that holds it. Returns whether there is such a thing. */
  async select(id, { reveal = true } = {}) {
    const turn = ++this.#turn;
    let item = this.holder(id);
    if (item && item.id !== id && item.subject.kind === "fold" && !item.isOpen) {
      await this.#open([item.id]);
      if (turn !== this.#turn) return true;
      this.#leave(item.id);
      this.#visited = item.id;
      item = this.holder(id);
    }
    if (!item) return false;
    this.canvas.select(item.id);
    this.#leave(item.within ?? item.id);
    if (reveal) this.canvas.reveal(this.selection);
    this.dispatchEvent(new Event("selected"));
    return true;
  }

  async toggle(id) {
    if (this.#scene.items.get(id)?.subject.kind !== "fold") return;
    if (this.#visited === id) this.#visited = null;
    if (!this.#opened.delete(id)) await this.#open([id]);
    else this.#draw();
    this.dispatchEvent(new Event("selected"));
  }

  /** The item with this id, or the one that stands for the event `RUN:EVENT`, or else that run's. */
  holder(id) {
    const { items } = this.canvas;
    if (items.has(id)) return items.get(id);
    const [run, event] = id.split(":");
    if (event === "wait") return this.stops.findLast((stop) => isApprovalOf(run, stop)) ?? items.get(run);
    const index = Number(event);
    let fold;
    for (const item of items.values()) {
      if (item.subject?.run !== run) continue;
      if (item.subject.events.includes(index)) return item;
      if (item.subject.first <= index && index <= item.subject.last) fold = item;
    }
    return fold ?? items.get(run);
  }

  #leave(staying) {
    if (!this.#visited || this.#visited === staying) return;
    this.#opened.delete(this.#visited);
    this.#visited = null;
    this.#draw();
  }

  async #open(ids) {
    const load = async (id) => {
      const fold = this.#scene.items.get(id);
      if (!fold) return this.#opened.delete(id);
      const { run, first, last } = fold.subject;
      const steps = await this.#source.ask("steps", { run, first, last }).catch(() => null); // The banner says why.
      if (steps) this.#opened.set(id, { ...steps, fold });
    };
    await Promise.all(ids.map(load));
    this.#draw();
  }

  #draw() {
    const { items, added } = unfold([...this.#scene.items.values()], this.#opened);
    this.canvas.update(items, this.#scene.width + added, this.#scene.height);
    this.dispatchEvent(new Event("drawn"));
  }

  #record() {
    const { zoom, sight, selected } = this.canvas;
    if (!this.#isSettled || !sight[2]) return;
    const open = [...this.#opened.keys()].filter((id) => id !== this.#visited).join();
    const [x, y] = sight.map(Math.round);
    address.set({ sel: selected, open, zoom: Math.round(zoom * 1000) / 10, x, y });
  }
}

/** A step may since have been folded or have given way to a child, and a wait that is over gives way to its run. */
const successor = ({ subject }) => `${subject.run}:${subject.events[0] ?? subject.first}`;

const isApprovalOf = (run, { subject }) => subject.run === run && subject.kind === "approval_wait";
