import shared from "./plan.cjs";

const { plan, arrange, write, writeCase } = shared;
const OUTCOMES = { pass: "passed", fail: "failed" };

const describeErrors = (errors = []) => errors.map((error) => error.stack || error.message || String(error)).join("\n");

function* descendants(task, names) {
  yield [task, names];
  for (const child of task.tasks ?? []) yield* descendants(child, [...names, child.name]);
}

export default class {
  reported = new Set();

  onInit(vitest) {
    // The command line has no option for a sequencer, and the user's configuration file is theirs.
    const Configured = vitest.config.sequence.sequencer;
    vitest.config.sequence.sequencer = class extends Configured {
      async sort(specs) {
        const chosen = arrange(await super.sort(specs), (spec) => spec.moduleId ?? spec[1]);
        write({ event: "collected", files: chosen.length });
        return chosen;
      }
    };
  }

  onTestModuleEnd(module) {
    this.report(module.task);
  }

  onTestRunEnd(_modules, errors) {
    this.finish(errors);
  }

  // Vitest before version 3 has only this hook.
  onFinished(files = [], errors = []) {
    for (const file of files) if (file.result) this.report(file);
    this.finish(errors);
  }

  report(file) {
    if (this.reported.has(file.id)) return;
    this.reported.add(file.id);
    const started = ([task]) => task.result?.startTime ?? 0;
    for (const [task, names] of [...descendants(file, [])].sort((a, b) => started(a) - started(b))) {
      const { state, duration = 0, errors, retryCount = 0 } = task.result ?? {};
      if (!task.tasks) {
        const fields = {
          outcome: OUTCOMES[state] ?? "skipped",
          seconds: duration / 1000,
          line: task.location?.line ?? null,
          passed_on_retry: state === "pass" && retryCount > 0,
        };
        writeCase(file.filepath, names, fields, state === "fail" ? describeErrors(errors) : "");
      } else if (errors?.length) {
        writeCase(file.filepath, names, { outcome: "error" }, describeErrors(errors));
      }
    }
    write({ event: "file" });
  }

  finish(errors) {
    if (this.finished) return;
    this.finished = true;
    for (const error of errors) {
      writeCase(error.VITEST_TEST_PATH ?? plan.root, ["unhandled error"], { outcome: "error" }, describeErrors([error]));
    }
    write({ event: "end" });
  }
}
