const { write, writeCase } = require("./plan.cjs");

module.exports = class {
  onTestResult(test, result) {
    for (const each of result.testResults) {
      const outcome = ["passed", "failed"].includes(each.status) ? each.status : "skipped";
      const fields = {
        outcome,
        seconds: (each.duration ?? 0) / 1000,
        line: each.location?.line ?? null,
        passed_on_retry: outcome === "passed" && each.invocations > 1,
      };
      writeCase(test.path, [...each.ancestorTitles, each.title], fields, each.failureMessages.join("\n"));
    }
    if (result.testExecError) {
      const text = result.failureMessage ?? result.testExecError.message;
      writeCase(test.path, [], { outcome: "error" }, text.replace(/^.*Test suite failed to run.*$/m, ""));
    }
    write({ event: "file" });
  }

  onRunComplete() {
    write({ event: "end" });
  }
};
