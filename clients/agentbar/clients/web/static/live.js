// Starts the live page. The address names the run, and the bridge's feed brings every change.

import { address } from "./address.js";
import { introduce } from "./agents.js";
import { Alerts } from "./alerts.js";
import { bridge, ENDED } from "./bridge.js";
import { buttonReleased, byId, fill, h } from "./dom.js";
import { announceChange } from "./pane.js";
import { showSession } from "./session.js";
import { Sidebar } from "./sidebar.js";
import { Workspace } from "./workspace.js";

const RESTART = "Start it with “agentbarctl sync”, and this page carries on by itself.";
const NO_RUNS =
  "Ask a coding agent for something. If you already have, “agentbarctl doctor” says where logs are sought.";

const workspace = new Workspace(bridge);
const sidebar = new Sidebar(bridge);
const alerts = new Alerts(bridge);
let feed = null;
let latestView = null;

const RECEIVERS = {
  agents(known) {
    introduce(known);
    sidebar.listAgents();
  },
  active(view) {
    latestView = view;
    report(view.indexing || "live");
    sidebar.update(view);
    alerts.update(view);
    showFirst();
  },
  changed() {
    announceChange();
    showFirst();
  },
  graph: (scene) => workspace.show(scene),
  down(message) {
    report("offline", `${message} ${RESTART}`);
    alerts.update({ requests: [] });
  },
  problem: (message) => workspace.notice("This request cannot be shown", message),
};

function report(status, trouble = "") {
  fill(byId("connection"), h(trouble ? "i.state-failed" : "i.state-completed", "●"), status);
  fill(byId("banner"), trouble).hidden = !trouble;
}

async function showFirst() {
  if (address.run || !latestView) return;
  const first = latestView.requests[0]?.id ?? (await bridge.ask("latest", {}).catch(() => null));
  if (address.run) return;
  if (first) address.go(`#${first}`, { replace: true });
  else if (latestView.indexing) workspace.notice("Reading the agents’ logs", "Requests appear as they are found.");
  else workspace.notice("No runs yet", NO_RUNS);
}

/** A hidden tab hangs up, because a browser allows one server only six connections. Its alerts go on. */
function subscribe() {
  feed?.close();
  if (document.hidden) return;
  feed = new EventSource(`feed?${new URLSearchParams({ run: address.run })}`);
  feed.onerror = () => report("closed", ENDED);
  for (const [name, receive] of Object.entries(RECEIVERS)) {
    feed.addEventListener(name, (event) =>
      buttonReleased().then(() => event.target === feed && receive(JSON.parse(event.data))),
    );
  }
}

workspace.addEventListener("described", () => {
  sidebar.mark(workspace.request);
  alerts.show(workspace.request);
  showSession(bridge, workspace.request);
});
document.addEventListener("visibilitychange", subscribe);
byId("scope").hidden = false;
address.watch(subscribe);
