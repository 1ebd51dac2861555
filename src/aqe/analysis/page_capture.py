"""A child process that loads each page twice in Chromium, and prints a line of JSON about it."""

import json
import shutil
import sys
from typing import Any

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Browser, Error, sync_playwright

HEIGHT, MAX_HEIGHT = 720, 10_000
# Long enough for a clock that shows seconds to have moved.
PAUSE_MS = 1000

# The box and a hash of the content of each element that shows something of its own.
_ELEMENTS = """() => {
  const path = (e) => e.id ? `#${e.id}` : !e.parentElement ? "html"
    : `${path(e.parentElement)}>${e.localName}:nth-child(${[...e.parentElement.children].indexOf(e) + 1})`;
  const drawn = (e) => { try { return e.toDataURL?.(); } catch { return ""; } };
  const found = {};
  for (const e of [...document.querySelectorAll("body *")].slice(0, 20000)) {
    const text = [...e.childNodes].filter((n) => n.nodeType === Node.TEXT_NODE).map((n) => n.data).join("").trim();
    const content = text || e.currentSrc || drawn(e), box = e.getBoundingClientRect();
    if (!content || !box.width) continue;
    let hash = 0;
    for (const letter of content) hash = (hash * 31 + letter.codePointAt(0)) | 0;
    found[path(e)] = {hash, box: [box.left + scrollX, box.top + scrollY, box.right + scrollX, box.bottom + scrollY]};
  }
  return found;
}"""


def capture(browser: Browser, url: str, file: str, width: int) -> dict[str, Any]:
    with browser.new_context(
        viewport={"width": width, "height": HEIGHT}, reduced_motion="reduce", locale="en-US", timezone_id="UTC"
    ) as context:
        page, loads = context.new_page(), []
        for _ in range(2):
            if (response := page.goto(url)) and not response.ok:
                return {"problem": f"it answered with status {response.status}"}
            page.wait_for_timeout(PAUSE_MS)
            loads.append(page.evaluate(_ELEMENTS))
        clip: Any = {"x": 0, "y": 0, "width": width, "height": MAX_HEIGHT}
        page.screenshot(path=file, full_page=True, clip=clip, animations="disabled")
        first, second = loads
        violations = Axe().run(page).response["violations"]
    return {
        "boxes": {path: element["box"] for path, element in second.items()},
        "restless": [path for path in first if path in second and first[path]["hash"] != second[path]["hash"]],
        "violations": [
            [v["id"], v["impact"], v["help"], [str(n["target"][0]) for n in v["nodes"]]] for v in violations
        ],
    }


def main() -> None:
    job = json.load(sys.stdin)
    # Playwright's routes do not see redirects. The resolver sees every request, also one to a bare address.
    rules = ", ".join(["MAP * ~NOTFOUND", *(f"EXCLUDE {host}" for host in job["hosts"])])
    options = [f"--host-resolver-rules={rules}", "--no-proxy-server", "--disable-gpu", "--disable-quic"]
    program = next(filter(None, map(shutil.which, ("google-chrome", "chromium", "chromium-browser"))), None)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=program, args=options)
        except Error:
            sys.exit("Chromium did not start. Put it on PATH, or run `playwright install chromium`.")
        for url, file in job["pages"]:
            try:
                row = capture(browser, url, file, job["width"])
            except Error as error:
                row = {"problem": error.message.partition("\n")[0]}
            print(json.dumps(row))


if __name__ == "__main__":
    main()
