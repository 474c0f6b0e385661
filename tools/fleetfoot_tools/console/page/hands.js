// Keys, a gamepad and an on-screen stick. Each gives a demand: [forward, left, turn], from -1 to 1.

import { isTyping } from "./dom.js";

export const STILL = [0, 0, 0];
export const isStill = (demand) => demand.every((part) => part === 0);
const clamp = (value) => Math.max(-1, Math.min(1, value));

// By position, so that the keys lie together on any layout.
const KEYS = {
  KeyW: [1, 0, 0],
  ArrowUp: [1, 0, 0],
  KeyS: [-1, 0, 0],
  ArrowDown: [-1, 0, 0],
  KeyA: [0, 0, 1],
  ArrowLeft: [0, 0, 1],
  KeyD: [0, 0, -1],
  ArrowRight: [0, 0, -1],
  KeyQ: [1, 0, 1],
  KeyE: [1, 0, -1],
  KeyZ: [0, 1, 0],
  KeyC: [0, -1, 0],
};
// Of the standard gamepad mapping: LB, RB and B.
const [HOLD, SIDEWAYS, STOP] = [4, 5, 1];
const DEAD_ZONE = 0.15;

const past = (axis) => Math.sign(axis) * clamp(Math.max(0, Math.abs(axis) - DEAD_ZONE) / (1 - DEAD_ZONE));

// After `drop`, each hand gives nothing until it has let go and pressed again.
export class Keys {
  #held = new Set();

  constructor(isActive, changed) {
    addEventListener("keydown", (event) => {
      // macOS reports no release of a key while Command is down.
      if (event.metaKey || event.ctrlKey || event.altKey) this.drop();
      else if (event.code in KEYS && isActive() && !isTyping(event)) {
        event.preventDefault();
        if (!event.repeat) this.#held.add(event.code);
      }
      changed();
    });
    addEventListener("keyup", ({ code }) => {
      this.#held.delete(code);
      changed();
    });
  }

  demand() {
    return STILL.map((_, axis) => clamp([...this.#held].reduce((sum, key) => sum + KEYS[key][axis], 0)));
  }

  drop() {
    this.#held.clear();
  }
}

export class Pad {
  #ready = false;
  #stopping = false;

  // Other mappings put the buttons anywhere, so a held trigger could read as full speed.
  get device() {
    return navigator.getGamepads?.().find((pad) => pad?.mapping === "standard") ?? null;
  }

  wantsStop() {
    const before = this.#stopping;
    this.#stopping = this.device?.buttons[STOP].pressed ?? false;
    return this.#stopping && !before;
  }

  demand() {
    const pad = this.device;
    const [left, forward] = pad ? [0, 1].map((axis) => 0 - past(pad.axes[axis])) : STILL;
    if (!pad?.buttons[HOLD].pressed) {
      this.#ready = pad !== null && isStill([forward, left]);
      return STILL;
    }
    if (!this.#ready) return STILL;
    return pad.buttons[SIDEWAYS].pressed ? [forward, left, 0] : [forward, 0, left];
  }

  drop() {
    this.#ready = false;
  }
}

export class Stick {
  #knob;
  #pointer = null;
  #demand = STILL;

  constructor(base, changed) {
    this.#knob = base.firstElementChild;
    base.onpointerdown = (event) => {
      if (event.button !== 0 || this.#pointer !== null) return;
      this.#pointer = event.pointerId;
      base.setPointerCapture(event.pointerId);
      base.onpointermove(event);
    };
    base.onpointermove = ({ pointerId, clientX, clientY }) => {
      if (pointerId !== this.#pointer) return;
      const box = base.getBoundingClientRect();
      const reach = (box.width - this.#knob.offsetWidth) / 2;
      const right = clamp((clientX - box.x - box.width / 2) / reach);
      const down = clamp((clientY - box.y - box.height / 2) / reach);
      this.#knob.style.translate = `${right * reach}px ${down * reach}px`;
      this.#demand = [0 - past(down), 0, 0 - past(right)];
    };
    base.onpointerup = base.onpointercancel = base.onlostpointercapture = ({ pointerId }) => {
      if (pointerId !== this.#pointer) return;
      this.drop();
      changed();
    };
    base.oncontextmenu = (event) => event.preventDefault();
  }

  demand() {
    return this.#demand;
  }

  drop() {
    this.#pointer = null;
    this.#demand = STILL;
    this.#knob.style.translate = "";
  }
}
