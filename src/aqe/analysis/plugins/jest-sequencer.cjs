const { arrange, write } = require("./plan.cjs");

module.exports = class {
  sort(tests) {
    const chosen = arrange(tests, (test) => test.path);
    write({ event: "collected", files: chosen.length });
    return chosen;
  }

  cacheResults() {}
};
