// The stop buttons, and the banner that says which robots have not confirmed.

import { byId, fill, el, enable, isTyping, say, set, show, toast } from "./dom.js";
import { count } from "./words.js";

export class Stops {
  #app;
  // Robots, or null for all of them, whose stop the console has not yet taken.
  #unsent = new Set();
  #sending = new Set();

  constructor(app) {
    this.#app = app;
    this.#bind("stop", () => this.stop(app.selected));
    this.#bind("stop-all", () => this.stop(null));
    byId("give-up").onclick = () => {
      this.#unsent.clear();
      app.control.tell({ type: "giveup" });
    };
    addEventListener("keydown", (event) => {
      if (event.code !== "Space" || isTyping(event)) return;
      event.preventDefault();
      if (!event.repeat) this.stop(event.shiftKey ? null : app.selected);
    });
    // Otherwise the space bar would also press whichever button has the focus.
    addEventListener("keyup", (event) => {
      if (event.code === "Space" && !isTyping(event)) event.preventDefault();
    });
  }

  stop(robot) {
    this.#app.standDown();
    this.#unsent.add(robot);
    this.#send(robot);
  }

  render() {
    const { selected, unconfirmed } = this.#app;
    for (const robot of this.#unsent) this.#send(robot);
    say("stop-name", selected ?? "");
    enable("stop", selected !== null);
    const offline = this.#app.control.open ? [] : [...this.#unsent];
    const failures = [
      ...offline.map((robot) => [robot ?? "Every robot", "not sent: the console is not answering"]),
      ...Object.entries(unconfirmed),
    ];
    show("unconfirmed", failures.length > 0);
    say("unconfirmed-count", offline.length ? "" : ` by ${count(failures.length, "robot")}`);
    fill("unconfirmed-list", failures, () =>
      failures.map(([robot, why]) => el("li", {}, el("b", {}, robot), `: ${why}`)),
    );
    set(document, { title: failures.length ? "STOP NOT CONFIRMED" : "Fleetfoot" });
  }

  // On the press, since a finger that slides off a button makes no click.
  #bind(id, stop) {
    byId(id).onpointerdown = stop;
    byId(id).onclick = ({ detail }) => detail === 0 && stop();
  }

  async #send(robot) {
    if (this.#sending.has(robot) || !this.#app.control.open) return;
    this.#sending.add(robot);
    try {
      const { asked, confirmed } = await this.#app.control.ask({ type: "stop", robot });
      this.#unsent.delete(robot);
      if (confirmed === asked && asked > 0) {
        toast(robot ? `${robot} is stopped` : `Every robot is stopped (${asked})`, "good");
      }
    } catch (error) {
      if (error.code === "offline") return;
      this.#unsent.delete(robot);
      toast(`The stop failed: ${error.message}`);
    } finally {
      this.#sending.delete(robot);
    }
  }
}
