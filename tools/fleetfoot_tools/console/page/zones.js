// Drawing zones. They change a draft, and the robot sees nothing until that is saved.

import { button, byId, el, enable, fill, say, show, toast, twice } from "./dom.js";
import { distance, toCentimetre } from "./geometry.js";
import { count, isUnderWay } from "./words.js";

const FIRST_SPEED_MPS = 0.3;

export class Zones {
  #app;
  // By robot: {table, replaces, active}. New corners go to the zone `active`.
  #drafts = new Map();

  constructor(app) {
    this.#app = app;
    const actions = {
      "zone-keep-out": () => this.#add("keep-out", { kind: "keep_out" }),
      "zone-speed": () => this.#add("slow", { kind: "speed", speed: FIRST_SPEED_MPS }),
      "zone-undo": () => this.#draft.active.outline.pop(),
      "zones-edit": () => this.#edit(),
      "zones-save": () => this.#save(),
    };
    for (const [id, act] of Object.entries(actions)) byId(id).onclick = () => (act(), app.redraw());
    twice(byId("zones-discard"), "Sure?", () => this.#close(app.selected));
    twice(byId("zones-copy"), "Replace all of theirs?", () => this.#copy());
  }

  get editing() {
    return this.#drafts.has(this.#app.selected);
  }

  // A draft is shown only while it is worked on, so that it is never taken for what binds.
  get shown() {
    return (this.#app.tool === "zones" ? this.#draft.table : this.#app.watch?.zones)?.zones ?? [];
  }

  get #draft() {
    return this.#drafts.get(this.#app.selected);
  }

  // Without a map, nothing shows that two robots are on the same site.
  get #others() {
    return this.#app.watch.digests.map ? this.#app.sameSite : [];
  }

  addCorner(point) {
    this.#draft.active?.outline.push(point.map(toCentimetre));
  }

  grab(point, reach) {
    const corner = this.shown.flatMap(({ outline }) => outline).find((at) => distance(at, point) < reach);
    if (!corner) return null;
    const before = [...corner];
    const move = (to) => corner.splice(0, 2, ...to.map(toCentimetre));
    return { move, end: () => {}, cancel: () => move(before) };
  }

  render() {
    const { watch, mayOrder, atWork, selected } = this.#app;
    const draft = this.#draft;
    const zones = (draft?.table ?? watch.zones)?.zones ?? [];
    for (const id of ["zone-keep-out", "zone-speed"]) enable(id, watch.zones);
    for (const id of ["zone-undo", "zones-discard", "zones-save"]) show(id, draft);
    show("zones-edit", !draft && zones.length);
    show("zones-copy", !draft && zones.length && this.#others.length);
    enable("zone-undo", draft?.active?.outline.length);
    enable("zones-save", mayOrder && !atWork);
    const advice = atWork ? "Pause the robot to save." : "The robot keeps its old zones until you save.";
    say("zones-note", draft ? advice : zones.length || !watch.zones ? "" : `${selected} has no zones.`);
    fill("zones", draft ? [selected, zones.length] : zones, () =>
      zones.map((zone) => {
        const key = el("i", { className: `key ${zone.kind}` });
        if (draft) return el("li", {}, key, ...this.#fields(zone, draft));
        const rule = el("small", {}, zone.speed ? `${zone.speed} m/s` : "keep out");
        return el("li", {}, key, el("span", { className: "grow" }, zone.name), rule);
      }),
    );
  }

  #fields(zone, draft) {
    const name = el("input", { value: zone.name, maxLength: 128, ariaLabel: "Name" });
    name.oninput = () => (zone.name = name.value);
    name.onfocus = () => (draft.active = zone);
    const speed = el("input", { type: "number", step: 0.05, min: 0.05, value: zone.speed, ariaLabel: "Speed" });
    speed.oninput = () => (zone.speed = speed.value === "" ? undefined : speed.valueAsNumber);
    const remove = button("✕", () => {
      draft.table.zones.splice(draft.table.zones.indexOf(zone), 1);
      if (draft.active === zone) draft.active = null;
      this.#app.redraw();
    }, "plain");
    remove.ariaLabel = "Remove";
    return [name, ...(zone.kind === "speed" ? [speed, el("small", {}, "m/s")] : []), remove];
  }

  #edit() {
    const { selected, watch } = this.#app;
    if (!this.editing) {
      this.#drafts.set(selected, { table: structuredClone(watch.zones), replaces: watch.digests.zones, active: null });
    }
    this.#app.use("zones");
  }

  #add(stem, fields) {
    this.#edit();
    const { zones } = this.#draft.table;
    let number = 1;
    while (zones.some(({ name }) => name === `${stem} ${number}`)) number++;
    zones.push((this.#draft.active = { name: `${stem} ${number}`, ...fields, outline: [] }));
  }

  async #save() {
    const [robot, { table, replaces }] = [this.#app.selected, this.#draft];
    if (await this.#app.order({ type: "setzones", zones: table, replaces })) {
      toast(`${robot} has the new zones`, "good");
      this.#close(robot);
    }
  }

  #close(robot) {
    this.#drafts.delete(robot);
    this.#app.use("look");
  }

  async #copy() {
    const app = this.#app;
    const [zones, took, failed] = [app.watch.zones, [], []];
    await Promise.all(
      this.#others.map(async ({ name, health }) => {
        const wasHeld = app.held.has(name);
        try {
          // Taking control would pause its round.
          if (isUnderWay(health.task_state)) throw new Error("it is at work");
          await app.send(name, { type: "setzones", zones, replaces: null });
          took.push(name);
        } catch (error) {
          failed.push(`${name} (${error.message})`);
        }
        if (!wasHeld) app.send(name, { type: "release" }).catch(() => {});
      }),
    );
    if (took.length) toast(`Copied to ${count(took.length, "robot")}: ${took.join(", ")}`, "good");
    if (failed.length) toast(`NOT copied to ${failed.join(", ")}`);
  }
}
