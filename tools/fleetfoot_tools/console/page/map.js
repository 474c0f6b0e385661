// The map: its frame, its tools, and when it is drawn.

import { Camera, Gestures } from "./camera.js";
import { byId, enable, say, set, show, span, toast } from "./dom.js";
import { ORIGIN, apply, bearing, compose, distance, invert } from "./geometry.js";
import { Pen } from "./pen.js";
import { drawGoal, drawGround, drawOthers, drawRobot, drawStops, drawZones } from "./scene.js";
import { reading } from "./table.js";

const GRAB_PX = 14;
const OLD_VIEW_S = 1.5;
const DRAWING = ["zones", "round"];
const TOOLS = ["look", "goal", "drive", "locate"];
const HINTS = {
  goal: "Click to send the robot there. Drag to give it a heading.",
  drive: "Hold W A S D or the arrows, Z or C for sideways, or drag the stick. Space stops.",
  locate: "Press where the robot stands, and drag the way it faces.",
  zones: "Click to add a corner. Drag a corner to move it.",
  round: "Click to add a stop, or drag to add one with a heading. Drag a stop to move it.",
};

export class MapView {
  #app;
  #canvas = byId("map");
  #camera = new Camera(this.#canvas);
  #gestures;
  // The press in progress, for a goal or a site fix: {point, yaw}.
  #aim = null;
  #wasOnSite = null;

  constructor(app) {
    this.#app = app;
    const [camera, changed] = [this.#camera, () => app.redraw()];
    const tap = (point) => this.#tap(point);
    this.#gestures = new Gestures(this.#canvas, camera, { begin: (point) => this.#begin(point), tap, changed });
    for (const tool of TOOLS) byId(`tool-${tool}`).onclick = () => app.use(tool);
    const actions = {
      "zoom-in": () => camera.zoom(1.4),
      "zoom-out": () => camera.zoom(1 / 1.4),
      fit: () => this.#fit(),
      follow: () => (camera.following = !camera.following),
    };
    for (const [id, act] of Object.entries(actions)) byId(id).onclick = () => (act(), changed());
    new ResizeObserver(changed).observe(this.#canvas);
  }

  cancel() {
    this.#gestures.cancel();
  }

  follow() {
    this.#camera.following = true;
  }

  // Without a fix the site can be shown only without the robot, so only while it is worked on.
  get #onSite() {
    const { watch, tool } = this.#app;
    const working = DRAWING.includes(tool) || (tool === "locate" && watch.plan);
    return Boolean(watch?.status?.site?.site_from_odom || working);
  }

  get #frame() {
    const { watch, tool } = this.#app;
    const { site, pose } = watch?.status ?? {};
    if (tool === "locate" && this.#aim && pose) return compose(this.#seed(this.#aim), invert(pose));
    return site?.site_from_odom ?? (this.#onSite ? null : ORIGIN);
  }

  get #others() {
    const { sameSite, rowsAgeS } = this.#app;
    return this.#onSite ? sameSite.filter((row) => !reading(row, rowsAgeS).stale) : [];
  }

  render() {
    const { watch, tool, live } = this.#app;
    const [status, camera, frame, onSite] = [watch?.status, this.#camera, this.#frame, this.#onSite];
    if (onSite !== this.#wasOnSite) frame ? this.follow() : this.#fit();
    this.#wasOnSite = onSite;
    const heldStill = this.#gestures.busy || (DRAWING.includes(tool) && this.#app.atWork);
    if (camera.following && frame && status?.pose && !heldStill) camera.centre = apply(frame, status.pose);

    for (const name of TOOLS) {
      set(byId(`tool-${name}`), { ariaPressed: String(name === tool) });
    }
    for (const name of ["goal", "drive"]) enable(`tool-${name}`, live && status.armed);
    enable("tool-locate", live && status.site && !this.#app.atWork);
    set(byId("follow"), { ariaPressed: String(camera.following) });
    set(this.#canvas, { className: tool in HINTS && tool !== "drive" ? "aiming" : "" });
    show("hint", tool in HINTS);
    say("hint", tool === "locate" && !onSite ? "It has no site map to point at. Type its pose." : (HINTS[tool] ?? ""));
    say("frame", !watch?.view ? "No live map" : onSite ? "Site frame" : "Odometry frame");
    const old = this.#whyOld();
    set(byId("stage"), { className: old ? "stale" : "" });
    show("old", old);
    say("old", old);
    this.#draw(frame, onSite);
  }

  #whyOld() {
    const { watch, live } = this.#app;
    if (!watch) return "";
    if (!watch.status) return watch.trouble && `Cannot reach ${watch.robot}: ${watch.trouble}`;
    if (!live) return `Not live. This is where ${watch.robot} was ${span(watch.statusAgeS)} ago.`;
    if (watch.view && watch.viewAgeS > OLD_VIEW_S) return `The map is ${span(watch.viewAgeS)} old.`;
    const behind = ["zones", "map"].some((file) => watch.digests[file] !== watch.status.site?.[file]);
    return behind && watch.fileTrouble ? `Cannot read its zones or site map: ${watch.fileTrouble}` : "";
  }

  #draw(frame, onSite) {
    const { watch, zones, rounds, tool } = this.#app;
    const pen = new Pen(this.#canvas, this.#camera);
    if (!watch?.status) return;
    drawGround(pen, watch, frame, onSite, tool === "locate");
    if (onSite) {
      drawZones(pen, zones.shown, tool === "zones");
      drawStops(pen, ...rounds.shown);
      drawOthers(pen, this.#others);
    }
    if (frame) drawRobot(pen, watch, frame);
    if (this.#aim && tool === "goal") drawGoal(pen, this.#aim.point, this.#aim.yaw);
    pen.scaleBar();
  }

  #fit() {
    const { watch, zones } = this.#app;
    const corners = (layer, frame) => layer.corners.map((corner) => apply(compose(frame, layer.origin), corner));
    const seen = watch?.memory ?? watch?.local;
    if (this.#onSite && watch.plan) this.#camera.fit(corners(watch.plan, ORIGIN));
    else if (this.#frame && seen) this.#camera.fit(corners(seen, this.#frame));
    else this.#camera.fit([[-5, -5], [5, 5], ...zones.shown.flatMap((zone) => zone.outline)]);
  }

  #tap(point) {
    const { tool, zones } = this.#app;
    const other = this.#others.find(({ health }) => distance(health.place.pose, point) * this.#camera.scale < GRAB_PX);
    if (tool === "zones") zones.addCorner(point);
    else if (tool === "look" && other) this.#app.select(other.name);
  }

  #begin(point) {
    const { tool, zones, rounds } = this.#app;
    const reach = GRAB_PX / this.#camera.scale;
    if (tool === "zones") return zones.grab(point, reach);
    if (tool === "round") return rounds.editor.grab(point, reach);
    if (tool !== "goal" && !(tool === "locate" && this.#onSite)) return null;
    const aim = (this.#aim = { point, yaw: null });
    const cancel = () => (this.#aim = null);
    const end = () => {
      cancel();
      if (tool === "goal") this.#sendGoal(aim);
      else this.#app.locate(this.#seed(aim));
    };
    return { move: (to) => (aim.yaw = bearing(point, to)), end, cancel };
  }

  #seed({ point, yaw }) {
    return [...point, yaw ?? this.#app.watch.status.site.pose?.[2] ?? 0];
  }

  #sendGoal({ point, yaw }) {
    const { watch } = this.#app;
    const old = this.#whyOld();
    if (old) return toast(`No goal was sent. ${old}`);
    const fixed = watch.status.site?.state === "fixed";
    const [x, y, yaw_rad] = compose(fixed ? ORIGIN : invert(this.#frame), [...point, yaw ?? 0]);
    this.#app.order({ type: "goto", point: [x, y], yaw_rad: yaw === null ? null : yaw_rad, frame: fixed ? "site" : "odom" });
  }
}
