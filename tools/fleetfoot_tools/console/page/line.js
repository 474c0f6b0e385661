// A WebSocket to the console that reopens by itself and matches answers to questions.

const REOPEN_MS = 500;

export class Refusal extends Error {
  constructor(code, reason) {
    super(reason);
    this.code = code;
  }
}

export class Line {
  onNews = () => {};
  onClose = () => {};
  #url;
  #socket;
  #waiting = new Map();
  #serial = 0;

  constructor(path) {
    this.#url = new URL(path, location.href.replace(/^http/, "ws"));
    this.#open();
  }

  get open() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  // Nothing is queued while the line is down: it would be carried out when nobody expects it.
  tell(message) {
    if (this.open) this.#socket.send(JSON.stringify(message));
  }

  ask(message) {
    return new Promise((resolve, reject) => {
      if (!this.open) return reject(offline());
      this.#waiting.set(++this.#serial, { resolve, reject });
      this.tell({ ...message, id: this.#serial });
    });
  }

  // Gives up on this socket at once. Over a dead network, closing alone would take minutes.
  drop() {
    if (!this.#socket.onclose) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    for (const { reject } of this.#waiting.values()) reject(offline());
    this.#waiting.clear();
    setTimeout(() => this.#open(), REOPEN_MS);
    this.onClose();
  }

  #open() {
    this.#socket = new WebSocket(this.#url);
    this.#socket.onmessage = ({ data }) => this.#hear(JSON.parse(data));
    this.#socket.onclose = () => this.drop();
  }

  #hear(message) {
    const asker = this.#waiting.get(message.id);
    this.#waiting.delete(message.id);
    if (!asker) this.onNews(message);
    else if (message.code) asker.reject(new Refusal(message.code, message.reason));
    else asker.resolve(message.result);
  }
}

function offline() {
  return new Refusal("offline", "the console is not answering");
}
