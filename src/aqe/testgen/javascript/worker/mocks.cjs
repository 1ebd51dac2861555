// The `jest` or `vi` object that cases and tests see in the worker.
const { ModuleMocker } = require("jest-mock");
const { clock } = require("./clock.cjs");

/** `restore` puts back all that a case has mocked. */
function mocking() {
  const mocker = new ModuleMocker(globalThis);
  const nothing = () => {};
  const api = {
    fn: (implementation) => mocker.fn(implementation),
    spyOn: (...given) => mocker.spyOn(...given),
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
    ...{ mock: nothing, resetModules: nothing, unstubAllEnvs: nothing },
  };
  const restore = () => {
    mocker.resetAllMocks();
    mocker.restoreAllMocks();
  };
  return { api, restore };
}

module.exports = { mocking };
