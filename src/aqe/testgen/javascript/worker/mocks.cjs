// The `jest` or `vi` object that cases and tests see in the worker.
const { ModuleMocker } = require("jest-mock");
const { clock } = require("./clock.cjs");

/** `restore` puts back all that a case has mocked. */
function mocking() {
  const mocker = new ModuleMocker(globalThis);
  const globals = new Map();
  const nothing = () => {};
  const api = {
    fn: (implementation) => mocker.fn(implementation),
    // Unlike jest, vitest can spy on the reading of a plain property.
    spyOn: (owner, name, access) =>
      access === "get" && !Object.getOwnPropertyDescriptor(owner, name)?.get
        ? { mockReturnValue: (value) => mocker.replaceProperty(owner, name, value) }
        : mocker.spyOn(owner, name, access),
    stubGlobal(name, value) {
      if (!globals.has(name)) globals.set(name, Object.getOwnPropertyDescriptor(globalThis, name));
      Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
    },
    advanceTimersToNextTimerAsync: async () =>
      void (await clock.nextTurn(), clock.timers.size && clock.advanceToNext()),
    runOnlyPendingTimers: () => void (clock.timers.size && clock.advanceToLast()),
    replaceProperty: (...given) => mocker.replaceProperty(...given),
    mocked: (mock) => mock,
    clearAllMocks: () => mocker.clearAllMocks(),
    resetAllMocks: () => mocker.resetAllMocks(),
    restoreAllMocks: () => mocker.restoreAllMocks(),
    stubEnv: (name, value) => mocker.replaceProperty(process, "env", { ...process.env, [name]: value }),
    useFakeTimers: ({ now = Date.now() } = {}) => void (clock.stoppedAt = Number(now)),
    setSystemTime: (now) => void (clock.stoppedAt = Number(new Date(now))),
    advanceTimersByTime: clock.advance,
    useRealTimers: () => void (clock.stoppedAt = null),
    // The worker mocks the module's I/O itself, and gives each test a clean module.
    ...{
      mock: nothing,
      unstable_mockModule: nothing,
      resetModules: nothing,
      unstubAllEnvs: nothing,
      unstubAllGlobals: nothing,
    },
  };
  const restore = () => {
    mocker.resetAllMocks();
    mocker.restoreAllMocks();
    for (const [name, was] of globals) was ? Object.defineProperty(globalThis, name, was) : delete globalThis[name];
    globals.clear();
  };
  return { api, restore };
}

module.exports = { mocking };
