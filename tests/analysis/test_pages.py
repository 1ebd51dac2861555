import itertools
import shutil

import pytest

from tests.analysis.manual import run_example

pytestmark = pytest.mark.skipif(
    not any(map(shutil.which, ("google-chrome", "chromium", "chromium-browser"))), reason="no Chromium on PATH"
)
PAGE = """<!doctype html><html lang="en"><title>Shop</title><main><h1>Shop</h1><p id="visits">{visits}</p>
<div style="position: absolute; left: 100px; top: 300px; width: 50px; height: 20px; background: {colour}"></div>
{extra}</main></html>"""


def test_a_change_is_placed_and_what_changed_by_itself_stays_ignored(repo, serve):
    site = {"visits": itertools.count(), "colour": "blue", "extra": ""}
    html = {"Content-Type": "text/html"}
    url = serve(lambda request: (200, html, PAGE.format(**site | {"visits": next(site["visits"])})))
    assert run_example("visual-tester", url) == 0

    # The counter now stands still at a new value, so only the first run can have shown that it moves.
    site["visits"] = itertools.repeat(888)
    assert repo.run("visual-tester", urls=[url])["findings"] == []
    site |= {"colour": "green", "extra": "<input style='opacity: 0'>"}
    result = repo.run("visual-tester", urls=[url])
    (page,) = result["pages"]
    assert (page["region"], page["changedPixels"], page["ignored"]) == ([100, 300, 150, 320], 1000, ["#visits"])
    assert [finding["rule"] for finding in result["findings"]] == ["changed", "label"]
    assert (repo.root / page["difference"]).is_file()


def test_a_redirect_to_a_host_that_is_not_named_is_not_followed(repo, serve):
    seen = []
    other = serve(lambda request: seen.append(request.path) or (200, {}, "")).replace("127.0.0.1", "shop.localhost")
    assert "ERR_NAME_NOT_RESOLVED" in repo.refusal(
        "visual-tester", urls=[serve(lambda request: (302, {"Location": other}, ""))]
    )
    assert not seen
