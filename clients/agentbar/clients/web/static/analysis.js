// The Analysis pane: usage by agent, graph health and the bottleneck.

import { providerName } from "./agents.js";
import { h } from "./dom.js";
import { bar, empty, figures, section, tokenBar, tokenKey } from "./parts.js";

export function findings({ providers, total, caveats, health, warning, bottleneck }, goTo) {
  if (!providers.length) return h("div.empty", empty("No runs in this period", "Choose a longer one."));
  return h(
    "div.columns.wide-first",
    section("Usage by agent", usage(providers, total), tokenKey(total.tokens), h("p.quiet", caveats)),
    h(
      "div",
      section("Graph health", figures(health), warning && h("p.callout.state-waiting_input", `▲ ${warning}`)),
      bottleneck && section("Bottleneck: the longest run", slowest(bottleneck, goTo)),
    ),
  );
}

function usage(providers, total) {
  const largest = Math.max(1, ...providers.map((share) => share.size));
  const row = (name, { facts }, chart) =>
    h(
      "tr",
      h("th", name),
      Object.values(facts).map((fact) => h("td", fact)),
      h("td.chart", chart),
    );
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        h("th", "Agent"),
        Object.keys(total.facts).map((name) => h("td", name)),
        h("td"),
      ),
    ),
    h(
      "tbody",
      providers.map((share) => row(providerName(share.provider), share, tokenBar(share.tokens, share.size / largest))),
    ),
    h("tfoot", row("Total", total)),
  );
}

function slowest(run, goTo) {
  return [
    h("button.bottleneck", { onclick: () => goTo(run.id) }, providerName(run.provider), h("span", run.prompt)),
    bar([
      [run.ownShare * 100, "its own work"],
      [(1 - run.ownShare) * 100, "a child at work"],
    ]),
    h(
      "p.bar-key",
      h("span", h("i.part-0"), "its own work ", h("b", run.own)),
      h("span", h("i.part-1"), "a child at work"),
      h("span", "in all ", h("b", run.duration)),
    ),
  ];
}
