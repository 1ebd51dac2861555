// Building the page. Strings only ever become text nodes, so stored text cannot turn into markup.

export const byId = (id) => document.getElementById(id);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const fill = (id, ...children) => byId(id).replaceChildren(...present(children));

export const note = (...children) => html("p", { class: "note" }, children);
export const chip = (text, tone = "") => html("span", { class: `chip ${tone}` }, text);
export const empty = (text, command) => html("div", { class: "empty" }, note(text), command && html("code", {}, command));
export const list = (items, whenEmpty) =>
  items.length ? html("ul", {}, items.map((item) => html("li", {}, item))) : whenEmpty;
export const facts = (entries) =>
  entries.filter(([, value]) => value).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));

export const count = (number) => number.toLocaleString("en");
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;
export const signed = (number) => `${number < -0.005 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;
export const interval = ({ value, low, high }) => `${signed(value)} (95%: ${signed(low)} to ${signed(high)})`;
export const when = (milliseconds) =>
  new Date(milliseconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export async function call(operation, body = {}) {
  const response = await fetch(`api/${operation}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${location.hash.slice(1)}` },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The dashboard has stopped. Run `aqe dashboard` again.");
  });
  if (response.status === 401) throw new Error("Open the whole address that `aqe dashboard` printed.");
  if (response.status >= 500) throw new Error("aqe failed on a fault of its own. Its terminal has the details.");
  const result = await response.json();
  if (!response.ok) throw new Error(result.error);
  return result;
}
