/**
 * @typedef {(message: Message, isLatest: () => boolean) => unknown} Hear
 * @typedef {{ id: number, hear: Hear, queue: Promise<unknown> }} Pending
 */

/** Requests and their answers. Only the latest request of each kind is heard, in order. */
export class Line {
  /** @param {Connect} connect @param {() => void} onClose */
  constructor(connect, onClose) {
    this.count = 0;
    this.isOpen = true;
    /** @type {Map<string, Pending>} */
    this.latest = new Map();
    this.send = connect((message) => {
      if (message.type === "closed" && this.isOpen) {
        this.isOpen = false;
        return onClose();
      }
      for (const [kind, asked] of this.latest) {
        if (asked.id !== message.id) continue;
        const isLatest = () => this.latest.get(kind) === asked;
        asked.queue = asked.queue
          .then(() => isLatest() && asked.hear(message, isLatest))
          .catch(reportError);
      }
    });
  }

  /**
   * @param {Question} question
   * @param {Hear} hear
   */
  ask(question, hear = () => {}) {
    if (!this.isOpen) return;
    const id = ++this.count;
    this.latest.set(question.do, { id, hear, queue: Promise.resolve() });
    this.send({ ...question, id });
  }
}
