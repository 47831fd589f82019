// Opens folds in place: the drawing is cut at each open fold, and pulled apart to make room for its steps.

const ACROSS = /([MH])(-?[\d.]+)/g; // In a path that spans, these are the only absolute positions across.

/** The items with the folds opened, and the width that this adds. `opened` maps a fold's id to its steps. */
export function unfold(items, opened) {
  const folds = items.filter((item) => opened.has(item.id));
  const cuts = new Map(); // Folds in one column share the room.
  for (const { id, at } of folds) cuts.set(at[0], Math.max(cuts.get(at[0]) ?? 0, opened.get(id).width));
  const room = [...cuts];
  const moved = (x) => room.reduce((sum, [cut, width]) => (cut < x ? sum + width : sum), x);
  return {
    items: [
      ...items.map((item) => (cuts.size ? pulled(item, moved, opened.has(item.id)) : item)),
      ...folds.flatMap((fold) => inside(fold, opened.get(fold.id), moved(fold.at[0]))),
    ],
    added: room.reduce((sum, [, width]) => sum + width, 0),
  };
}

function pulled(item, moved, isOpen) {
  const [left, top, right, bottom] = item.box;
  const anchor = item.at?.[0] ?? left;
  if (item.at) return { ...shifted(item, moved(anchor) - anchor, 0), isOpen };
  const box = [moved(left), top, moved(right), bottom];
  if (!item.spans) return { ...item, box, shift: [box[0] - left, 0] };
  return box[2] === right ? item : { ...item, box, tree: stretched(item.tree, moved) };
}

function shifted(item, dx, dy) {
  const box = item.box.map((edge, side) => edge + (side % 2 ? dy : dx));
  return { ...item, box, at: item.at && [item.at[0] + dx, item.at[1] + dy], shift: [dx, dy] };
}

function stretched(tree, moved) {
  if (typeof tree === "string") return tree;
  const [tag, attributes, children] = tree;
  const d = attributes.d?.replace(ACROSS, (_, command, x) => command + moved(Number(x)));
  return [tag, d ? { ...attributes, d } : attributes, children.map((child) => stretched(child, moved))];
}

/** Its steps are drawn from the fold's centre. */
const inside = (fold, { items }, x) => items.map((item) => ({ ...shifted(item, x, fold.at[1]), within: fold.id }));
