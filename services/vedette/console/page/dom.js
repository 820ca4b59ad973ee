// Text only ever enters the page as text nodes, so no name or note can be markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

/** `make("li.card", {title}, child, "text")`; `tone` and `verb` become data attributes. */
export function make(name, { tone, verb, ...properties } = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  if (tone) node.dataset.tone = tone;
  if (verb) node.dataset.verb = verb;
  node.append(...children.filter(Boolean));
  return node;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setTone(node, tone) {
  if (node.dataset.tone !== tone) node.dataset.tone = tone;
}

/** Shows the text, or hides the node if there is none. */
export function say(node, text) {
  show(node, text);
  setText(node, text || "");
}

/** The focus is never dropped with what is hidden: it goes to the section around it. */
export function show(node, shown) {
  if (!shown && node.contains(document.activeElement)) node.parentElement.closest("[tabindex]")?.focus({ preventScroll: true });
  if (node.hidden === Boolean(shown)) node.hidden = !shown;
}

/** Keeps each key's node, so that a click or the focus survives an update. */
export function setList(parent, values, keyOf, create, update) {
  const old = new Map([...parent.children].map((node) => [node.key, node]));
  const nodes = values.map((value) => {
    const key = keyOf(value);
    const node = old.get(key) ?? Object.assign(create(value), { key });
    old.delete(key);
    update?.(node, value);
    return node;
  });
  for (const node of old.values()) node.remove();
  nodes.forEach((node, place) => {
    if (parent.children[place] !== node) parent.insertBefore(node, parent.children[place] ?? null);
  });
}

let toastTimer;
export function toast(text) {
  say($("#toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say($("#toast"), ""), 8000);
}

/** A browser may refuse storage; then these last as long as the page. */
const remembered = new Map();
export const kept = {
  get(key) {
    try {
      return remembered.has(key) ? remembered.get(key) : JSON.parse(localStorage.getItem(`vedette.1.${key}`));
    } catch {
      return null;
    }
  },
  set(key, value) {
    try {
      localStorage.setItem(`vedette.1.${key}`, JSON.stringify(value));
    } catch {
      remembered.set(key, value);
    }
  },
};
