// The usage view: cost by day, by model and by repository.

import { address } from "./address.js";
import { byId, h } from "./dom.js";
import { Pane } from "./pane.js";
import { empty, figures, percent, section, styled } from "./parts.js";

const MAX_DAY_LABELS = 8;
const pane = new Pane(byId("charts"));

export function showUsage(source) {
  const period = byId("period");
  period.value = address.get("period") || "30";
  period.onchange = () => {
    address.set({ period: period.value });
    showUsage(source);
  };
  pane.show(period.value, () => source.ask("usage", { days: period.value }), charts);
}

function charts({ facts, caveats, step, days, scale, models, repositories }) {
  if (!models.length) return h("div.empty", empty("No usage in this period", "Choose a longer one."));
  const key = models.filter((model, place) => model.series === place);
  return [
    figures(facts),
    h("p.quiet.spaced", caveats),
    section(
      `Cost by ${step}`,
      h(
        "div.plot",
        h(
          "div.levels",
          scale.map((level) => h("span", level)),
        ),
        days.map((day, place) => column(day, place % Math.ceil(days.length / MAX_DAY_LABELS) === 0)),
      ),
      h(
        "p.bar-key",
        key.map(({ series, seriesName }) => h("span", h(`i.series-${series}`), seriesName)),
      ),
    ),
    h("div.columns", section("By model", ranking(models)), section("By repository", ranking(repositories))),
  ];
}

function column({ label, title, parts }, isLabelled) {
  const part = ([series, share]) => styled(h(`i.series-${series}`), { height: percent(share) });
  return h("div.day", { title, ariaLabel: title, role: "img" }, parts.map(part), isLabelled && h("time", label));
}

function ranking(rows) {
  const row = ({ name, title, cost, tokens, share, series = "all" }) =>
    h(
      "tr",
      h("th", { title }, name),
      h("td.chart", styled(h(`div.bar.series-${series}`), { width: percent(share) })),
      h("td.quiet", tokens),
      h("td", cost),
    );
  return h("table.ranking", h("tbody", rows.map(row)));
}
