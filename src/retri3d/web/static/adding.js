// The dialog that adds scenes, and the progress of what the server is working on.

import { ask } from "./api.js";
import { byId, fill, h, onSubmit } from "./dom.js";

const POLL_MS = 700;
const followed = new Map();
const uploads = new Set();
let timer;

// Shows a job until it ends. With a digest, that scene's page is then drawn anew.
export function follow(job, digest) {
  followed.set(job.id, { job, digest });
  poll();
}

async function poll() {
  clearTimeout(timer);
  for (const job of await ask("/api/jobs").catch(() => [])) {
    const known = followed.get(job.id);
    if (!known && ended(job)) continue;
    followed.set(job.id, { ...known, job });
    if (!known || (known.job.done === job.done && ended(known.job) === ended(job))) continue;
    const ownPage = ended(job) && location.pathname === `/scenes/${known.digest}`;
    if (ownPage) history.replaceState(null, "", location.pathname);
    dispatchEvent(new CustomEvent("library-changed", { detail: ownPage && location.pathname }));
  }
  draw();
  clearTimeout(timer);
  if ([...followed.values()].some(({ job }) => !ended(job))) timer = setTimeout(poll, POLL_MS);
}

const ended = (job) => job.state === "done" || job.state === "failed";

function draw() {
  const row = (title, text, ...rest) => h("div", { class: "job" }, h("strong", {}, title), h("span", {}, text), rest);
  const jobRow = ({ job }) => {
    if (ended(job)) {
      const dismiss = () => followed.delete(job.id) && draw();
      const problems = job.problems.map((text) => h("p", { class: "problem" }, text));
      return row(job.what, job.summary, h("button", { onclick: dismiss }, "Dismiss"), problems);
    }
    const left = job.seconds_left ? `, about ${Math.ceil(job.seconds_left / 60)} min left` : "";
    const text = job.scene ? `${job.scene} (${job.done + 1} of ${job.total}${left})` : job.state === "waiting" ? "Waiting" : "Looking";
    return row(job.what, text, h("progress", { max: job.total || null, value: job.done || null }));
  };
  fill(byId("jobs"), [...uploads].map((file) => row(`Upload ${file.name}`, "Sending", h("progress"))), [...followed.values()].map(jobRow));
}

async function attempt(start) {
  try {
    follow(await start());
  } catch (error) {
    byId("add").open || byId("add").showModal();
    fill(byId("add-problem"), error.message);
  }
}

export async function upload(files) {
  byId("add").close();
  for (const file of files) {
    uploads.add(file);
    draw();
    await attempt(async () => {
      // A browser would report the server's early refusal as a broken connection.
      const { max_upload_bytes: most } = await ask("/api/library");
      if (file.size > most) throw new Error(`${file.name} is larger than ${most / 2 ** 30} GB. Add its folder instead.`);
      return ask(`/api/uploads?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
    });
    uploads.delete(file);
    draw();
  }
}

export function watchAdding() {
  byId("open-add").onclick = async () => {
    fill(byId("add-problem"));
    byId("add").showModal();
    fill(byId("upload-limit"), `, up to ${(await ask("/api/library")).max_upload_bytes / 2 ** 30} GB each`);
  };
  byId("add-folder").onsubmit = onSubmit(() =>
    attempt(async () => {
      const job = await ask("/api/jobs", { method: "POST", json: { path: byId("folder").value } });
      byId("add").close();
      return job;
    }),
  );
  byId("upload").onchange = (event) => {
    upload([...event.target.files]);
    event.target.value = "";
  };
  poll();
}
