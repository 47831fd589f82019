// Steps from a request to the other prompts of its session.

import { address } from "./address.js";
import { byId, h } from "./dom.js";
import { Pane } from "./pane.js";

const pane = new Pane(byId("session"));
let shown = null;

export function showSession(source, request) {
  if (request?.id === shown) return;
  shown = request?.id;
  if (!request) return pane.say([]);
  const load = () => source.ask("prompts", { run: request.id }).catch(() => []); // The banner says why.
  pane.show(request.id, load, (prompts) => prompts.length > 1 && stepper(prompts, request.id));
}

function stepper(prompts, current) {
  const place = prompts.findIndex(({ id }) => id === current);
  const step = (name, offset, sign, key) => {
    const [target, title] = [prompts[place + offset], `The session’s ${name} prompt (${key})`];
    const onclick = () => address.go(`#${target.id}`);
    return h("button", { id: `prompt-${name}`, title, ariaLabel: title, disabled: !target, onclick }, sign);
  };
  const option = ({ id, label }, number) => new Option(`${number + 1}. ${label}`, id, false, id === current);
  const onchange = ({ target }) => address.go(`#${target.value}`);
  const menu = h("select", { ariaLabel: "The session’s prompts", onchange }, prompts.map(option));
  const label = h("label", `Prompt ${place + 1} of ${prompts.length} ▾`, menu);
  return h("div.group", step("previous", -1, "‹", "["), label, step("next", 1, "›", "]"));
}
