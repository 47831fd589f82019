// Shows who needs you, in the page and in its title, whatever else is open and also while the tab is hidden.

import { providerName } from "./agents.js";
import { byId, fill, h } from "./dom.js";
import { stateBadge } from "./parts.js";

const MAX_ROWS = 2;
const SHARED = "agentbar-active";

export class Alerts {
  #bridge;
  #waiting = [];
  #shown = null;
  #channel = new BroadcastChannel(SHARED);
  #hiding = null;

  constructor(bridge) {
    this.#bridge = bridge;
    this.#channel.onmessage = ({ data }) => document.hidden && this.update(data);
    document.addEventListener("visibilitychange", () => this.#listenWhileHidden());
    this.#listenWhileHidden();
  }

  update({ requests }) {
    this.#waiting = requests.filter((request) => request.waitingRun);
    this.show(this.#shown);
  }

  /** The wait of the request in the workspace comes first. */
  show(request) {
    this.#shown = request;
    const [first] = this.#waiting;
    const subject = request && `${first ? "" : `${request.state.glyph} `}${request.prompt.slice(0, 80)}`;
    const alarm = first && `(${this.#waiting.length}) ${first.state.glyph} ${first.state.label}`;
    document.title = [alarm, subject, "AgentBar"].filter(Boolean).join(" · ");
    const isOwn = ({ id }) => id === request?.id;
    const waiting = [...(request?.waitingRun ? [request] : []), ...this.#waiting.filter((other) => !isOwn(other))];
    const rows = waiting.slice(0, MAX_ROWS).map((other) => this.#row(other));
    if (waiting.length > MAX_ROWS) rows.at(-1).append(h("span", `and ${waiting.length - MAX_ROWS} more`));
    fill(byId("alerts"), rows);
  }

  #row({ id, state, provider, folder, wait, waitingRun }) {
    const show = h("a.link", { href: `#${id}?sel=${waitingRun}:wait&pane=` }, "Show");
    const parts = [stateBadge(state), providerName(provider), h("span", folder), h("code", wait)];
    return h("p.alert", parts, show, this.#bridge.jumpButton(waitingRun));
  }

  /** Hidden tabs share one connection: whichever holds the lock listens for all. Timers would be throttled. */
  #listenWhileHidden() {
    this.#hiding?.abort();
    if (!document.hidden) return;
    const { signal } = (this.#hiding = new AbortController());
    const listen = async () => {
      if (signal.aborted) return;
      const feed = new EventSource("feed?only=active");
      feed.addEventListener("active", ({ data }) => {
        this.update(JSON.parse(data));
        this.#channel.postMessage(JSON.parse(data));
      });
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      feed.close();
    };
    navigator.locks.request(SHARED, { signal }, listen).catch(() => {}); // It was shown again before its turn.
  }
}
