// Reads the import aliases in a runner's or a bundler's settings, without running them, as tsconfig `paths`.
const fs = require("node:fs");
const path = require("node:path");
const ts = require("typescript");

const SETTINGS = /^((vite|vitest|jest)\.config\.([cm]?[jt]s|json)|package\.json)$/;

function aliasesFor(source) {
  const manifest = ts.findConfigFile(path.dirname(source), ts.sys.fileExists, "package.json");
  const [root, paths] = [path.dirname(manifest ?? source), {}];
  for (const name of fs.readdirSync(root).filter((each) => SETTINGS.test(each))) {
    const file = ts.createSourceFile(name, ts.sys.readFile(path.join(root, name)), ts.ScriptTarget.Latest, true);
    const visit = (node) => {
      const setting = ts.isPropertyAssignment(node) && node.name.text;
      if (setting !== "alias" && setting !== "moduleNameMapper") return void ts.forEachChild(node, visit);
      for (const [from, to] of entriesOf(node.initializer)) {
        const place = path.join(root, ...textsIn(to).map((text) => text.replace("<rootDir>", ".")));
        if (textsIn(to).some((text) => /[/.]/.test(text)) || ts.isCallExpression(to)) {
          Object.assign(paths, setting === "alias" ? prefixed(from, place) : patterned(from, place));
        }
      }
    };
    visit(file);
  }
  return paths;
}

/** Of an object, or of an array of `{ find, replacement }`. */
function entriesOf(node) {
  const pairs = ({ properties = [] }) =>
    properties.filter(ts.isPropertyAssignment).map((each) => [each.name.text, each.initializer]);
  const listed = (node.elements ?? []).map((each) => Object.fromEntries(pairs(each)));
  const named = listed.filter(({ find, replacement }) => find && replacement && ts.isStringLiteralLike(find));
  return [...pairs(node), ...named.map(({ find, replacement }) => [find.text, replacement])].filter(([from]) => from);
}

/** The pieces of a path, however they are put together: `resolve(__dirname, "src")` or `new URL("./src", ...)`. */
function textsIn(node) {
  const texts = ts.isStringLiteralLike(node) || ts.isTemplateLiteralToken(node) ? [node.text] : [];
  ts.forEachChild(node, (child) => void texts.push(...textsIn(child)));
  return texts;
}

const prefixed = (from, place) => ({ [from]: [place], [path.join(from, "*")]: [path.join(place, "*")] });

function patterned(pattern, place) {
  const from = pattern.replace(/^\^|\$$|\\/g, "").replace(/\(\.[*+]\)/, "*");
  return /[()|[+?]/.test(from) ? {} : { [from]: [place.replace("$1", "*")] };
}

module.exports = { aliasesFor };
