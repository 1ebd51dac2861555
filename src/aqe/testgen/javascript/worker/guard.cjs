// Notices a case that reaches outside its process, even if it catches the error. Such a case never becomes a test.
// What holds it back in the end is Node's permission model and the kernel.
const fs = require("node:fs");
const { Readable, Writable } = require("node:stream");
const { blocked, fence, forbid, watch } = require("./fence.cjs");

const WRITES =
  /^(write|append|rm|unlink|mk|rename|copy|cp|f?truncate|[fl]?ch(mod|own)|(sym)?link|[fl]?utimes|createWrite)/;

const guard = {
  /** Why the code in hand was stopped. */
  tripped: null,
  inCase: false,

  /** Runs the loading of a module, which may read files. */
  loading(work) {
    const { inCase } = guard;
    guard.inCase = false;
    try {
      return work();
    } finally {
      guard.inCase = inCase;
    }
  },

  install() {
    fence.onBlocked = (reason) => {
      if (guard.inCase || !reason.includes("secrets")) guard.tripped ??= reason;
    };
    for (const owner of [fs, fs.promises]) {
      for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(owner))) {
        if (typeof value !== "function" || !/^[a-z]/.test(name)) continue;
        watch(owner, name, () => {
          if (WRITES.test(name)) throw blocked("changes files");
          if (guard.inCase) throw blocked("reads this machine's files");
        });
      }
    }
    const starting = ["spawn", "spawnSync", "exec", "execSync", "execFile", "execFileSync", "fork"];
    forbid(require("node:child_process"), starting, "starts a process");
    for (const dns of [require("node:dns"), require("node:dns/promises")]) {
      const asking = Object.keys(dns).filter((name) => /^(lookup|resolve|reverse)/.test(name));
      forbid(dns, asking, "uses the network");
      forbid(dns.Resolver.prototype, asking, "uses the network");
    }
    forbid(globalThis, ["fetch"], "uses the network");
    forbid(process, ["exit", "abort", "reallyExit"], "ends the interpreter");
    forbid(process, ["kill"], "signals a process");
    forbid(process, ["chdir"], "changes the process's folder");
    silence();
    require("node:module").syncBuiltinESMExports();
  },
};

/** The standard streams are the worker's line to the engine. */
function silence() {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const stdin = () => {
    if (guard.inCase) throw blocked("reads standard input");
    return Readable.from([]);
  };
  Object.defineProperties(process, { stdout: { value: nowhere }, stderr: { value: nowhere }, stdin: { get: stdin } });
  for (const name of Object.keys(console)) if (/^[a-z]/.test(name)) console[name] = () => {};
}

module.exports = { guard };
