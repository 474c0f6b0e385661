// The stop buttons, and the banner that says which robots have not confirmed.

import { byId, fill, el, enable, isTyping, say, set, show, toast } from "./dom.js";
import { count } from "./words.js";

export class Stops {
  #app;
  // The latest press for each robot, or for null and so all of them, until the console answers it.
  #unanswered = new Map();

  constructor(app) {
    this.#app = app;
    this.#bind("stop", () => this.stop(app.selected));
    this.#bind("stop-all", () => this.stop(null));
    byId("give-up").onclick = () => {
      this.#unanswered.clear();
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
    const press = { sent: false };
    this.#unanswered.set(robot, press);
    this.#send(robot, press);
    this.#app.standDown();
  }

  render() {
    const { selected, unconfirmed } = this.#app;
    for (const [robot, press] of this.#unanswered) if (!press.sent) this.#send(robot, press);
    say("stop-name", selected ?? "");
    enable("stop", selected !== null);
    const offline = this.#app.connected ? [] : [...this.#unanswered.keys()];
    const failures = [
      ...offline.map((robot) => [robot ?? "Every robot", "the console is not answering"]),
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

  async #send(robot, press) {
    press.sent = true;
    try {
      const { asked, confirmed } = await this.#app.control.ask({ type: "stop", robot });
      if (confirmed === asked && asked > 0) {
        toast(robot ? `${robot} is stopped` : `Every robot is stopped (${asked})`, "good");
      }
    } catch (error) {
      press.sent = false;
      if (error.code === "offline") return;
      toast(`The stop failed: ${error.message}`);
    }
    if (this.#unanswered.get(robot) === press) this.#unanswered.delete(robot);
  }
}
