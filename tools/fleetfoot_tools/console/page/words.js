// A robot's state in a word, and its reasons in the page's terms.

const TASK_TONES = {
  driving: "busy",
  dwelling: "busy",
  returning: "warn",
  teaching: "busy",
  blocked: "warn",
  holding: "warn",
  paused: "warn",
  unreachable: "bad",
  failed: "bad",
  aborted: "bad",
  arrived: "good",
  finished: "good",
};
// These say more than the task does.
const MODES = {
  stopped: ["Stopped", "bad"],
  remote: ["Remote", "warn"],
  disarmed: ["Disarmed", "quiet"],
  holding: ["Holding", "warn"],
  teleop: ["Teleop", "busy"],
};
const BUTTONS = [
  ["run `fleetfoot arm`", "press Arm"],
  ["with `fleetfoot resume`", "with Clear stop"],
  ["`fleetfoot resume`", "Resume"],
  ["`fleetfoot site set`", "Locate"],
];

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const taskChip = (state) => [capital(state), TASK_TONES[state] ?? "quiet"];
export const stateChip = ({ mode, task_state }) =>
  MODES[mode] ?? (task_state ? taskChip(task_state) : ["Armed", "good"]);
export const chip = ([textContent, tone]) => ({ textContent, className: `chip ${tone}` });
export const plain = (reason) => BUTTONS.reduce((text, [from, to]) => text.replace(from, to), reason);
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const isUnderWay = (state) => ["driving", "blocked", "dwelling", "holding", "returning"].includes(state);
export const timeOfDay = (unix_s) => new Date(unix_s * 1000).toLocaleTimeString([], { hourCycle: "h23" });
