// Building and updating the page. Strings only ever become text, never markup.

export const byId = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// Writes only what differs, since any write makes the browser lay the page out again.
export function set(node, properties) {
  for (const [key, value] of Object.entries(properties)) {
    if (node[key] !== value) node[key] = value;
  }
}

export const say = (id, textContent) => set(byId(id), { textContent });
export const show = (id, shown) => set(byId(id), { hidden: !shown });
export const enable = (id, enabled) => set(byId(id), { disabled: !enabled });

export const button = (textContent, onclick, className = "") =>
  el("button", { type: "button", textContent, onclick, className });

const drawnFrom = new WeakMap();

// Rebuilds the children only when `source` has changed, so that a press in progress survives.
export function fill(id, source, build) {
  const [node, digest] = [byId(id), JSON.stringify(source)];
  if (drawnFrom.get(node) === digest) return;
  drawnFrom.set(node, digest);
  node.replaceChildren(...build());
}

// Asks for a second press. A dialog would freeze the page and cover the stop.
export function twice(node, question, act) {
  const label = node.textContent;
  let timer = null;
  const relax = () => {
    clearTimeout(timer);
    timer = null;
    node.textContent = label;
    node.classList.remove("asking");
  };
  node.onblur = relax;
  node.onclick = ({ detail }) => {
    if (timer === null) {
      node.textContent = question;
      node.classList.add("asking");
      timer = setTimeout(relax, 4000);
    } else if (detail < 2) {
      // The second half of a double click is no answer.
      relax();
      act();
    }
  };
  return node;
}

export function toast(text, tone = "bad") {
  const list = byId("toasts");
  if (list.lastChild?.textContent === text) list.lastChild.remove();
  const node = el("div", { className: `toast ${tone}`, textContent: text });
  node.onclick = () => node.remove();
  list.append(node);
  if (list.children.length > 3) list.firstChild.remove();
  setTimeout(() => node.remove(), tone === "good" ? 3000 : 10_000);
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const isTyping = ({ target }) =>
  target.matches?.("select, input:not([type=range], [type=checkbox])");

export function span(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} d`;
}
