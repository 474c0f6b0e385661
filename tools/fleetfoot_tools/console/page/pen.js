// Draws on the canvas in metres, with line widths and text in pixels.

import { apply } from "./geometry.js";
import { colour } from "./layers.js";

export class Pen {
  #context;
  #camera;

  constructor(canvas, camera) {
    const [width, height] = camera.size.map((px) => Math.round(px * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.#camera = camera;
    this.#context = canvas.getContext("2d");
    this.#context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.#context.clearRect(0, 0, ...camera.size);
    Object.assign(this.#context, {
      lineCap: "round",
      lineJoin: "round",
      textAlign: "center",
      textBaseline: "middle",
      font: "600 11px Inter, system-ui, sans-serif",
    });
  }

  // The length in metres of so many pixels.
  metres(px) {
    return px / this.#camera.scale;
  }

  layer(layer, frame, alpha = 1) {
    const [context, { scale }] = [this.#context, this.#camera];
    context.save();
    context.translate(...this.#camera.toPixel(apply(frame, layer.origin)));
    context.scale(scale, -scale);
    context.rotate(frame[2] + layer.origin[2]);
    context.transform(...layer.axes);
    // Cells smaller than a pixel must be blended, or thin walls would vanish.
    context.imageSmoothingEnabled = Math.hypot(...layer.axes.slice(0, 2)) * scale < 1.5;
    context.globalAlpha = alpha;
    context.drawImage(layer.picture, 0, 0);
    context.restore();
  }

  path(points, name, { closed = false, ...style } = {}) {
    this.#context.beginPath();
    for (const point of points) this.#context.lineTo(...this.#camera.toPixel(point));
    if (closed) this.#context.closePath();
    this.#ink(name, style);
  }

  circle(centre, radius, name, style = {}) {
    this.#context.beginPath();
    this.#context.arc(...this.#camera.toPixel(centre), radius * this.#camera.scale, 0, 2 * Math.PI);
    this.#ink(name, style);
  }

  arrow(pose, lengthPx, name) {
    const at = (along, across) => apply(pose, [this.metres(along), this.metres(across)]);
    this.path([at(0, 0), at(lengthPx, 0)], name, { width: 2 });
    this.path([at(lengthPx - 6, 5), at(lengthPx, 0), at(lengthPx - 6, -5)], name, { width: 2 });
  }

  label(point, text, name, { downPx = 0, halo = true } = {}) {
    const [context, [u, v]] = [this.#context, this.#camera.toPixel(point)];
    Object.assign(context, { strokeStyle: colour("paper"), fillStyle: colour(name), lineWidth: 3, globalAlpha: 1 });
    context.setLineDash([]);
    if (halo) context.strokeText(text, u, v + downPx);
    context.fillText(text, u, v + downPx);
  }

  scaleBar() {
    const least = this.metres(50);
    const power = 10 ** Math.floor(Math.log10(least));
    const length = [1, 2, 5, 10].map((step) => step * power).find((metres) => metres >= least);
    const [x, y] = this.#camera.toWorld([14, this.#camera.size[1] - 12]);
    const up = y + this.metres(4);
    this.path([[x, up], [x, y], [x + length, y], [x + length, up]], "ink", { width: 1.5 });
    this.label([x + length / 2, y], `${Number(length.toPrecision(1))} m`, "ink", { downPx: -11, halo: false });
  }

  #ink(name, { width = 1.5, fill = 0, alpha = 1, dash = [] }) {
    const context = this.#context;
    context.strokeStyle = context.fillStyle = colour(name);
    context.globalAlpha = fill;
    if (fill) context.fill();
    Object.assign(context, { lineWidth: width, globalAlpha: alpha });
    context.setLineDash(dash);
    context.stroke();
  }
}
