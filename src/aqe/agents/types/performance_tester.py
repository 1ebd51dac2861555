"""Times a command or a benchmark suite, and learns each benchmark's noise so that it needs fewer runs."""

import contextlib
import shlex
import tempfile
import time
from dataclasses import asdict, astuple
from pathlib import Path

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.analysis import git
from aqe.analysis.benchmarks import Pace, fair_environment, run_command, time_suite
from aqe.analysis.suites import find_suites
from aqe.analysis.timing import Noise, Sample, Session, measure, typical
from aqe.analysis.tree import Tree
from aqe.errors import InputError
from aqe.models.release import Benchmark, Performance, PerformanceRequest
from aqe.runner.interpreter import find_python

MAX_LISTED = 30
BUSY = 1.1
VERDICTS = ("slower", "inconclusive", "faster", "unchanged", "baseline")


def work(task: Task, request: PerformanceRequest) -> Outcome[Performance]:
    book, subject = Notebook.open(task), _subject(request)
    stored = book.note(f"baseline {subject}") or {"state": None, "loop": None, "times": []}
    baseline = {} if request.update_baseline else dict(stored["times"])
    learned = book.note(f"noise {subject}") if task.learning else None
    noise = {name: Noise(*figures) for name, figures in learned or []}
    # A new baseline will be compared with many times, so it is measured in full.
    known, pace = {} if request.update_baseline else dict(noise), Pace()
    began = time.monotonic()

    def out_of_time() -> bool:
        used = time.monotonic() - began
        task.control.progress(used, None, f"Timing {subject[:60]}")
        return used > request.budget_seconds

    with contextlib.ExitStack() as stack:
        bytecode = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="aqe-bytecode-")))
        other = None
        if request.against is not None:
            copy = stack.enter_context(git.checked_out(book.tree.root, git.resolve(book.tree.root, request.against)))
            other = _sampler(book, request, copy, bytecode, Pace())
        session = measure(
            pace.watching(_sampler(book, request, book.tree.root, bytecode, pace)),
            other or baseline,
            known,
            request.tolerance_percent / 100,
            out_of_time,
            doubt=lambda: pace.doubt(stored["loop"], stored.get("stretch", 1.0)),
        )

    book = book.after_running()
    new = [(name, times) for name, times in session.after.items() if name not in baseline]
    if new and (other is None or request.update_baseline):
        kept = stored if baseline else {"state": book.tree.state, "loop": typical(pace.loops), "stretch": pace.stretch}
        book.keep(f"baseline {subject}", kept | {"times": [*baseline.items(), *new]})
    # What other processes did to this session is not the benchmark's noise, and would cost runs long afterwards.
    if task.learning and pace.stretch < BUSY:
        same_code = other is None and stored["state"] == book.tree.state and stored.get("stretch", 1.0) < BUSY
        book.keep(f"noise {subject}", _learn(noise, session, same_code=same_code))
    if session.comparisons:
        compared = [asdict(c) | {"name": _label(subject, name)} for name, c in session.comparisons.items()]
        book.record("performance", {"benchmarks": compared})

    rows = [_benchmark(session, name, _label(subject, name)) for name in session.after]
    rows.sort(key=lambda row: (VERDICTS.index(row.verdict), -(row.ratio or 0)))
    headline = f"{rows[0].verdict.capitalize()}, after {session.runs} runs."
    if rows[0].verdict == "inconclusive" and other is None:
        headline += " The machine is too noisy, or was for the baseline: compare side by side with `against`."
    result = Performance(
        ok=rows[0].verdict not in ("slower", "inconclusive"),
        summary="\n".join([headline, *map(_in_words, rows[:10])]),
        verdict=rows[0].verdict,
        runs=session.runs,
        learned_noise=bool(known),
        benchmarks=rows[:MAX_LISTED],
        benchmarks_left_out=max(0, len(rows) - MAX_LISTED),
        **book.stamp,
    )
    reused = ["the benchmark's learned noise"] * bool(known)
    return Outcome(result, result.verdict != "inconclusive", headline, reused=reused)


def _subject(request: PerformanceRequest) -> str:
    what = request.command or request.paths
    return request.name or (what if isinstance(what, str) else shlex.join(what))


def _sampler(book: Notebook, request: PerformanceRequest, root: Path, bytecode: Path, pace: Pace) -> Sample:
    settings, control = book.task.settings, book.task.control.quiet()
    tree, environment = Tree(root, book.tree.rules, book.tree.files), fair_environment(root, bytecode)
    if request.command is None:
        suites, paths = find_suites(book.tree, settings.python), book.paths(request.paths)
        return lambda: pace.of_suite(lambda: time_suite(tree, suites, paths, environment, control))
    try:
        program, *arguments = shlex.split(request.command) if isinstance(request.command, str) else request.command
    except ValueError as error:
        raise InputError(f"The command cannot be split into words: {error}.", "Give it as a list.") from error
    if any("\0" in word for word in (program, *arguments)) or {"|", "&&", "||", ";", ">", "<"} & set(arguments):
        raise InputError("The command is run without a shell.", "Write `sh -c '...'` for pipes and redirection.")
    if program in ("python", "python3"):
        program = str(find_python(settings.project, settings.python))
    return lambda: pace.of_command(run_command(tree, [program, *arguments], environment, control))


def _learn(noise: dict[str, Noise], session: Session, *, same_code: bool) -> list[tuple[str, tuple[float, ...]]]:
    for name, times in session.after.items():
        if len(times) > 1:
            noise[name] = noise.get(name, Noise()).pooled(times)
        if same_code and name in session.comparisons:
            noise[name] = noise[name].drifted(session.comparisons[name].ratio)
    return [(name, astuple(figures)) for name, figures in noise.items()]


def _label(subject: str, name: str) -> str:
    return (name if "::" in name else subject)[:300]


def _benchmark(session: Session, name: str, label: str) -> Benchmark:
    row = Benchmark(name=label, verdict="baseline", seconds=_rounded(typical(session.after[name])))
    if comparison := session.comparisons.get(name):
        row.verdict, row.ratio = comparison.verdict, _rounded(comparison.ratio)
        row.interval = _rounded(comparison.low), _rounded(comparison.high)
        row.baseline_seconds = _rounded(typical(session.before[name]))
    return row


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _in_words(row: Benchmark) -> str:
    if row.ratio is None or row.interval is None:
        return f"{row.name}: {row.seconds} s, with nothing yet to compare it with."
    low, high = row.interval
    change = f"{row.ratio - 1:+.0%} ({low - 1:+.0%} to {high - 1:+.0%})"
    return f"{row.name}: {row.verdict}, {row.seconds} s against {row.baseline_seconds} s, {change}."


AGENT = AgentType(
    name="performance-tester",
    description="Times a command or a benchmark suite against a stored baseline or a git revision.",
    input=PerformanceRequest,
    describe=lambda request: f"Time {_subject(request)[:300]}",
    work=work,
    capabilities=("benchmarking", "performance-regression"),
)
