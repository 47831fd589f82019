// What the page shows is kept in its address, `#RUN?name=value&…`, so that Reload, Back and a copied link restore it.

const WRITE_MS = 120; // Browsers refuse a page that rewrites its address much faster.
const OF_ONE_REQUEST = ["sel", "open", "zoom", "x", "y", "row", "find", "file", "files", "diffs"];

const watchers = [];
let run, values, resting, isStale;

function parse(hash) {
  const [name, query] = hash.slice(1).split(/\?(.*)/);
  return [name, new URLSearchParams(query)];
}

const format = () => `#${run}${values.size ? `?${values}` : ""}`;

function write() {
  if (resting) return void (isStale = true);
  history.replaceState(null, "", format());
  isStale = false;
  resting = setTimeout(() => {
    resting = null;
    if (isStale) write();
  }, WRITE_MS);
}

export const address = {
  get run() {
    return run;
  },
  get: (name) => values.get(name) ?? "",

  /** Changes the present entry of the browser's history. An empty value is left out. */
  set(changes) {
    const before = format();
    for (const [name, value] of Object.entries(changes)) value ? values.set(name, value) : values.delete(name);
    if (format() !== before) write();
  },

  /** Goes to another run, with the tab, filters and theme as they are. */
  go(hash, { replace = false } = {}) {
    history.replaceState(null, "", format());
    const [next, given] = parse(hash);
    for (const name of OF_ONE_REQUEST) values.delete(name);
    if (values.get("tab") === "usage" && !replace) values.delete("tab"); // It would cover the run.
    for (const [name, value] of given) value ? values.set(name, value) : values.delete(name);
    run = next;
    history[replace ? "replaceState" : "pushState"](null, "", format());
    for (const watcher of watchers) watcher();
  },

  /** Calls back now, and whenever the page has to follow the address. */
  watch(watcher) {
    watchers.push(watcher);
    watcher();
  },
};

[run, values] = parse(location.hash);
addEventListener("popstate", () => {
  [run, values] = parse(location.hash);
  for (const watcher of watchers) watcher();
});
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  address.go(link.hash);
});
