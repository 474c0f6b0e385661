// Keeps all that the page shows of one robot up to date, for as long as it is the selected one.

import { sleep } from "./dom.js";
import { gridLayer, planLayer } from "./layers.js";

const MOVING_MS = 100;
const RESTING_MS = 200;
const VIEW_MS = 190;
const MEMORY_MS = 2000;
const FILES_MS = 3000;
const KEPT_EVENTS = 100;
const KEPT_REPORTS = 10;

const ageS = (sinceMs) => (performance.now() - sinceMs) / 1000;

export class Watch {
  status = null;
  trouble = "";
  fileTrouble = "";
  view = null;
  local = null;
  memory = null;
  plan = null;
  zones = null;
  // Of the plan and the zones above.
  digests = { map: null, zones: null };
  rounds = [];
  reports = [];
  events = [];
  closed = false;
  #app;
  #statusMs = -Infinity;
  #viewMs = -Infinity;
  #lastEvent = null;

  constructor(app, robot) {
    this.#app = app;
    this.robot = robot;
    this.#look();
    this.#follow();
  }

  // Ages count from the question, since the answer may have been held up on its way.
  get statusAgeS() {
    return ageS(this.#statusMs);
  }

  get viewAgeS() {
    return ageS(this.#viewMs);
  }

  ask(message) {
    return this.#app.data.ask({ ...message, robot: this.robot });
  }

  async readRounds() {
    this.rounds = await this.ask({ type: "rounds" });
    const after = this.reports[0]?.number ?? 0;
    const added = await this.ask({ type: "reports", after });
    const fresh = added.filter(({ number }) => number > (this.reports[0]?.number ?? 0));
    this.reports = [...fresh.reverse(), ...this.reports].slice(0, KEPT_REPORTS);
  }

  async #look() {
    let [viewMs, memoryMs] = [-Infinity, -Infinity];
    while (!this.closed) {
      const askedMs = performance.now();
      if (!document.hidden) {
        try {
          const wanted = { view: askedMs - viewMs >= VIEW_MS, memory: askedMs - memoryMs >= MEMORY_MS };
          const { status, view } = await this.ask({ type: "look", ...wanted });
          [this.status, this.#statusMs, this.trouble] = [status, askedMs, ""];
          if (wanted.view) viewMs = askedMs;
          if (view?.memory) [this.memory, memoryMs] = [await gridLayer(view.memory), askedMs];
          if (view && view.clock_s !== this.view?.clock_s) {
            [this.local, this.view, this.#viewMs] = [await gridLayer(view.map), view, askedMs];
          }
        } catch (error) {
          this.trouble = error.message;
        }
        this.#app.redraw();
      }
      const moving = this.status?.commanded.some(Boolean);
      await sleep(askedMs + (moving ? MOVING_MS : RESTING_MS) - performance.now());
    }
  }

  // What changes seldom, and is read when the status says that it has.
  async #follow() {
    let roundsMs = -Infinity;
    while (!this.closed) {
      await sleep(RESTING_MS);
      if (!this.status?.site || this.trouble || document.hidden) continue;
      const { site, last_event } = this.status;
      try {
        if (site.zones !== this.digests.zones) {
          [this.zones, this.digests.zones] = [await this.ask({ type: "getzones" }), site.zones];
        }
        if (site.map !== this.digests.map) {
          const image = await this.ask({ type: "sitemap" });
          [this.plan, this.digests.map] = [image && (await planLayer(image)), site.map];
        }
        if (last_event !== this.#lastEvent) {
          await this.#readEvents(last_event);
          roundsMs = -Infinity;
        }
        if (this.#app.tab === "rounds" && performance.now() - roundsMs > FILES_MS) {
          await this.readRounds();
          roundsMs = performance.now();
        }
        this.fileTrouble = "";
      } catch (error) {
        this.fileTrouble = error.message;
        await sleep(FILES_MS);
      }
    }
  }

  async #readEvents(newest) {
    const after = Math.max(this.#lastEvent <= newest ? this.#lastEvent : 0, newest - KEPT_EVENTS, 0);
    const added = await this.ask({ type: "events", after });
    this.#lastEvent = added.at(-1)?.number ?? newest;
    this.events = [...added.reverse(), ...this.events].slice(0, KEPT_EVENTS);
  }
}
