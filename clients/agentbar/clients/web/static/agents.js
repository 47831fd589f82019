// The agents' names and colours, as the daemon gives them.

import { h } from "./dom.js";

const sheet = new CSSStyleSheet();
document.adoptedStyleSheets = [sheet];

export let agents = {};

export function introduce({ known, style }) {
  agents = known;
  sheet.replaceSync(style);
}

export const agentName = (id) => agents[id]?.name ?? id;

export const providerName = (id) => h(`span.provider.agent.${agents[id]?.class ?? "unknown"}`, agentName(id));
