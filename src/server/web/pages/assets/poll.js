// When to ask the server.

const INTERVAL_MS = 2000;
const LONGEST_INTERVAL_MS = 10_000;
/** A slow server is left alone for so many times as long as it took. */
const REST_TIMES = 3;

/**
 * Makes a task never overlap itself. Calls that come while it runs lead to one more run.
 * @type {(task: () => Promise<void>) => () => Promise<void>}
 */
export function oneAtATime(task) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await task();
      }
    } finally {
      isRunning = false;
    }
  };
}

/** Repeats a task while the tab is visible and the reader has not paused it. */
export class Poller {
  #isPaused = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {() => Promise<void>} task */
  constructor(task) {
    /** Runs it as soon as it can, even while paused. */
    this.now = oneAtATime(async () => {
      clearTimeout(this.#timer);
      const began = performance.now();
      try {
        await task();
      } finally {
        const rest = Math.min(REST_TIMES * (performance.now() - began), LONGEST_INTERVAL_MS);
        this.#timer = setTimeout(() => this.#resume(), Math.max(rest, INTERVAL_MS));
      }
    });
    document.addEventListener("visibilitychange", () => this.#resume());
  }

  get isPaused() {
    return this.#isPaused;
  }

  toggle() {
    this.#isPaused = !this.#isPaused;
    this.#resume();
  }

  #resume() {
    if (!this.#isPaused && !document.hidden) this.now();
  }
}
