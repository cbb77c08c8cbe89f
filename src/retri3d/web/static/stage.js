// A scene in 3D: splats in viser, and anything else as frames that the server draws.

import { call } from "./api.js";
import { fill, h, loading } from "./dom.js";

const ROUGH = 128;
const FINE = { splats: 1024, field: 384 };
const KEYS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };
const MOVES = { w: [0, 0, 1], s: [0, 0, -1], a: [-1, 0, 0], d: [1, 0, 0], e: [0, 1, 0], q: [0, -1, 0] };

const sum = (...vectors) => [0, 1, 2].map((axis) => vectors.reduce((total, vector) => total + vector[axis], 0));
const times = (vector, factor) => vector.map((value) => value * factor);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (vector) => times(vector, 1 / Math.hypot(...vector));

export function stage(api, viewpoint, poster) {
  const screen = h("div", { class: "screen" });
  const status = h("div", { class: "status", "aria-live": "polite" });
  const fromServer = () => fill(screen, frames(api, viewpoint, poster, status), status);
  const inBrowser = async () => {
    fill(screen, h("img", { src: poster, alt: "" }), status);
    fill(status, loading("Loading the scene…"));
    try {
      // The viewer then finds it in the cache, and an error can be told here.
      await (await call(new URL(viewpoint.viewer, location).searchParams.get("playbackPath"))).arrayBuffer();
      if (!choice.firstChild.checked) fill(screen, h("iframe", { src: viewpoint.viewer, title: "The scene in 3D" }));
    } catch (error) {
      fill(status, h("p", { class: "problem" }, error.message));
    }
  };
  const drawable = viewpoint.viewer && "WebGL2RenderingContext" in window;
  const onchange = (event) => (event.target.checked ? fromServer() : inBrowser());
  const choice = h("label", { class: "check" }, h("input", { type: "checkbox", onchange }), "Draw on the server");
  (drawable ? inBrowser : fromServer)();
  const help = h("p", { class: "hint" }, "Drag or use the arrow keys to orbit. Scroll to zoom. W A S D move.");
  return h("section", { class: "stage" }, screen, h("div", { class: "title-row" }, help, drawable && choice));
}

function frames(api, { camera, target, up, viewer }, poster, status) {
  // Frames are square, and are cropped to the screen's shape.
  const widening = () => Math.max(picture.clientWidth / picture.clientHeight || 1, 1);
  const fov = () => Math.min((360 / Math.PI) * Math.atan((widening() * camera.height) / 2 / camera.fy), 140);
  let away = sum(camera.position, times(target, -1));
  let wanted = null;
  let busy = false;

  // One request at a time: rough while the camera moves, and fine once it rests.
  async function draw(size = ROUGH * (viewer ? 2 : 1)) {
    wanted = size;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        const json = { position: sum(target, away), target, fov: fov(), size: wanted };
        wanted = null;
        const frame = await (await call(`${api}/frame`, { method: "POST", json })).blob();
        URL.revokeObjectURL(picture.src);
        picture.src = URL.createObjectURL(frame);
        fill(status);
        const fine = viewer ? FINE.splats : FINE.field;
        if (!wanted) await new Promise((resolve) => setTimeout(resolve, 120));
        if (!wanted && json.size < fine && picture.isConnected) wanted = fine;
      }
    } catch (error) {
      fill(status, h("p", { class: "problem" }, error.message));
    }
    busy = false;
  }

  function orbit(x, y) {
    const distance = Math.hypot(...away);
    const right = unit(cross(up, away));
    const level = cross(right, up);
    const rise = Math.max(-1.5, Math.min(1.5, Math.asin(dot(away, up) / distance) + y / 200));
    const around = sum(times(level, Math.cos(x / 200)), times(right, -Math.sin(x / 200)));
    away = times(sum(times(around, Math.cos(rise)), times(up, Math.sin(rise))), distance);
    draw();
  }

  function move([x, y, z], share) {
    const step = share * Math.hypot(...away);
    target = sum(target, times(unit(cross(up, away)), x * step), times(up, y * step), times(away, -z * share));
    draw();
  }

  function zoom(amount) {
    away = times(away, Math.exp(amount / 800));
    draw();
  }

  const picture = h("img", {
    src: poster,
    alt: "The scene in 3D",
    class: "orbit",
    tabindex: 0,
    draggable: "false",
    onpointerdown: (event) => picture.setPointerCapture(event.pointerId),
    onpointermove: ({ buttons, shiftKey, movementX, movementY }) => {
      if (buttons === 1 && !shiftKey) orbit(movementX, movementY);
      else if (buttons) move([-movementX, movementY, 0], 1 / 500);
    },
    oncontextmenu: (event) => event.preventDefault(),
    onwheel: (event) => {
      event.preventDefault();
      zoom(event.deltaY);
    },
    onkeydown: (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key in KEYS) orbit(...KEYS[event.key]);
      else if (event.key in MOVES) move(MOVES[event.key], 0.1);
      else if ("+=-".includes(event.key)) zoom(event.key === "-" ? 120 : -120);
      else return;
      event.preventDefault();
    },
  });
  fill(status, loading("Drawing…"));
  draw();
  return picture;
}
