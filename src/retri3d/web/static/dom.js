// Elements are built, never parsed, so that names, tags and queries stay text.

export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

export const byId = (id) => document.getElementById(id);
export const baseName = (path) => path.split(/[\\/]/).pop();
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function byteSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}

export function notice(title, advice, ...actions) {
  return h("div", { class: "notice", role: "status" }, h("h2", {}, title), h("p", {}, advice), actions);
}

export const loading = (text) => h("p", { class: "loading", role: "status" }, text);

export function onSubmit(handle) {
  return (event) => {
    event.preventDefault();
    handle(event.target.elements);
  };
}

export function save(blob, name) {
  const link = h("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
