// Which part of the world the canvas shows, and the gestures on it.

import { bounds, distance } from "./geometry.js";

const [MIN_SCALE, MAX_SCALE] = [1, 400];
const DRAG_PX = 8;

export class Camera {
  centre = [0, 0];
  // Pixels to a metre.
  scale = 55;
  following = true;
  #canvas;

  constructor(canvas) {
    this.#canvas = canvas;
  }

  get size() {
    return [this.#canvas.clientWidth, this.#canvas.clientHeight];
  }

  toPixel([x, y]) {
    const [width, height] = this.size;
    return [width / 2 + (x - this.centre[0]) * this.scale, height / 2 - (y - this.centre[1]) * this.scale];
  }

  toWorld([u, v]) {
    const [width, height] = this.size;
    return [this.centre[0] + (u - width / 2) / this.scale, this.centre[1] - (v - height / 2) / this.scale];
  }

  pan(from, to) {
    this.following = false;
    this.#pin(this.toWorld(from), to);
  }

  zoom(factor, pixel = null) {
    const anchor = pixel && this.toWorld(pixel);
    this.scale = Math.max(MIN_SCALE, Math.min(MAX_SCALE, this.scale * factor));
    if (anchor && !this.following) this.#pin(anchor, pixel);
  }

  fit(points) {
    const [low, high] = bounds(points);
    this.following = false;
    this.centre = low.map((value, axis) => (value + high[axis]) / 2);
    this.zoom(Math.min(...this.size.map((px, axis) => (0.9 * px) / (high[axis] - low[axis] + 1))) / this.scale);
  }

  #pin(point, pixel) {
    const now = this.toWorld(pixel);
    this.centre = this.centre.map((value, axis) => value + point[axis] - now[axis]);
  }
}

// `begin(point)` may claim a press by returning {move, end, cancel}. Any other drag pans.
export class Gestures {
  #pointers = new Map();
  #claim = null;

  constructor(canvas, camera, { begin, tap, changed }) {
    const pixelOf = ({ offsetX, offsetY }) => [offsetX, offsetY];
    let [start, dragged] = [null, false];

    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, (start = pixelOf(event)));
      this.cancel();
      dragged = this.#pointers.size > 1 || event.button !== 0;
      if (!dragged) this.#claim = begin(camera.toWorld(start));
      changed();
    };
    canvas.onpointermove = (event) => {
      const [before, now] = [this.#pointers.get(event.pointerId), pixelOf(event)];
      if (!before || !(dragged ||= distance(start, now) > DRAG_PX)) return;
      this.#pointers.set(event.pointerId, now);
      const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
      if (this.#claim) this.#claim.move(camera.toWorld(now));
      else if (!other) camera.pan(before, now);
      else {
        const middle = (pixel) => pixel.map((value, axis) => (value + other[axis]) / 2);
        camera.pan(middle(before), middle(now));
        camera.zoom((distance(now, other) + 1) / (distance(before, other) + 1), middle(now));
      }
      changed();
    };
    canvas.onpointerup = (event) => {
      if (!this.#pointers.delete(event.pointerId)) return;
      const claim = this.#claim;
      this.#claim = null;
      if (claim) claim.end();
      else if (!dragged) tap(camera.toWorld(start));
      changed();
    };
    canvas.onpointercancel = ({ pointerId }) => {
      this.#pointers.delete(pointerId);
      this.cancel();
    };
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onwheel = (event) => {
      event.preventDefault();
      camera.zoom(Math.exp(-event.deltaY / 500), pixelOf(event));
      changed();
    };
  }

  // The map must not move under a press, or the press would land somewhere else.
  get busy() {
    return this.#pointers.size > 0;
  }

  cancel() {
    this.#claim?.cancel();
    this.#claim = null;
  }
}
