// Builds elements. Text only ever becomes a text node or an attribute's value, so it cannot become markup.

/** @typedef {import("./types.js").Child} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

const UNPRINTABLE = /[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu;

/**
 * Spells out control characters and the marks that reorder text, as the terminal report does.
 * @param {string} text
 */
function printable(text) {
  return text.replace(UNPRINTABLE, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes Functions become listeners.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, printable(String(value)));
  }
  for (const child of children) {
    if (Array.isArray(child)) fill(element, {}, child);
    else if (child instanceof Node) element.append(child);
    else if (child !== false && child != null) element.append(printable(String(child)));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} element @param {Child[]} children */
export function refill(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

/**
 * A part that the program rendered, if the report has it.
 * @param {string} name
 */
export function part(name) {
  const template = document.getElementById(name);
  if (!(template instanceof HTMLTemplateElement)) return null;
  return h("div", { class: `page ${name}` }, template.content.cloneNode(true));
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), children);
}

/** @param {string[]} titles @param {Child[][]} rows */
export function tableOf(titles, rows) {
  const head = h(
    "tr",
    {},
    titles.map((title) => h("th", { scope: "col" }, title)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, place) => h("td", { "data-title": titles[place] }, cell)),
    ),
  );
  return h(
    "div",
    { class: "scroll" },
    h("table", { class: "records" }, h("thead", {}, head), h("tbody", {}, body)),
  );
}

/** @param {[string, Child][]} entries Those without a value are left out. */
export function facts(entries) {
  const given = entries.filter(([, value]) => value != null && value !== false && value !== "");
  return h(
    "dl",
    {},
    given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * Shows `items` some at a time, so that a long list costs nothing until it is read.
 * @template T
 * @param {T[]} items
 * @param {number} atOnce
 * @param {(item: T) => HTMLElement} render
 */
export function gradually(items, atOnce, render) {
  const list = h("div");
  const extend = () => {
    const added = items.slice(list.childElementCount, list.childElementCount + atOnce).map(render);
    list.append(...added);
    more.textContent = `Show more (${figure(items.length - list.childElementCount)} left)`;
    more.hidden = list.childElementCount === items.length;
    return added[0];
  };
  const click = () => extend()?.querySelector("a")?.focus();
  const more = h("button", { class: "more", click });
  extend();
  return [list, more];
}

const FIGURES = new Intl.NumberFormat("en");

/** @param {number | string} number */
export function figure(number) {
  return FIGURES.format(BigInt(number));
}

/** @param {string} time RFC 3339, in UTC. */
export function moment(time) {
  return `${time.slice(0, 16).replace("T", " ")} UTC`;
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * Groups in the order of their first members.
 * @template T, Key
 * @param {Iterable<T>} items
 * @param {(item: T) => Key} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<Key, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
