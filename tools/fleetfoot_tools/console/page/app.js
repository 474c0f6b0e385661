// What the page knows, and the one way by which orders leave it.

import { show, sleep, toast } from "./dom.js";
import { Drive } from "./drive.js";
import { Line } from "./line.js";
import { MapView } from "./map.js";
import { Panel } from "./panel.js";
import { Rounds } from "./rounds.js";
import { Stops } from "./stops.js";
import { Table } from "./table.js";
import { Watch } from "./watch.js";
import { isUnderWay, plain } from "./words.js";
import { Zones } from "./zones.js";

const LIVE_S = 1;
const REDIAL_MS = 8000;
const FLEET_MS = 500;
const CLOCK_MS = 250;

export class App {
  control = new Line("control");
  data = new Line("data");
  rows = new Map();
  registryTrouble = "";
  // The robots whose lease this page holds.
  held = new Set();
  unconfirmed = {};
  watch = null;
  tool = "look";
  tab = "status";
  #rowsMs = -Infinity;
  #clockS = 0;
  #tickMs = performance.now();
  #dialledMs = performance.now();
  #blurred = false;
  #drawing = false;

  constructor() {
    this.stops = new Stops(this);
    this.drive = new Drive(this);
    this.table = new Table(this);
    this.map = new MapView(this);
    this.panel = new Panel(this);
    this.zones = new Zones(this);
    this.rounds = new Rounds(this);
    this.control.onNews = (tick) => this.#hear(tick);
    this.control.onClose = () => {
      this.held.clear();
      this.standDown();
    };
    const attend = (blurred) => () => {
      this.#blurred = blurred;
      if (!this.attended) this.standDown();
      this.#answer();
    };
    addEventListener("blur", attend(true));
    addEventListener("focus", attend(false));
    document.addEventListener("visibilitychange", () => attend(this.#blurred)());
    addEventListener("keydown", ({ key }) => key === "Escape" && this.standDown());
    setInterval(() => this.#age(), CLOCK_MS);
    this.#readFleet();
  }

  get selected() {
    return this.watch?.robot ?? null;
  }

  get rowsAgeS() {
    return (performance.now() - this.#rowsMs) / 1000;
  }

  get attended() {
    return !this.#blurred && !document.hidden && document.hasFocus();
  }

  // A socket stays open long after its network has gone, so this goes by the ticks.
  get connected() {
    return performance.now() - this.#tickMs < 1000 * LIVE_S;
  }

  get live() {
    return this.connected && this.watch !== null && this.watch.statusAgeS < LIVE_S;
  }

  // Whoever, or whatever, this page would have to take the selected robot from.
  get rival() {
    const { owner, mission } = this.watch?.status ?? {};
    if (this.held.has(this.selected)) return null;
    return owner ?? (isUnderWay(mission?.state) ? "Its round" : null);
  }

  get mayOrder() {
    return this.live && !this.rival;
  }

  // Whether the selected robot is on its way to a goal, or on a round.
  get atWork() {
    return [this.watch?.status?.goal, this.watch?.status?.mission].some((task) => isUnderWay(task?.state));
  }

  // The rows of the other robots that have a fix on the selected one's site map, or like it have none.
  get sameSite() {
    const site = this.watch?.status?.site?.map ?? null;
    return [...this.rows.values()].filter(({ name, health }) => name !== this.selected && health?.place?.site === site);
  }

  select(robot) {
    if (robot === this.selected) return;
    if (this.watch) this.watch.closed = true;
    this.watch = new Watch(this, robot);
    history.replaceState(null, "", `#${new URLSearchParams({ robot })}`);
    this.standDown();
    this.map.follow();
    this.table.render();
    this.stops.render();
  }

  open(tab) {
    this.tab = tab;
    const keeps = ["goal", "drive"].includes(this.tool) && this.#restingTool === "look";
    this.use(keeps ? this.tool : "look");
  }

  use(tool) {
    const next = tool === "look" ? this.#restingTool : tool;
    if (next !== this.tool) this.drive.drop();
    this.map.cancel();
    this.tool = next;
    if (next === "locate") this.tab = "status";
    this.redraw();
  }

  // Lets go of everything that could move a robot. The next click on the map sends nothing.
  standDown() {
    this.drive.drop();
    this.use("look");
  }

  send(robot, order) {
    return this.control.ask({ ...order, robot, heard_s: this.#clockS });
  }

  // For the selected robot. Resolves to whether it was carried out, and tells the operator if not.
  async order(order) {
    const robot = this.selected;
    try {
      await this.send(robot, order);
      return true;
    } catch (error) {
      const unsure = error.code === "unreachable" ? "; it may or may not have obeyed" : "";
      toast(`${robot}: ${plain(error.message)}${unsure}`);
      return false;
    }
  }

  async locate(pose) {
    if (await this.order({ type: "locate", pose })) this.use("look");
  }

  redraw() {
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      // The map first, so that no fault in a panel can leave an old picture looking live.
      this.map.render();
      this.drive.render();
      this.panel.render();
      if (this.watch && this.tab === "zones") this.zones.render();
      if (this.watch && this.tab === "rounds") this.rounds.render();
    });
  }

  // With a draft open in the tab, the map edits that.
  get #restingTool() {
    if (this.tab === "zones" && this.zones.editing) return "zones";
    return this.tab === "rounds" && this.rounds.editor.draft ? "round" : "look";
  }

  #hear({ clock_s, held, lost, unconfirmed }) {
    [this.#clockS, this.#tickMs] = [clock_s, performance.now()];
    this.#answer();
    this.held = new Set(held);
    if (unconfirmed) this.unconfirmed = unconfirmed;
    for (const [robot, why] of Object.entries(lost)) toast(`Gave up control of ${robot}: ${why}`, "warn");
  }

  // Sent in answer to the console's ticks, since a tab in the background has its timers slowed.
  #answer() {
    this.control.tell({ type: "alive", heard_s: this.#clockS, focused: this.attended });
  }

  // What must change when nothing arrives.
  #age() {
    if (performance.now() - Math.max(this.#tickMs, this.#dialledMs) > REDIAL_MS) {
      this.#dialledMs = performance.now();
      for (const line of [this.control, this.data]) line.drop();
    }
    show("offline", !this.connected);
    this.stops.render();
    if (this.rowsAgeS > LIVE_S) this.table.render();
    if (!this.live) this.redraw();
  }

  async #readFleet() {
    for (;;) {
      const askedMs = performance.now();
      const fleet = await this.data.ask({ type: "fleet" }).catch(() => null);
      if (fleet) {
        this.rows = new Map(fleet.rows.map((row) => [row.name, row]));
        [this.#rowsMs, this.registryTrouble] = [askedMs, fleet.registry_trouble];
        this.table.render();
        const named = new URLSearchParams(location.hash.slice(1)).get("robot");
        if (!this.watch && this.rows.size) this.select(this.rows.has(named) ? named : fleet.rows[0].name);
      }
      await sleep(fleet ? FLEET_MS : CLOCK_MS);
    }
  }
}
