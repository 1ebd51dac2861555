// Loads the project's compiled files. The module under test can be loaded afresh, as a mutant or for a clean state.
const { createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { inspect } = require("node:util");
const vm = require("node:vm");
const { isStore } = require("./facts.cjs");
const { guard } = require("./guard.cjs");

const PARAMETERS = ["exports", "require", "module", "__filename", "__dirname", "$meta", "$aqe"];
const SHOWN = { depth: 4, maxArrayLength: 300, customInspect: false, breakLength: Infinity };

class Modules {
  #compiled = new Map();
  /** Modules that do not lead to the one under test, and so are loaded only once. */
  #shared = new Map();
  /** Packages and files that are replaced by mocks. */
  replaced = new Map();

  constructor(reading, probes, jest) {
    Object.assign(this, { reading, probes });
    this.dependents = new Set([reading.source]);
    for (const file of this.dependents) {
      for (const [other, { imports }] of Object.entries(reading.modules)) {
        if (Object.values(imports).includes(file)) this.dependents.add(other);
      }
    }
    this.api = jest;
  }

  /** The mocked functions, by the expression that a test reaches them with. */
  mocksAmong(names) {
    const callees = Object.values(this.reading.mocks).flatMap((mock) => mock.callees);
    return new Map(callees.map((callee) => [callee, Function("$names", `with ($names) return ${callee}`)(names)]));
  }

  /** A new copy of the module: `names` are what a test imports, and `isChanged` says whether its state has moved. */
  async instantiate(within) {
    const loaded = new Map();
    await within(() => (this.load(this.reading.source, loaded), loaded.get(this.reading.source).ready));
    const names = {};
    for (const [local, { from, name }] of Object.entries(this.reading.imports)) {
      const exports = this.load(from, loaded);
      Object.defineProperty(names, local, {
        enumerable: true,
        get: () => ("=*".includes(name) || (name === "default" && !(name in exports)) ? exports : exports[name]),
      });
    }
    const { state } = this.probes;
    const snapshot = () => state?.().map(picture) ?? [];
    const before = snapshot();
    return { names, loaded, isChanged: () => snapshot().some((now, at) => !Object.is(now, before[at])) };
  }

  load(file, loaded, importer = this.reading.source) {
    const mock = this.reading.mocks[file];
    if (mock && !this.replaced.has(file)) {
      const made = Function("jest", "vi", `${mock.locals.join("")} return ${mock.value};`)(this.api, this.api);
      const marked = "default" in made ? Object.assign(made, { __esModule: true }) : made;
      this.replaced.set(file, mock.partial ? { ...this.#actual(file, loaded, importer), ...marked } : marked);
    }
    return this.replaced.get(file) ?? this.#actual(file, loaded, importer);
  }

  #actual(file, loaded, importer) {
    const source = this.reading.modules[file];
    if (!source) return guard.loading(() => createRequire(importer)(file));
    const registry = this.dependents.has(file) ? loaded : this.#shared;
    if (!registry.has(file)) {
      const module = { exports: {} };
      registry.set(file, module);
      const require = (specifier) => this.load(source.imports[specifier] ?? specifier, loaded, file);
      const [dirname, url] = [path.dirname(file), pathToFileURL(file).href];
      const meta = { url, dirname, filename: file, env: { MODE: "test", DEV: true, PROD: false } };
      require.resolve = (specifier) => createRequire(file).resolve(specifier);
      try {
        module.ready = this.#function(file).call(
          module.exports,
          module.exports,
          require,
          module,
          file,
          dirname,
          meta,
          this.probes,
        );
        if (guard.tripped && !guard.inCase) throw new Error(guard.tripped);
      } catch (error) {
        registry.delete(file);
        throw error;
      }
    }
    return registry.get(file).exports;
  }

  #function(filename) {
    if (!this.#compiled.has(filename)) {
      // The block lets a module declare its own `require` or `__dirname`, as ES modules often do.
      const { code } = this.reading.modules[filename];
      const block =
        this.reading.awaits && filename === this.reading.source ? `return (async () => {${code}\n})()` : `{${code}\n}`;
      const body = `${/^["']use strict/.test(code) ? '"use strict";' : ""}${block}`;
      this.#compiled.set(filename, vm.compileFunction(body, PARAMETERS, { filename }));
    }
    return this.#compiled.get(filename);
  }
}

/** Something that differs once the value has been changed. It is taken after every case, so the usual kinds are quick. */
function picture(value) {
  if (isStore(value)) return picture(value.getState());
  if (typeof value === "function")
    return Object.values(value).filter((each) => typeof each !== "function").length
      ? inspect({ ...value }, SHOWN)
      : value;
  if (value === null || typeof value !== "object") return value;
  if (value instanceof RegExp) return value.lastIndex;
  try {
    return JSON.stringify(value, (_, each) => (each instanceof Map || each instanceof Set ? [...each] : each));
  } catch {
    return inspect(value, SHOWN);
  }
}

module.exports = { Modules };
