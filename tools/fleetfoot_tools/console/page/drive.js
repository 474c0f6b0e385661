// Hold-to-run teleop. Every twist comes from a hand that is pressing now.

import { byId, say, set, show, toast } from "./dom.js";
import { Keys, Pad, STILL, Stick, isStill } from "./hands.js";

const PERIOD_MS = 50;
// The life of a twist on the robot. After a longer gap it has braked, and must not set off again.
const LIFE_MS = 250;
const RAD_PER_M = 2;
const MAX_TURN_RPS = 1;

export class Drive {
  #app;
  #pad = new Pad();
  #hands;
  #moving = null;
  #sentMs = 0;
  #awaited = false;

  constructor(app) {
    this.#app = app;
    const changed = () => this.#moving !== null && isStill(this.#demand()) && this.brake();
    const keys = new Keys(() => app.tool === "drive", changed);
    this.#hands = [keys, this.#pad, new Stick(byId("stick"), changed)];
    // A menu swallows the release of a key without taking the focus.
    addEventListener("contextmenu", () => this.drop());
    setInterval(() => this.#beat(), PERIOD_MS);
  }

  brake() {
    const robot = this.#moving;
    this.#moving = null;
    if (robot !== null) this.#app.send(robot, { type: "teleop", twist: STILL }).catch(() => {});
  }

  drop() {
    for (const hand of this.#hands) hand.drop();
    this.brake();
  }

  render() {
    const driving = this.#app.tool === "drive";
    show("drive", driving);
    if (!driving) byId("unguarded").checked = false;
    const topMps = this.#app.watch?.view?.limits[0];
    if (topMps) set(byId("speed"), { max: topMps.toFixed(1) });
    say("speed-value", `${byId("speed").valueAsNumber.toFixed(1)} m/s`);
    show("pad-help", this.#pad.device !== null);
  }

  #demand() {
    return this.#hands.map((hand) => hand.demand()).find((demand) => !isStill(demand)) ?? STILL;
  }

  #beat() {
    const app = this.#app;
    if (this.#pad.wantsStop()) app.stops.stop(app.selected);
    if (app.tool !== "drive" || !app.attended) return this.drop();
    const demand = this.#demand();
    if (isStill(demand)) return this.brake();
    if (this.#moving !== null && performance.now() - this.#sentMs > LIFE_MS) {
      return this.#fail("the page or the link stalled");
    }
    if (!app.live) return this.#fail("the map is out of date");
    if (!this.#awaited) this.#send(demand);
  }

  async #send([forward, left, turn]) {
    const speed = byId("speed").valueAsNumber;
    const twist = [forward * speed, left * speed, turn * Math.min(MAX_TURN_RPS, speed * RAD_PER_M)];
    [this.#moving, this.#sentMs, this.#awaited] = [this.#app.selected, performance.now(), true];
    try {
      await this.#app.send(this.#moving, { type: "teleop", twist, unguarded: byId("unguarded").checked });
    } catch (error) {
      this.#fail(error.message);
    } finally {
      this.#awaited = false;
    }
  }

  #fail(why) {
    this.drop();
    toast(`Let go, then try again: ${why}`);
  }
}
