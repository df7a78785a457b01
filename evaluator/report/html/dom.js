// What the page's other scripts share. Data enters the page as text nodes only.
"use strict";

const byId = (id) => document.getElementById(id);
const pageData = (root = document) => JSON.parse(root.getElementById("data").textContent);

// Names and ids come as they are, since they are also keys. This spells out what could mislead.
const printable = (text) =>
  text.replace(
    /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.filter(Boolean)) {
    node.append(typeof child === "string" ? printable(child) : child);
  }
  return node;
}

const link = (href, ...children) => Object.assign(make("a", "", ...children), { href });
const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });
const integer = (value) => value.toLocaleString("en");
const counted = (size, noun) => `${integer(size)} ${noun}${size === 1 ? "" : "s"}`;

// A view's address is its screen and a query, as in #rows?task=gsm8k&wrong=1.
function address(screen, fields) {
  const pairs = fields instanceof URLSearchParams ? [...fields] : Object.entries(fields);
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value != null)));
  return `#${screen}${query && "?"}${query}`;
}

function changed(query, fields) {
  const copy = new URLSearchParams(query);
  for (const [name, value] of Object.entries(fields)) {
    if (value == null) copy.delete(name);
    else copy.set(name, value);
  }
  return copy;
}

// Links to the pages before and after one that shows `shown` items, from the query's `from` on.
function pager(screen, query, size, shown, hasMore) {
  const from = Number(query.get("from")) || 0;
  const to = (start, rel, text) =>
    Object.assign(link(address(screen, changed(query, { from: start || null })), text), { rel });
  if (!from && !hasMore) return [];
  return [
    from > 0 && to(Math.max(from - size, 0), "prev", "Previous"),
    shown > 0 && make("span", "", `Items ${integer(from + 1)} to ${integer(from + shown)}`),
    hasMore && to(from + size, "next", "Next"),
  ].filter(Boolean);
}

// Each screen is an element of that id, and a function that shows a query in it.
const screens = {};
