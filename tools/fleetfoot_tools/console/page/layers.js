// Grids and floor plans as pictures that the canvas can place.

const bytesOf = (base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
const dark = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();
dark.addEventListener("change", () => colours.clear());

export function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`).trim());
  return colours.get(name);
}

function pixel(name) {
  const rgb = [1, 3, 5].map((at) => parseInt(colour(name).slice(at, at + 2), 16));
  return new Uint32Array(Uint8Array.of(...rgb, 255).buffer)[0];
}

class Layer {
  #picture;
  #wasDark;

  // `axes` takes a cell's column and row to metres from `origin`. A code with no name is clear.
  constructor(codes, width, height, names, origin, axes) {
    Object.assign(this, { codes, width, height, names, origin, axes });
  }

  // In the frame of `origin`.
  get corners() {
    const [a, b, c, d, e, f] = this.axes;
    const cells = [0, this.width].flatMap((u) => [0, this.height].map((v) => [u, v]));
    return cells.map(([u, v]) => [a * u + c * v + e, b * u + d * v + f]);
  }

  get picture() {
    if (this.#wasDark !== dark.matches) {
      const { codes, width, height, names } = this;
      const palette = Uint32Array.from({ length: 256 }, (_, code) => (names[code] ? pixel(names[code]) : 0));
      const image = new ImageData(width, height);
      const pixels = new Uint32Array(image.data.buffer);
      for (let at = 0; at < pixels.length; at++) pixels[at] = palette[codes[at]];
      this.#picture = new OffscreenCanvas(width, height);
      this.#picture.getContext("2d").putImageData(image, 0, 0);
      this.#wasDark = dark.matches;
    }
    return this.#picture;
  }
}

const CELLS = [null, "ground", "assumed", "obstacle", "steep", "drop", "drop"];
const GREYS = { 0: "wall", 254: "charted" };

export async function gridLayer({ origin_m, cell_m, shape, cells }) {
  const stream = new Blob([bytesOf(cells)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const codes = new Uint8Array(await new Response(stream).arrayBuffer());
  // y varies fastest, so each row of the picture is one x.
  return new Layer(codes, shape[1], shape[0], CELLS, [...origin_m, 0], [0, cell_m, cell_m, 0, 0, 0]);
}

export async function planLayer({ image, cell_m, origin }) {
  const bitmap = await createImageBitmap(new Blob([bytesOf(image)]), { colorSpaceConversion: "none" });
  const { width, height } = bitmap;
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(bitmap, 0, 0);
  const { data } = context.getImageData(0, 0, width, height);
  const codes = new Uint8Array(width * height);
  for (let at = 0; at < codes.length; at++) codes[at] = data[4 * at];
  return new Layer(codes, width, height, GREYS, origin, [cell_m, 0, 0, -cell_m, 0, height * cell_m]);
}
