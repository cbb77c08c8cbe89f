// Scenes and hits as pictures.

import { changed, pictureOf } from "./api.js";
import { baseName, h } from "./dom.js";

const SIDE = 448;
const shortName = (path) => baseName(path).replace(/(\.compressed)?\.(ply|k?splat|spz|sog|glb|gltf)$/i, "");

export function words(scene) {
  const link = (kind, name) => (word) => h("a", { class: kind, href: `/?${changed("", { [name]: word })}` }, word);
  return h("div", { class: "words" }, scene.tags.map(link("tag", "tag")), scene.labels?.map(link("label", "q")));
}

export function sceneCard(scene) {
  const cover = h("img", { src: pictureOf(scene.digest, 0), alt: "", loading: "lazy" });
  const name = h("span", { class: "name" }, shortName(scene.path));
  const link = h("a", { href: `/scenes/${scene.digest}`, title: scene.path }, h("div", { class: "picture" }, cover), name);
  return h("li", { class: "card" }, link, words(scene));
}

// Dims all but the region, and outlines it.
function region(mask) {
  const canvas = h("canvas", { width: SIDE, height: SIDE });
  const pen = canvas.getContext("2d");
  const [width, height] = [SIDE / mask[0].length, SIDE / mask.length];
  const cells = mask.flatMap((row, y) => [...row].flatMap((bit, x) => (bit === "1" ? [[x * width, y * height]] : [])));
  pen.fillStyle = "#0005";
  pen.fillRect(0, 0, SIDE, SIDE);
  pen.fillStyle = "#ffd60a";
  for (const [x, y] of cells) pen.fillRect(x - 3, y - 3, width + 6, height + 6);
  for (const [x, y] of cells) pen.clearRect(x, y, width, height);
  return canvas;
}

export function hitCard(hit, text, title = shortName(hit.path)) {
  const address = `/scenes/${hit.digest}?${changed("", { q: text, view: hit.view, at: hit.position })}`;
  const picture = h("div", { class: "picture" }, h("img", { src: pictureOf(hit.digest, hit.view), alt: "" }), region(hit.mask));
  const score = h("span", { class: "score", title: "How well it matches" }, hit.score.toFixed(3));
  const caption = h("div", { class: "caption" }, h("span", { class: "name" }, title), score);
  const link = h("a", { href: address, title: hit.path }, picture, caption);
  return h("li", { class: hit.confident ? "card hit" : "card hit weak" }, link, hit.tags.length > 0 && words(hit));
}
