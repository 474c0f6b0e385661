// What the map shows. A `frame` is the pose of the robot's odometry frame in the picture.

import { ORIGIN, apply, bounds, compose } from "./geometry.js";

export function drawGround(pen, { plan, memory, local }, frame, onSite, locating) {
  if (plan && onSite) pen.layer(plan, ORIGIN);
  if (memory && frame && !locating) pen.layer(memory, frame, 0.45);
  // While the robot is placed, the site's walls must show through its own.
  if (local && frame) pen.layer(local, frame, locating ? 0.55 : 1);
}

export function drawZones(pen, zones, editing) {
  for (const { name, kind, outline, speed } of zones) {
    if (outline.length === 0) continue;
    const ink = kind === "keep_out" ? "drop" : "steep";
    pen.path(outline, ink, { closed: true, fill: 0.18, dash: editing ? [5, 4] : [] });
    const [low, high] = bounds(outline);
    const middle = low.map((value, axis) => (value + high[axis]) / 2);
    const roomy = Math.max(high[0] - low[0], high[1] - low[1]) > pen.metres(40);
    if (roomy) pen.label(middle, speed ? `${name}, ${speed} m/s` : name, kind === "keep_out" ? "bad" : "warn");
    if (editing) for (const corner of outline) pen.circle(corner, pen.metres(4), ink, { fill: 1 });
  }
}

// `next` is the index of the stop that the robot is bound for.
export function drawStops(pen, stops, next = -1) {
  const way = stops.flatMap(({ path = [], position }) => [...path, position]);
  pen.path(way, "round", { dash: [2, 6], alpha: 0.8 });
  stops.forEach(({ name, position, heading_deg }, index) => {
    if (heading_deg !== undefined) pen.arrow([...position, (heading_deg * Math.PI) / 180], 26, "round");
    if (index === next) pen.circle(position, pen.metres(14), "round", { fill: 0.2 });
    pen.circle(position, pen.metres(9), "round", { fill: 1 });
    pen.label(position, String(index + 1), "paper", { halo: false });
    if (name && pen.metres(15) < 1) pen.label(position, name, "round", { downPx: 21 });
  });
}

export function drawOthers(pen, others) {
  for (const { name, health } of others) {
    pen.circle(health.place.pose, pen.metres(7), "faint", { fill: 0.35 });
    pen.arrow(health.place.pose, 18, "faint");
    pen.label(health.place.pose, name, "faint", { downPx: -19 });
  }
}

export function drawGoal(pen, point, yaw, name = "good") {
  pen.circle(point, pen.metres(9), name, { width: 2, fill: 0.15 });
  pen.circle(point, pen.metres(2), name, { fill: 1 });
  if (yaw !== null) pen.arrow([...point, yaw], 30, name);
}

export function drawRobot(pen, { status, view }, frame) {
  const placed = (points) => points.map((point) => apply(frame, point));
  const { pose, goal, doubt, site } = status;
  if (view && status.mode === "autonomy") {
    pen.path(placed(view.route), "plan", { width: 2, dash: [1, 5] });
    pen.path(placed(view.plan), "plan", { width: 3.5 });
  }
  for (const [x, y, vx, vy, radius] of view?.movers ?? []) {
    pen.circle(apply(frame, [x, y]), radius, "mover", { fill: 0.25 });
    pen.path(placed([[x, y], [x + vx, y + vy]]), "mover", { width: 2 });
  }
  if (goal && goal.state !== "arrived") {
    const name = { driving: "good", blocked: "warn", paused: "warn" }[goal.state] ?? "bad";
    drawGoal(pen, apply(frame, [goal.x_m, goal.y_m]), goal.yaw_rad === null ? null : frame[2] + goal.yaw_rad, name);
  }
  if (!pose) return;
  const body = compose(frame, pose);
  const footprint = view?.footprint ?? [];
  const outline = footprint.map((corner) => apply(body, corner));
  if (doubt?.margin_m > 0) {
    pen.path(outline, "doubt", { closed: true, width: (2 * doubt.margin_m) / pen.metres(1), alpha: 0.28 });
  }
  if (site?.uncertainty_m) {
    const radius = Math.max(0, ...footprint.map((corner) => Math.hypot(...corner)));
    pen.circle(body, radius + site.uncertainty_m, "doubt", { fill: 0.07, dash: [4, 4], width: 1 });
  }
  pen.path(outline, "paper", { closed: true, fill: 1 });
  pen.path(outline, status.stopped ? "bad" : "plan", { closed: true, width: 2, fill: status.armed ? 0.4 : 0.1 });
  pen.arrow(body, Math.max(14, 0.7 * Math.max(0, ...footprint.map(([x]) => x)) / pen.metres(1)), "ink");
}
