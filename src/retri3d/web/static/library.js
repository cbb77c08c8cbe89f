// The gallery, the results of a search, and the filters of both.

import { ask, call, changed, go } from "./api.js";
import { hitCard, sceneCard } from "./cards.js";
import { byId, counted, h, notice, onSubmit, save } from "./dom.js";

const HITS = 12;
const MOST_HITS = 192;
const FILTERS = ["name", "tag", "format", "under", "since", "until"];
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));

export async function libraryPage(query, photo) {
  const searching = ["q", "like", "photo"].some((name) => query.get(name));
  const [overview, body] = await Promise.all([ask("/api/library"), searching ? results(query, photo) : gallery(query)]);
  document.title = [query.getAll("q").join(" + "), "retri3d"].filter(Boolean).join(" – ");
  if (!overview.formats.length) {
    const add = h("button", { class: "primary", onclick: () => byId("open-add").click() }, "Add scenes");
    return notice("No scenes yet", "Add a folder of Gaussian splats or NeRFs, or drop a scene file on this page.", add);
  }
  return [h("div", { class: "toolbar" }, body.heading, filters(query, overview)), body.content];
}

function filters(query, overview) {
  const input = (name, type = "text") => h("input", { id: `filter-${name}`, name, type, value: query.get(name) });
  const choice = (name, values) => {
    const option = (value) => h("option", { value, selected: value === query.get(name) }, value || "Any");
    return h("select", { id: `filter-${name}`, name }, ["", ...values].map(option));
  };
  const fields = {
    Name: input("name"),
    Tag: choice("tag", overview.tags),
    Format: choice("format", overview.formats),
    Folder: input("under"),
    From: input("since", "date"),
    To: input("until", "date"),
  };
  const apply = (form) => go(`/?${changed(query, Object.fromEntries(FILTERS.map((name) => [name, form[name].value])))}`);
  const active = FILTERS.filter((name) => query.get(name)).length;
  const form = h(
    "form",
    { onsubmit: onSubmit(apply) },
    Object.entries(fields).map(([label, field]) => h("label", {}, label, field)),
    h("div", { class: "row" }, h("button", { id: "filter-apply" }, "Apply"), active > 0 && clearLink(query, "Clear")),
  );
  return h("details", { class: "filters", open: active > 0 }, h("summary", {}, active ? `Filters (${active})` : "Filters"), form);
}

const clearLink = (query, text = "Clear filters") => h("a", { href: `/?${changed(query, NO_FILTERS)}` }, text);
const nothingPasses = (query) => notice("No scene passes these filters", "Loosen one, or clear them all.", clearLink(query));

async function gallery(query) {
  const grid = h("ul", { class: "grid" });
  const more = h("button", { class: "more", onclick: () => next() }, "Show more");
  async function next() {
    if (more.disabled) return;
    more.disabled = true;
    try {
      const page = await ask(`/api/scenes?${changed(query, { offset: grid.children.length })}`);
      grid.append(...page.scenes.map(sceneCard));
      more.hidden = grid.children.length >= page.total;
      return page.total;
    } finally {
      more.disabled = false;
    }
  }
  const total = await next();
  new IntersectionObserver((seen) => seen[0].isIntersecting && next(), { rootMargin: "600px" }).observe(more);
  return { heading: h("h1", {}, counted(total, "scene")), content: total ? [grid, more] : nothingPasses(query) };
}

async function results(query, photo) {
  if (query.get("photo") && !photo) throw new Error("A photo is not part of the address. Drop it on the page again.");
  const k = Number(query.get("k")) || HITS;
  const address = (extra) => `/api/search?${changed(query, { k, photo: "", ...extra })}`;
  const options = photo && { method: "POST", body: photo };
  const hits = await ask(address(), options);
  const grid = (some) => h("ul", { class: "grid" }, some.map((hit) => hitCard(hit, query.get("q"))));
  const [sure, weak] = [true, false].map((wanted) => hits.filter((hit) => hit.confident === wanted));
  const exportHits = async () => save(await (await call(address({ csv: true }), options)).blob(), "hits.csv");
  const advice = sure.length ? "These only resemble it." : "These are the nearest. Try other words, or name a larger thing.";
  const content = [
    terms(query, photo),
    sure.length > 0 && grid(sure),
    weak.length > 0 && h("section", { class: "apart" }, h("h2", {}, "Weaker matches"), h("p", { class: "hint" }, advice), grid(weak)),
    h(
      "div",
      { class: "row more" },
      hits.length === k && k < MOST_HITS && h("button", { id: "more", onclick: () => go(`/?${changed(query, { k: 2 * k })}`) }, "Show more"),
      h("button", { onclick: exportHits }, "Export CSV"),
    ),
  ];
  const heading = h("h1", {}, sure.length ? counted(sure.length, "good hit") : "Nothing fits well");
  return { heading, content: hits.length ? content : nothingPasses(query) };
}

// What is asked for, each part removable, and a field for one more.
function terms(query, photo) {
  const chip = (name, prefix, value, shown = value) => {
    const href = `/?${changed(query, { [name]: query.getAll(name).filter((other) => other !== value) })}`;
    return h("a", { class: "term", href, "aria-label": `Remove ${prefix}${value}` }, prefix, shown, h("span", {}, "×"));
  };
  if (query.get("like")) return h("div", { class: "terms" }, chip("like", "Like one scene", query.get("like"), ""));
  const add = (name) => {
    const text = byId("also").value.trim();
    if (text) go(`/?${changed(query, { [name]: [...query.getAll(name), text] })}`);
  };
  return h(
    "form",
    { class: "terms", onsubmit: onSubmit(() => add("q")) },
    photo && chip("photo", "", photo.name, [h("img", { src: URL.createObjectURL(photo), alt: "" }), photo.name]),
    query.getAll("q").map((text) => chip("q", "", text)),
    query.getAll("not").map((text) => chip("not", "not ", text)),
    h(
      "div",
      { class: "row" },
      h("input", { id: "also", "aria-label": "Another thing", placeholder: "Another thing", autocomplete: "off" }),
      h("button", {}, "With"),
      h("button", { type: "button", onclick: () => add("not") }, "Without"),
    ),
  );
}
