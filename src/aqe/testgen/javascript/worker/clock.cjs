// Time and chance as a case sees them. Timers fire only when the case advances the time, as fake timers do.

const NOW = Date.parse("2024-06-15T12:00:00Z");
const MOST_FIRINGS = 100;
const RealDate = Date;
const { setImmediate, setTimeout } = globalThis;

const clock = {
  /** The time, while it is stopped. */
  stoppedAt: null,
  /** How far a running clock is ahead, to show up results that depend on it. */
  shift: 0,
  timers: new Set(),
  drewRandom: false,
  seed: 1,
  nextTurn: () => new Promise((resolve) => setImmediate(resolve)),
  pause: (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds)),

  reset(stopped, seed) {
    Object.assign(clock, { stoppedAt: stopped ? NOW : null, drewRandom: false, seed: 1 + seed * 7919 });
    clock.timers.clear();
  },

  advance(milliseconds) {
    const end = clock.stoppedAt + milliseconds;
    for (let fired = 0; ; fired++) {
      const [timer] = [...clock.timers].filter(({ due }) => due <= end).sort((a, b) => a.due - b.due);
      if (!timer) break;
      if (fired > MOST_FIRINGS) throw new Error("Too many timers fired");
      clock.stoppedAt = timer.due;
      if (timer.period) timer.due += timer.period;
      else clock.timers.delete(timer);
      timer.work();
    }
    clock.stoppedAt = end;
  },

  advanceToNext: () => clock.advance(Math.min(...[...clock.timers].map(({ due }) => due)) - clock.stoppedAt),
  advanceToLast: () => clock.advance(Math.max(...[...clock.timers].map(({ due }) => due)) - clock.stoppedAt),

  install() {
    const now = () => clock.stoppedAt ?? RealDate.now() + clock.shift;
    globalThis.Date = new Proxy(RealDate, {
      construct: (_, given, kind) => Reflect.construct(RealDate, given.length ? given : [now()], kind),
      apply: () => new RealDate(now()).toString(),
      get: (_, name) => (name === "now" ? now : RealDate[name]),
    });
    const elapsed = performance.now.bind(performance);
    performance.now = () => (clock.stoppedAt === null ? elapsed() : 0);
    const schedule =
      (repeats) =>
      (work, delay, ...given) => {
        const period = repeats ? Math.max(1, delay || 0) : 0;
        const timer = Object.assign(new Timer(), { work: () => work(...given), due: now() + (delay || 0), period });
        clock.timers.add(timer);
        return timer;
      };
    Object.assign(globalThis, { setTimeout: schedule(false), setInterval: schedule(true) });
    globalThis.clearTimeout = globalThis.clearInterval = (timer) => void clock.timers.delete(timer);
    Math.random = () => {
      clock.drewRandom = true;
      clock.seed = (clock.seed * 48271) % 2147483647;
      return clock.seed / 2147483647;
    };
  },
};

class Timer {
  ref() {
    return this;
  }

  unref() {
    if (clock.stoppedAt === null) clock.timers.delete(this);
    return this;
  }
}

module.exports = { clock };
