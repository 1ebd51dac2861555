// Keeps any guarded Node process from the network, which Node's permission model covers only from version 25, and
// from files of secrets. It is loaded before all else.
const dgram = require("node:dgram");
const fs = require("node:fs");
const net = require("node:net");

const SECRETS = /(^|\/)(\.env(\.[^/]*)?|\.netrc|\.npmrc|\.pgpass|\.git-credentials)$|(^|\/)\.(ssh|aws|gnupg)\//;

const fence = { onBlocked: (reason) => reason };

function blocked(reason, code = "EACCES") {
  fence.onBlocked(reason);
  return Object.assign(new Error(`aqe blocks code that ${reason}`), { code });
}

function forbid(owner, names, reason) {
  for (const name of names) {
    owner[name] = () => {
      throw blocked(reason);
    };
  }
}

/** Has `check` see the arguments of each call first. */
function watch(owner, name, check) {
  const real = owner[name];
  const watched = function (...given) {
    check(...given);
    return real.apply(this, given);
  };
  owner[name] = Object.defineProperties(watched, Object.getOwnPropertyDescriptors(real));
}

forbid(net.Socket.prototype, ["connect"], "uses the network");
forbid(net.Server.prototype, ["listen"], "uses the network");
forbid(dgram.Socket.prototype, ["bind", "connect", "send"], "uses the network");

// Such a file reads as empty, so that a project which loads its .env on start-up still starts.
const hidden = (file) => {
  if (!SECRETS.test(String(file))) return file;
  fence.onBlocked("reads a file of secrets");
  return "/dev/null";
};
for (const [owner, names] of [
  [fs, ["open", "openSync", "readFile", "readFileSync"]],
  [fs.promises, ["open", "readFile"]],
]) {
  for (const name of names) {
    const real = owner[name];
    owner[name] = (file, ...rest) => real(hidden(file), ...rest);
  }
}
require("node:module").syncBuiltinESMExports();

module.exports = { blocked, fence, forbid, watch };
