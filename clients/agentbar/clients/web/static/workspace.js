// One request: its heading, its graph and the panes below. A source answers `ask(question, arguments)`.

import { address } from "./address.js";
import { providerName } from "./agents.js";
import { findings } from "./analysis.js";
import { Changes } from "./changes.js";
import { byId, data, fill, h, svg } from "./dom.js";
import { Failures, Find } from "./finding.js";
import { Graph } from "./graph.js";
import { listen, onDrag } from "./input.js";
import { Inspector } from "./inspector.js";
import { showOverview } from "./overview.js";
import { Pane } from "./pane.js";
import { dotted, empty, figures, moment, stateBadge, warning } from "./parts.js";
import { timeline } from "./timeline.js";

const PANES = ["inspector", "timeline", "changes", "analysis"];
const CLOSED = "closed";

/** Dispatches "described" when its `request` changes. */
export class Workspace extends EventTarget {
  request = null;
  #findings = new Pane(byId("findings"));
  #timeline = new Pane(byId("timeline"));
  #arriving = true; // The address has yet to be followed.
  #source;
  #graph;
  #inspector;
  #changes;
  #find;

  constructor(source) {
    super();
    const graph = new Graph(source);
    const [select, point] = [(id) => this.select(id), (id) => graph.select(id)];
    [this.#source, this.#graph] = [source, graph];
    this.#inspector = new Inspector(source, { select, toggle: (id) => graph.toggle(id) });
    this.#changes = new Changes(source, point);
    this.#find = new Find(graph, select, (text) => source.ask("find", { run: this.request?.id, text }));
    graph.addEventListener("selected", () => this.#inspect());
    showOverview(graph);
    showLegend();
    makeResizable(byId("stage"));
    this.#listen(new Failures(graph, select));
    address.watch(() => this.#followAddress());
  }

  /** The first scene after the address has changed must be whole. */
  async show(scene) {
    const isArrival = this.#arriving || this.request?.id !== scene.request.id;
    this.#arriving = false;
    if (isArrival) this.#clear();
    this.#describe(scene.request);
    byId("notice").hidden = true;
    byId("request").classList.remove("blank");
    if (isArrival) {
      this.#arriving = true;
      this.#graph.update(scene);
      this.#arriving = false;
      await this.#graph.restore(scene.request);
      this.#find.restore();
    } else {
      await this.#graph.update(scene);
      this.#find.refresh();
    }
    this.#fillPane();
  }

  /** Puts a message in the request's place. */
  notice(title, advice) {
    this.#clear();
    fill(byId("summary"));
    byId("warnings").hidden = true;
    byId("request").classList.add("blank");
    fill(byId("notice"), empty(title, advice)).hidden = false;
    this.dispatchEvent(new Event("described"));
    this.#fillPane();
  }

  /** Selects an item, a run or `RUN:EVENT`, and shows it in the inspector. Returns whether the graph has it. */
  async select(id) {
    if (!this.#graph.holder(id)) return false;
    this.#openPane("inspector", { fill: false });
    return this.#graph.select(id);
  }

  #clear() {
    this.request = null;
    this.#graph.clear();
    this.#inspector.clear();
    this.#changes.clear();
    this.#timeline.say([]);
  }

  #listen(failures) {
    const opener = (name) => () => this.#openPane(name);
    listen(this.#graph, (id) => this.select(id), {
      ...Object.fromEntries(PANES.map((name) => [name[0], opener(name)])),
      Escape: opener(CLOSED),
      n: () => failures.move(1),
      p: () => failures.move(-1),
      "/": () => byId("find").select(),
      "?": () => byId("help").togglePopover(),
      "[": () => byId("prompt-previous")?.click(),
      "]": () => byId("prompt-next")?.click(),
    });
    for (const name of PANES) byId(`tab-${name}`).onclick = opener(name);
    byId("close").onclick = opener(CLOSED);
    byId("theme").onclick = switchTheme;
    byId("scope").onchange = ({ target }) => {
      address.set({ scope: target.value });
      this.#fillPane();
    };
  }

  #followAddress() {
    this.#arriving = true;
    document.documentElement.style.colorScheme = address.get("theme");
    byId("scope").value = address.get("scope");
    this.#openPane(address.get("pane") || "inspector", { fill: false });
  }

  #describe(request) {
    const { prompt, state, provider, project, branch, runs, time, facts, warnings } = request;
    this.request = request;
    const details = dotted(runs, project, branch, moment(time), state.estimated && state.note);
    const byline = h("p", stateBadge(state), providerName(provider), h("span", { title: details }, details));
    fill(byId("summary"), h("div", h("h1", { title: prompt }, prompt), byline), figures(facts));
    fill(byId("warnings"), warnings.map(warning)).hidden = !warnings.length;
    this.dispatchEvent(new Event("described"));
  }

  #openPane(opened, { fill = true } = {}) {
    for (const name of PANES) {
      byId(name).hidden = name !== opened;
      byId(`tab-${name}`).setAttribute("aria-selected", name === opened);
    }
    byId("close").hidden = opened === CLOSED;
    byId("request").classList.toggle("closed", opened === CLOSED);
    address.set({ pane: opened === "inspector" ? "" : opened });
    if (fill) this.#fillPane();
  }

  #inspect() {
    const item = this.#graph.selection ?? this.#graph.canvas.items.get(this.request?.id);
    if (item && !this.#arriving && !byId("inspector").hidden) this.#inspector.inspect(item);
  }

  #fillPane() {
    const run = this.request?.id;
    this.#inspect();
    this.#analyse(run, byId("scope").value);
    if (!run) return;
    const load = () => this.#source.ask("timeline", { run });
    this.#timeline.show(run, load, (answer) => timeline(answer, (id) => this.#graph.select(id)));
    this.#changes.show(run);
  }

  #analyse(run, days) {
    if (!run && !days) return this.#findings.say(h("div.empty", empty("No request", "Choose one, or a period.")));
    const goTo = async (id) => (await this.select(id)) || address.go(`#${id}`);
    const load = () => this.#source.ask("analysis", days ? { days } : { run });
    this.#findings.show(days || run, load, (found) => findings(found, goTo));
  }
}

function switchTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  address.set({ theme: address.get("theme") === opposite ? "" : opposite });
  document.documentElement.style.colorScheme = address.get("theme");
}

function showLegend() {
  const key = ([symbol, name]) => h("span", svg(["svg", { viewBox: "-19 -19 38 38" }, [symbol]]), name);
  fill(
    byId("legend"),
    data.legend.map((row) => h("div", row.map(key))),
  );
}

function makeResizable(stage) {
  onDrag(byId("grip"), (_, dy) => stage.style.setProperty("--height", `${stage.offsetHeight + dy}px`));
  byId("grip").addEventListener("pointerdown", ({ target, pointerId }) => target.setPointerCapture(pointerId));
}
