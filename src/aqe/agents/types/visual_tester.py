"""Compares pages with their baselines and checks their accessibility, and learns what changes by itself."""

import hashlib
import re
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.agents.reporting import report
from aqe.analysis.extras import require, run_job
from aqe.analysis.findings import Finding, ranked
from aqe.analysis.network import allowed_host
from aqe.errors import InputError, ProjectError
from aqe.models.specialists import Page, Visual, VisualRequest
from aqe.settings import DATA_FOLDER

SECONDS_FOR_A_PAGE = 120
_IMPACT = {"critical": 3.0, "serious": 2.0}


def work(task: Task, request: VisualRequest) -> Outcome[Visual]:
    book = Notebook.open(task)
    hosts = {allowed_host(url, book.tree.rules) for url in request.urls}
    require("visual", "playwright", "PIL", "axe_playwright_python")
    names = [_name(url, request.width) for url in request.urls]
    if len(set(names)) < len(names):
        raise InputError("Two URLs have one path, and would share a baseline.", "Check each site with its own folder.")
    pages, findings = [], []
    with tempfile.TemporaryDirectory(prefix="aqe-pages-") as folder:
        job = {
            "hosts": sorted({"localhost", "127.0.0.1", "::1", *hosts, *book.tree.rules.network.hosts}),
            "pages": list(zip(request.urls, names, strict=True)),
            "width": request.width,
        }
        rows = run_job("aqe.analysis.page_capture", job, Path(folder), SECONDS_FOR_A_PAGE * len(names), task.control)
        rows += [{"problem": "it took too long"}] * (len(names) - len(rows))
        for url, row in zip(request.urls, rows, strict=True):
            if "problem" in row:
                raise ProjectError(
                    f"{url} did not load: {row['problem']}.",
                    "Start the site. If it redirects to another host, add that to [network] hosts in aqe.toml.",
                )
        for url, name, row in zip(request.urls, names, rows, strict=True):
            pages.append(page := _judge(book, request, url, Path(folder, name), row))
            if page.status == "changed":
                message = f"{page.changed_pixels} pixels of {url} changed within {page.region}: see {page.difference}"
                findings.append(Finding("visual", "changed", page.baseline, 1, message, 4.0))
            for rule, impact, advice, targets in row["violations"]:
                message = f"{advice}: {', '.join(targets[:3])}"
                findings.append(Finding("accessibility", rule, page.baseline, 1, message, _IMPACT.get(impact, 1.0)))
    changed, saved = (sum(page.status == status for page in pages) for status in ("changed", "saved"))
    headline = (
        f"Pages: {len(pages)}. Changed: {changed}. Baselines saved: {saved}. "
        f"Accessibility faults: {len(findings) - changed}."
    )
    return Outcome(Visual(pages=pages, **report(book, headline, ranked(findings, {}), request.limit)), True, headline)


def _judge(book: Notebook, request: VisualRequest, url: str, shot: Path, row: dict[str, Any]) -> Page:
    from aqe.analysis.screenshots import compare, keep_baseline

    settings = book.task.settings
    baseline = settings.resolve(Path(request.baselines, shot.name), must_exist=False)
    note = f"restless {settings.relative(baseline)}"
    learned = (book.note(note) or []) if book.task.learning and not request.accept else []
    ignored = sorted({*learned, *row["restless"]})
    if book.task.learning:
        book.keep(note, ignored)
    page = Page(url=url, baseline=settings.relative(baseline), status="saved", ignored=ignored[:50])
    if request.accept or not baseline.exists():
        keep_baseline(shot, row["boxes"], baseline)
        return page
    picture = settings.resolve(Path(DATA_FOLDER, "differences", shot.name), must_exist=False)
    page.changed_pixels, page.region = compare(shot, row["boxes"], baseline, ignored, picture)
    page.status, page.difference = ("changed", settings.relative(picture)) if page.region else ("same", None)
    return page


def _name(url: str, width: int) -> str:
    """Without the host and port, which differ from one machine and run to the next."""
    parts = urlsplit(url)
    mark = hashlib.sha256(repr((parts.path or "/", parts.query, parts.fragment)).encode()).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', parts.path).strip('-')[:60] or 'index'}-{width}-{mark}.png"


AGENT = AgentType(
    name="visual-tester",
    description="Compares screenshots from a real browser with baselines, and checks accessibility with axe.",
    input=VisualRequest,
    describe=lambda request: f"Compare the pages {', '.join(request.urls[:5])}",
    work=work,
    capabilities=("visual-regression", "accessibility"),
)
