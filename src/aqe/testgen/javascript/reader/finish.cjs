// Makes a test file pass the type checker, then formats it by the project's Prettier settings.
const fs = require("node:fs");
const ts = require("typescript");
const { optionsFor } = require("./project.cjs");

const MOST_ROUNDS = 6;
const [POSSIBLY_ABSENT, UNKNOWN, NO_SUCH_MEMBER] = [[2531, 2532, 2533, 2722, 18047, 18048, 18049], [2571, 18046], 2339];
const [UNTYPED_PARAMETER, UNTYPED_VARIABLE, UNUSED] = [7006, 7034, 6133];
const [NOT_CALLABLE_SO, UNTYPED_IMPORT] = [
  [2511, 2554, 2555, 2673, 2674],
  [2307, 7016],
];

/** A value that the search chose on purpose, such as a mock or an ill-typed argument, is cast where it is passed. */
function typed(original, file, source) {
  let text = original;
  const options = { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.Preserve, ...optionsFor(source) };
  Object.assign(options, { strict: true, noEmit: true, skipLibCheck: true, composite: false, rootDir: undefined });
  let version = 0;
  const service = ts.createLanguageService({
    ...ts.sys,
    useCaseSensitiveFileNames: () => true,
    getCompilationSettings: () => options,
    getDefaultLibFileName: ts.getDefaultLibFilePath,
    getScriptFileNames: () => [file],
    getScriptVersion: (name) => String(name === file ? version : 0),
    getScriptSnapshot: (name) => ts.ScriptSnapshot.fromString(name === file ? text : (ts.sys.readFile(name) ?? "")),
  });
  for (; version < MOST_ROUNDS; version++) {
    const problems = service
      .getSemanticDiagnostics(file)
      .filter(({ start, code }) => UNTYPED_IMPORT.includes(code) || start > text.search(/^(describe|before)/m));
    const lastResort = version === MOST_ROUNDS - 1;
    const repairs = problems.flatMap((each) => (!lastResort && repair(each)) || (lastResort ? [silenced(each)] : []));
    const distinct = [...new Map(repairs.map((each) => [String(each), each])).values()];
    for (const [at, inserted] of distinct.sort((a, b) => b[0] - a[0]))
      text = text.slice(0, at) + inserted + text.slice(at);
    if (!problems.length) break;
  }
  return text;
}

/** The insertions that mend a problem. */
function repair({ file, start, length, code }) {
  const token = ts.getTokenAtPosition(file, start);
  const node = ts.findAncestor(token, ({ end }) => end >= start + length);
  const cast = (value, type) =>
    !/ as (never|any)\)?$/.test(value.getText()) && [
      [value.getStart(), "(("],
      [value.end, `) as ${type})`],
    ];
  if (UNTYPED_IMPORT.includes(code))
    return [[ts.findAncestor(node, ts.isStatement).getStart(), "// @ts-ignore: it has no types\n"]];
  if (POSSIBLY_ABSENT.includes(code)) return [[node.end, "!"]];
  if (UNKNOWN.includes(code)) return cast(node, "any");
  if (code === NO_SUCH_MEMBER && node.parent.expression) return cast(node.parent.expression, "any");
  if (code === UNTYPED_PARAMETER) return [[node.end, ": any"]];
  if (code === UNTYPED_VARIABLE) return [[node.end, ": never[]"]];
  if (code === UNUSED) return undefined;
  if (NOT_CALLABLE_SO.includes(code)) return cast(ts.findAncestor(node, ts.isCallOrNewExpression).expression, "any");
  const isArgument = (each) => (ts.isStatement(each) ? "quit" : Boolean(each.parent.arguments?.includes(each)));
  const argument = ts.findAncestor(node, isArgument);
  if (!argument || ts.isSpreadElement(argument) || argument.parent.expression.getText() === "expect") return undefined;
  return cast(argument, "never");
}

function silenced({ file, start }) {
  return [start - file.getLineAndCharacterOfPosition(start).character, "// @ts-ignore: outside the declared types\n"];
}

async function formatted(text, file, home) {
  const prettier = require(home);
  const settings = await prettier.resolveConfig(file, { editorconfig: true }).catch(() => null);
  // Plugins are left out: they may sort imports above the header, or be missing.
  return prettier.format(text, { ...settings, plugins: [], filepath: file, endOfLine: "lf" });
}

async function finish({ text, file, source, prettier }) {
  const tidy = await formatted(text, file, prettier);
  return /\.[cm]?tsx?$/.test(file) ? formatted(typed(tidy, file, source), file, prettier) : tidy;
}

finish(JSON.parse(fs.readFileSync(0, "utf8"))).then((text) => process.stdout.write(text));
