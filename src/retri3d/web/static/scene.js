// One scene: in 3D, with its views, its facts and people's words.

import { follow } from "./adding.js";
import { ask, call, changed, go, pictureOf } from "./api.js";
import { hitCard, words } from "./cards.js";
import { baseName, byteSize, counted, fill, h, loading, onSubmit, save } from "./dom.js";
import { stage } from "./stage.js";

const AXES = { "−Y": [0, -1, 0], "+Y": [0, 1, 0], "+Z": [0, 0, 1], "−Z": [0, 0, -1], "+X": [1, 0, 0], "−X": [-1, 0, 0] };

export async function scenePage(digest, query) {
  const api = `/api/scenes/${digest}`;
  const pose = changed("", { view: query.get("view"), at: query.getAll("at") });
  const [scene, viewpoint] = await Promise.all([ask(api), ask(`${api}/viewpoint?${pose}`)]);
  document.title = `${baseName(scene.path)} – retri3d`;
  const similar = h("a", { class: "button", href: `/?like=${digest}` }, "More like this");
  const view = (_, number) => {
    const picture = h("img", { src: pictureOf(digest, number), alt: `View ${number + 1}`, loading: "lazy" });
    return h("li", {}, h("a", { class: "picture", href: `/scenes/${digest}?view=${number}` }, picture));
  };
  const views = h("ul", { class: "grid small" }, Array.from({ length: scene.views }, view));
  return [
    h("div", { class: "title-row" }, h("div", {}, h("h1", {}, baseName(scene.path)), words(scene)), similar),
    h(
      "div",
      { class: "scene" },
      stage(api, viewpoint, pictureOf(digest, query.get("view") ?? 0)),
      h("aside", {}, finding(scene, api, query), facts(scene), ownWords(scene, api), upkeep(scene, api, viewpoint)),
      h("section", { class: "views" }, h("h2", {}, counted(scene.views, "view")), views),
    ),
  ];
}

// Runs `work`, and tells in `status` how it goes.
async function telling(status, doing, work) {
  fill(status, loading(doing));
  try {
    fill(status, await work());
  } catch (error) {
    fill(status, h("p", { class: "problem" }, error.message));
  }
}

function finding(scene, api, query) {
  const text = query.get("q");
  const places = h("div", { "aria-live": "polite" });
  const input = h("input", { id: "within", type: "search", value: text, "aria-label": "What to find in this scene" });
  const find = (wanted) => ask(`/api/search?${changed("", { q: wanted, within: scene.digest, k: 6 })}`);
  const card = (hit, number) => hitCard(hit, text, hit.confident ? `Place ${number + 1}` : "Weak");
  const list = (hits) => h("ul", { class: "grid places" }, hits.filter((hit, number) => hit.confident || !number).map(card));
  if (text) telling(places, "Looking…", async () => list(await find(text)));
  const goToBest = async () => {
    const q = input.value.trim();
    const [best] = q ? await find(q) : [];
    go(`/scenes/${scene.digest}?${changed("", { q, view: best?.view, at: best?.position })}`);
  };
  const form = h("form", { class: "row", onsubmit: onSubmit(() => telling(places, "Looking…", goToBest)) }, input, h("button", {}, "Find"));
  return h("section", {}, h("h2", {}, "Find in this scene"), form, places, text && scene.gaussians && cutting(scene, api, query));
}

function cutting(scene, api, query) {
  const status = h("div", { "aria-live": "polite" });
  const text = query.get("q");
  const cut = async (form) => {
    const near = query.has("at") ? query.getAll("at").map(Number) : null;
    const json = { text, near, upright: form.upright.checked, format: form.format.value };
    const file = await (await call(`${api}/extract`, { method: "POST", json })).blob();
    save(file, `${text}.${json.format}`);
    return h("p", { class: "hint" }, `Saved, ${byteSize(file.size)}.`);
  };
  return h(
    "form",
    { class: "row wrap", onsubmit: onSubmit((form) => telling(status, "Looking closely. This takes a few seconds…", () => cut(form))) },
    h("button", { class: "primary" }, "Cut it out"),
    h("select", { name: "format", "aria-label": "Format" }, h("option", { value: "ply" }, "PLY"), h("option", { value: "spz" }, "SPZ")),
    h("label", { class: "check" }, h("input", { name: "upright", type: "checkbox", checked: true }), "Upright, centred"),
    status,
  );
}

function facts(scene) {
  const rows = {
    Format: scene.format,
    Size: [byteSize(scene.bytes), scene.gaussians && counted(scene.gaussians, "Gaussian")].filter(Boolean).join(", "),
    Date: scene.modified && new Date(1000 * scene.modified).toLocaleDateString(undefined, { dateStyle: "medium" }),
    File: scene.paths.map((path) => h("div", {}, path)),
  };
  const list = Object.entries(rows).map(([name, value]) => !!value && [h("dt", {}, name), h("dd", {}, value)]);
  return h("section", {}, h("h2", {}, "About"), h("dl", {}, list), scene.warnings.map((text) => h("p", { class: "warning" }, text)));
}

function ownWords(scene, api) {
  const status = h("div", { "aria-live": "polite" });
  const shown = scene.tags.join(", ");
  const keep = async (form) => {
    // A tag that was given elsewhere may hold a comma.
    const tags = form.tags.value === shown ? scene.tags : form.tags.value.split(",").map((tag) => tag.trim()).filter(Boolean);
    const saved = await ask(api, { method: "PATCH", json: { tags, note: form.note.value } });
    document.querySelector(".title-row .words").replaceWith(words(saved));
    return h("p", { class: "hint" }, "Saved.");
  };
  const submit = onSubmit((form) => telling(status, "Saving…", () => keep(form)));
  return h(
    "section",
    {},
    h("h2", {}, "Your words"),
    h(
      "form",
      { class: "stack", onsubmit: submit, onchange: (event) => event.currentTarget.requestSubmit() },
      h("label", {}, "Tags, with commas between", h("input", { name: "tags", value: shown, autocomplete: "off" })),
      h("label", {}, "Note", h("textarea", { name: "note", rows: 2 }, scene.note)),
      h("div", { class: "row" }, h("button", {}, "Save"), status),
    ),
  );
}

function upkeep(scene, api, viewpoint) {
  const status = h("div", { "aria-live": "polite" });
  const right = viewpoint.camera.rotation.map((row) => row[0]);
  const negated = (vector) => vector.map((value) => -value);
  const axes = Object.fromEntries(Object.entries(AXES).map(([name, axis]) => [`Up is ${name}`, axis]));
  const turns = { "Turn it over": negated(scene.up), "Turn it left": right, "Turn it right": negated(right), ...axes, "Find up again": "auto" };
  const turn = async (form) => follow(await ask(`${api}/up`, { method: "PUT", json: { up: turns[form.turn.value] } }), scene.digest);
  const remove = async () => {
    if (!confirm("Take this scene out of the library? Its file stays where it is.")) return;
    await call(api, { method: "DELETE" });
    go("/");
  };
  return h(
    "section",
    { class: "stack" },
    h("h2", {}, "Not upright?"),
    h(
      "form",
      { class: "row", onsubmit: onSubmit((form) => telling(status, "Asking…", () => turn(form))) },
      h("select", { name: "turn", "aria-label": "How to turn it" }, Object.keys(turns).map((name) => h("option", {}, name))),
      h("button", {}, "Correct"),
    ),
    status,
    h("button", { class: "danger", onclick: () => telling(status, "Removing…", remove) }, "Remove from the library"),
  );
}
