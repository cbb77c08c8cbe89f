// The address decides what is shown, so that every search can be shared and gone back to.

import { watchAdding, upload } from "./adding.js";
import { changed, go, refresh } from "./api.js";
import { byId, fill, h, loading, notice, onSubmit } from "./dom.js";
import { libraryPage } from "./library.js";
import { scenePage } from "./scene.js";

const photos = new Map();
let latest = 0;

async function show({ quietly = false } = {}) {
  const query = new URLSearchParams(location.search);
  const digest = location.pathname.match(/^\/scenes\/(\w+)/)?.[1];
  const content = byId("content");
  const turn = ++latest;
  if (!quietly) byId("query").value = digest ? "" : (query.get("q") ?? "");
  const slow = setTimeout(() => turn === latest && !quietly && fill(content, loading("Looking…")), 250);
  let page;
  try {
    page = await (digest ? scenePage(digest, query) : libraryPage(query, photos.get(query.get("photo"))));
  } catch (error) {
    const again = h("button", { onclick: refresh }, "Try again");
    page = notice("That did not work", error.message, again, h("a", { href: "/" }, "Show all scenes"));
  }
  clearTimeout(slow);
  if (turn !== latest) return;
  const focused = content.contains(document.activeElement) && document.activeElement.id;
  fill(content, page);
  if (focused !== false) (byId(focused) ?? content).focus({ preventScroll: true });
}

function search(changes) {
  const kept = location.pathname === "/" ? location.search : "";
  go(`/?${changed(kept, { q: "", photo: "", like: "", k: "", ...changes })}`);
}

function searchByPhoto(file) {
  photos.set(file.name, file);
  search({ photo: file.name });
}

addEventListener("refresh", () => show());
addEventListener("popstate", () => show());
addEventListener("library-changed", (event) => {
  const query = new URLSearchParams(location.search);
  const browsing = location.pathname === "/" && !["q", "like", "photo"].some((name) => query.has(name));
  const typing = byId("content").contains(document.activeElement) && document.activeElement.matches("input, textarea");
  if ((browsing && scrollY < 400 && !typing) || event.detail === location.pathname) show({ quietly: true });
});
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.href);
  scrollTo(0, 0);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  byId("query").select();
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const files = [...event.dataTransfer.files];
  if (!files.length) return;
  event.preventDefault();
  if (files[0].type.startsWith("image/")) searchByPhoto(files[0]);
  else upload(files);
});
byId("search").onsubmit = onSubmit(() => search({ q: byId("query").value.trim() }));
byId("choose-photo").onclick = () => byId("photo").click();
byId("photo").onchange = (event) => {
  if (event.target.files.length) searchByPhoto(event.target.files[0]);
  event.target.value = "";
};
watchAdding();
show();
