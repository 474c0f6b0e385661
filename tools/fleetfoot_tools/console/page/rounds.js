// The Rounds tab: stored rounds, the run in hand, teaching and reports.

import { button, byId, el, enable, fill, say, set, show, span, toast, twice } from "./dom.js";
import { degrees } from "./geometry.js";
import { RoundEditor } from "./round-editor.js";
import { chip, count, isUnderWay, plain, taskChip, timeOfDay } from "./words.js";

export class Rounds {
  #app;
  // The stored round that the map shows: {robot, name, stops}.
  #preview = null;

  constructor(app) {
    this.#app = app;
    this.editor = new RoundEditor(app);
    const act = (verb) => () => app.order({ type: "act", verb });
    byId("run-resume").onclick = act("resume_mission");
    byId("run-pause").onclick = () => app.order({ type: "pause" });
    twice(byId("run-abort"), "Sure?", act("abort_mission"));
    byId("round-draw").onclick = () => this.#create((name) => this.editor.open(name));
    byId("round-teach").onclick = () =>
      this.#create(async (name) => (await app.order({ type: "teach", name })) && app.use("drive"));
    byId("mark").onclick = async () => {
      if (await app.order({ type: "mark", name: byId("mark-name").value.trim() })) byId("mark-name").value = "";
    };
    byId("mark-name").onkeydown = ({ key }) => key === "Enter" && byId("mark").click();
    byId("teaching-save").onclick = () => app.order({ type: "endteaching", save: true });
    twice(byId("teaching-discard"), "Sure?", () => app.order({ type: "endteaching", save: false }));
  }

  // The stops to draw, and the index of the one that the robot is bound for.
  get shown() {
    const { watch, tool, tab } = this.#app;
    const { teaching, mission } = watch.status;
    if (tool === "round") return [this.editor.draft.mission.stops];
    if (teaching) return [teaching.stops.map(([x, y, yaw]) => ({ position: [x, y], heading_deg: degrees(yaw) }))];
    const running = isInHand(mission);
    const chosen = tab === "rounds" ? this.#chosen : null;
    const name = running ? mission.name : chosen;
    if (name === null) return [[]];
    this.#show(name);
    return [this.#preview.stops, running ? mission.stop : -1];
  }

  get #chosen() {
    return this.#preview?.robot === this.#app.selected ? this.#preview.name : null;
  }

  render() {
    const { watch, mayOrder, live } = this.#app;
    const { mission, teaching, armed, site } = watch.status ?? {};
    const { robot, rounds, reports } = watch;
    this.editor.render();
    if (this.editor.draft) this.#preview = null;
    show("round-shelf", !this.editor.draft && !teaching);
    this.#renderRun(mission, mayOrder, armed);
    this.#renderTeaching(teaching, mayOrder, live);
    const mayRun = mayOrder && armed && !isInHand(mission);
    const chosen = this.#chosen;
    fill("rounds", [robot, rounds, mayRun, chosen], () => rounds.map((name) => this.#line(name, mayRun, chosen)));
    enable("round-draw", live && site);
    enable("round-teach", mayOrder && site && !isInHand(mission));
    show("reports-title", reports.length);
    fill("reports", [robot, reports[0]?.number], () => reports.map(reportOf));
  }

  #renderRun(mission, mayOrder, armed) {
    show("run", mission);
    if (!mission) return;
    const { name, state, reason, lap, laps, stop, stops, stop_name } = mission;
    say("run-name", name);
    set(byId("run-state"), chip(taskChip(state)));
    set(byId("run-progress"), { max: stops, value: state === "finished" ? stops : stop });
    const where = `Stop ${stop + 1} of ${stops} (${stop_name}), lap ${lap}${laps ? ` of ${laps}` : ""}`;
    say("run-text", [where, plain(reason)].filter(Boolean).join(": "));
    enable("run-resume", mayOrder && armed && state === "paused");
    enable("run-pause", isUnderWay(state));
    enable("run-abort", mayOrder && isInHand(mission));
  }

  #renderTeaching(teaching, mayOrder, live) {
    show("teaching", teaching);
    if (!teaching) return;
    const { name, stops, distance_m, mapping } = teaching;
    say("teaching-name", `Teaching ${name}`);
    const progress = `${count(stops.length, "stop")} in ${distance_m.toFixed(1)} m${mapping ? ", making a map" : ""}`;
    say("teaching-text", `${progress}. Drive to each stop, and mark it.`);
    enable("mark", live);
    enable("teaching-save", mayOrder && stops.length);
    enable("teaching-discard", mayOrder);
  }

  #line(name, mayRun, chosen) {
    const title = button(name, () => this.#show(name), `plain grow left ${name === chosen ? "busy" : ""}`);
    const edit = button("Edit", async () => {
      const [robot, mission] = [this.#app.selected, await this.#read(name)];
      if (mission && robot === this.#app.selected) this.editor.open(name, mission);
    });
    const run = button("Run", () => this.#app.order({ type: "run", name }), "primary");
    return el("li", {}, title, edit, Object.assign(run, { disabled: !mayRun }));
  }

  async #show(name) {
    if (name === this.#chosen) return;
    const preview = (this.#preview = { robot: this.#app.selected, name, stops: [] });
    preview.stops = (await this.#read(name))?.stops ?? [];
  }

  #read(name) {
    return this.#app.watch.ask({ type: "getround", name }).catch((error) => toast(`${name}: ${error.message}`));
  }

  #create(start) {
    const name = byId("round-name").value.trim();
    const taken = this.#app.watch.rounds.some((other) => other.toLowerCase() === name.toLowerCase());
    if (!name || taken) {
      byId("round-name").focus();
      return toast(name ? `There is already a round named ${name}.` : "Name the round first.");
    }
    byId("round-name").value = "";
    start(name);
  }
}

const isInHand = (mission) => Boolean(mission) && !["finished", "aborted"].includes(mission.state);

function reportOf({ mission, lap, outcome, reason, unix_s, duration_s, distance_m, stops }, index) {
  const reached = stops.filter((stop) => stop.outcome === "reached").length;
  const tally = el("b", { className: reached === stops.length ? "good" : "warn" }, `${reached} of ${stops.length}`);
  const when = `${new Date(unix_s * 1000).toLocaleDateString()} ${timeOfDay(unix_s)}`;
  const how = `${when}: ${outcome} after ${span(duration_s)} and ${Math.round(distance_m)} m`;
  const rows = stops.map(({ name, outcome, reason, error_m, error_deg, uncertainty_m }) => {
    const error = [
      error_m !== null && `${error_m.toFixed(2)} m`,
      error_deg !== null && `${Math.abs(error_deg).toFixed(0)}° off`,
      uncertainty_m !== null && `fix ± ${uncertainty_m.toFixed(2)} m`,
    ];
    const good = outcome === "reached";
    const detail = (good ? error : [reason]).filter(Boolean).join(", ");
    const result = el("span", { className: good ? "good" : "warn" }, outcome);
    return el("tr", {}, el("td", {}, name), el("td", {}, result, el("small", {}, ` ${detail}`)));
  });
  return el(
    "details",
    { open: index === 0 },
    el("summary", {}, `${mission}, lap ${lap}: `, tally, " stops"),
    el("p", { className: "note" }, [how, reason].filter(Boolean).join("; ")),
    el("table", {}, ...rows),
  );
}
