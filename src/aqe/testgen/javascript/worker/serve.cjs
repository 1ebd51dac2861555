// The worker's main loop: load the module, greet, then answer requests. Each message is one line of JSON.
const { existsSync, writeFileSync, readFileSync, readSync, writeSync } = require("node:fs");
const { StringDecoder } = require("node:string_decoder");
const { clock } = require("./clock.cjs");
const { BROWSER, Executor, TOO_SLOW } = require("./execute.cjs");
const { machinePaths } = require("./facts.cjs");
const { guard } = require("./guard.cjs");
const { OUT_OF_FUEL } = require("./probes.cjs");
const { survey } = require("./suite.cjs");
const { Trials } = require("./trials.cjs");

const LOAD_MILLISECONDS = 15_000;
const exit = process.reallyExit.bind(process);

function send(message) {
  // Half of a surrogate pair is no text that the engine could store.
  const line = Buffer.from(
    `${JSON.stringify(message, (_, value) => (typeof value === "string" ? value.toWellFormed() : value))}\n`,
  );
  for (let sent = 0; sent < line.length;) sent += writeSync(1, line, sent);
}

function* requests() {
  const [buffer, decoder] = [Buffer.alloc(1 << 16), new StringDecoder()];
  let partial = "";
  for (let size; (size = readSync(0, buffer));) {
    const lines = (partial + decoder.write(buffer.subarray(0, size))).split("\n");
    partial = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function answer(request, executor, trials) {
  if (request.do === "examples") return send(executor.reading.examples);
  if (request.do === "survey") return send(await survey(executor, request));
  if (request.do === "restart") return send(executor.forget() ?? {});
  let deadline = process.uptime() + (request.do === "run" ? request.seconds : Infinity);
  for (const program of request.programs) {
    if (process.uptime() >= deadline) {
      send({ passed_over: true });
      continue;
    }
    const reply = await trials[request.do](program, request).catch((error) => ({
      fault: `${error?.stack}\n${JSON.stringify(program)}`,
    }));
    // Cases in one batch are alike, so after one that ran out of time the rest are passed over.
    if (reply.stopped === TOO_SLOW && request.do === "run" && !request.mixed) deadline = 0;
    send(reply.fault && !process.env.AQE_DEBUG ? { stopped: "upsets the worker" } : reply);
  }
}

async function main(settings) {
  const reading = JSON.parse(readFileSync(settings.reading, "utf8"));
  machinePaths.push(...settings.machinePaths);
  process.argv.length = 1;
  Object.assign(process.env, reading.environment);
  // A worker is only ever started again in the same folder after a case has hung it or brought it down.
  const restarted = existsSync("started");
  writeFileSync("started", "");
  guard.install();
  clock.install();
  const executor = new Executor(reading);
  try {
    await executor.load(LOAD_MILLISECONDS);
  } catch (error) {
    const browser = BROWSER.test(error?.message);
    const slow =
      error === OUT_OF_FUEL || [TOO_SLOW, "never settles", "sleeps"].includes(error?.message) ? "never finishes" : null;
    return send({ failed: String(error).split("\n")[0].slice(0, 400), blocked: guard.tripped ?? slow, browser });
  }
  if (guard.tripped) return send({ failed: guard.tripped, blocked: guard.tripped });
  send({ at_import: executor.atImport.filter((place) => place < reading.subject.places.length) });
  executor.cautious = restarted;
  const trials = new Trials(executor, settings.twin);
  for (const request of requests()) await answer(request, executor, trials);
}

main(JSON.parse(process.argv[2])).then(
  () => exit(0),
  (error) => exit(writeSync(2, String(error?.stack)) && 1),
);
