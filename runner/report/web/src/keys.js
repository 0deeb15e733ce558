// Arrow keys within tables of links. Each such table is one stop for the Tab key, not hundreds.

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {Element} root */
export function prepareArrows(root) {
  for (const table of root.querySelectorAll("[data-arrows]")) {
    const links = [...table.querySelectorAll("a")];
    const stop = links.find((link) => link.hasAttribute("aria-current")) ?? links[0];
    for (const link of links) link.tabIndex = link === stop ? 0 : -1;
  }
}

/**
 * Moves the focus to the nearest link in the arrow's direction.
 * @param {KeyboardEvent} event
 * @returns {boolean} Whether the key was one for such a table.
 */
export function followArrow({ key, target }) {
  const table = target instanceof HTMLAnchorElement && target.closest("[data-arrows]");
  if (!table || !(key in ARROWS)) return false;
  const [[across, down], from] = [ARROWS[key], target.getBoundingClientRect()];
  const ahead = [...table.querySelectorAll("a")].flatMap((link) => {
    const box = link.getBoundingClientRect();
    const [x, y] = [box.left - from.left, (box.top + box.bottom - from.top - from.bottom) / 2];
    const [along, aside] = [x * across + y * down, Math.abs(x * down + y * across)];
    return along > from.height / 2 ? [{ link, distance: along + 20 * aside }] : [];
  });
  const next = ahead.sort((a, b) => a.distance - b.distance).at(0)?.link;
  if (next) {
    [target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  }
  return true;
}
