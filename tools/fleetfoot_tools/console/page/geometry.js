// Poses are [x, y, yaw] in metres and radians, and points are [x, y].

export const ORIGIN = [0, 0, 0];

export function apply([x, y, yaw], [u, v]) {
  const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
  return [x + cos * u - sin * v, y + sin * u + cos * v];
}

export const compose = (aFromB, bFromC) => [...apply(aFromB, bFromC), aFromB[2] + bFromC[2]];
export const invert = ([x, y, yaw]) => [...apply([0, 0, -yaw], [-x, -y]), -yaw];
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const bearing = (from, to) => Math.atan2(to[1] - from[1], to[0] - from[0]);
export const degrees = (yaw) => Math.round((Math.atan2(Math.sin(yaw), Math.cos(yaw)) * 180) / Math.PI);
export const radians = (deg) => (deg * Math.PI) / 180;
export const toCentimetre = (metres) => Math.round(metres * 100) / 100;

export function bounds(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [
    [Math.min(...xs), Math.min(...ys)],
    [Math.max(...xs), Math.max(...ys)],
  ];
}
