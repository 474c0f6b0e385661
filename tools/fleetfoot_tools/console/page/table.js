// The fleet table. Rows keep their order, so that none moves from under a finger.

import { byId, el, say, set, show, span } from "./dom.js";
import { chip, count, plain, stateChip } from "./words.js";

const STALE_S = 2.5;
const RELAYED_STALE_S = 5;
const LOW_BATTERY = 0.2;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

// How a row reads, `sinceS` after the console sent it.
export function reading({ health, age_s, trouble, relayed }, sinceS) {
  const ageS = health ? age_s + sinceS : Infinity;
  const stale = ageS > (relayed ? RELAYED_STALE_S : STALE_S);
  const state = stale ? [health ? "Silent" : "Not heard", "warn"] : stateChip(health);
  const low = (health?.battery ?? 1) < LOW_BATTERY;
  const last = health && `was ${stateChip(health)[0].toLowerCase()}`;
  const causes = stale ? [last, trouble] : [plain(health.reason), health.stale, relayed && trouble];
  const attention = low || ["warn", "bad"].includes(state[1]) || Boolean(health.stale);
  return { ageS, stale, state, low, attention, why: causes.filter(Boolean).join("; ") };
}

export class Table {
  #app;
  #lines = new Map();

  constructor(app) {
    this.#app = app;
    byId("filter").oninput = () => this.render();
    byId("attention").onclick = ({ target }) => {
      target.ariaPressed = String(target.ariaPressed !== "true");
      this.render();
    };
  }

  render() {
    const { rows, rowsAgeS, selected, registryTrouble } = this.#app;
    if (rows.size !== this.#lines.size || [...rows.keys()].some((name) => !this.#lines.has(name))) {
      const names = [...rows.keys()].sort(byName);
      this.#lines = new Map(names.map((name) => [name, this.#lines.get(name) ?? this.#line(name)]));
      byId("fleet").replaceChildren(...this.#lines.values());
    }
    const wanted = byId("filter").value.trim().toLowerCase();
    const onlyAttention = byId("attention").ariaPressed === "true";
    let [working, needy] = [0, 0];
    for (const [name, line] of this.#lines) {
      const row = rows.get(name);
      const { ageS, stale, state, low, attention, why } = reading(row, rowsAgeS);
      const [, stateCell, battery, heard, reason] = line.children;
      const charge = row.health?.battery ?? null;
      const matches = `${name} ${state[0]}`.toLowerCase().includes(wanted);
      set(line, {
        className: stale ? "stale" : "",
        hidden: !matches || (onlyAttention && !attention),
        ariaCurrent: String(name === selected),
      });
      set(stateCell.firstChild, chip(state));
      set(battery, { textContent: charge === null ? "–" : `${Math.round(charge * 100)}%`, className: low ? "bad" : "" });
      const age = !row.health ? "never" : stale ? span(ageS) : row.relayed ? "relayed" : "now";
      set(heard, { textContent: age, className: stale ? "warn" : "quiet" });
      set(reason, { textContent: why, title: why });
      working += state[1] === "busy";
      needy += attention;
    }
    const needs = needy > 0 && `${needy} need${needy === 1 ? "s" : ""} attention`;
    say("summary", [count(rows.size, "robot"), working && `${working} at work`, needs].filter(Boolean).join(" · "));
    show("no-robots", rows.size === 0 && rowsAgeS < STALE_S);
    show("registry", registryTrouble);
    say("registry", `Cannot read the registry: ${registryTrouble}`);
  }

  #line(name) {
    const onclick = () => this.#app.select(name);
    const onkeydown = ({ key }) => key === "Enter" && onclick();
    const cells = [el("td", { title: name }, name), el("td", {}, el("span")), el("td"), el("td"), el("td")];
    return el("tr", { tabIndex: 0, onclick, onkeydown }, ...cells);
  }
}
