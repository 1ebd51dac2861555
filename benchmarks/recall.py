"""Recall through MCP at default settings: on duplicate bug reports, on short notes, and after feedback.

python benchmarks/recall.py BUG_REPORTS [--notes conala-train.json] [--database-url EMPTY_POSTGRES]
"""

import argparse
import asyncio
import contextlib
import json
import random
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from memory_data import as_rows, import_rows, lines_of, read_reports, report, scratch_project, serving, text_of

from aqe.app import App
from aqe.settings import load_settings
from aqe.storage import fulltext
from aqe.storage.schema.memory import pattern_terms, patterns


async def recall(call, questions, k):
    """The share of questions, each (query, domain, relevant ids), with a relevant id in the top k."""
    hits = 0
    for query, domain, relevant in questions:
        found = await call("reasoningbank_retrieve", query=query, k=k, domain=domain)
        hits += any(memory["id"] in relevant for memory in found["memories"])
    return hits / len(questions)


async def silence(call, name):
    queries = lines_of("off-topic.txt")
    share = np.mean([not (await call("reasoningbank_retrieve", query=query))["memories"] for query in queries])
    report(f"{name}: off-topic queries that return nothing", f"{share:.0%}", "at least 90%", share >= 0.9)


def spread_ages(environ, ids, seed):
    chance, now = random.Random(seed), time.time() * 1000
    with contextlib.closing(App(load_settings(environ=environ))) as app, app.database.write() as connection:
        for key in ids:
            written = round(now - chance.uniform(0, 90) * 86_400_000)
            connection.execute(patterns.update().where(patterns.c.id == key), {"updated_at": written})


async def bug_reports(folder, database_url, size):
    corpus, queries = read_reports(folder)
    corpus = corpus[:size]
    questions = [(text_of(query), query["group"], query["relevant"]) for query in queries]
    with scratch_project(database_url) as environ:
        import_rows(environ, as_rows(corpus))
        async with serving(environ) as call:
            fresh = {k: await recall(call, questions, k) for k in (3, 10)}
            for k, target in ((3, 0.75), (10, 0.87)):
                report(f"Bug reports: top {k}", f"{fresh[k]:.3f}", f"at least {target}", fresh[k] >= target)
            await silence(call, "Bug reports")
            events = [{"hook_event_name": "UserPromptSubmit", "prompt": p} for p in lines_of("everyday-prompts.txt")]
            noted = np.mean([bool((await call("hook_event", **event))["hookSpecificOutput"]) for event in events])
            report("Bug reports: everyday prompts that get a note", f"{noted:.0%}", "at most 5%", noted <= 0.05)
            aged = defaultdict(list)
            for seed in range(3):
                spread_ages(environ, [row["id"] for row in corpus], seed)
                for k in fresh:
                    aged[k].append(await recall(call, questions, k))
            for k, share in fresh.items():
                mean = np.mean(aged[k])
                name = f"Bug reports: top {k}, ages over 90 days (3 seeds)"
                report(name, f"{mean:.3f}", f"at least {share - 0.03:.3f}", mean >= share - 0.03)


def baselines(environ, notes, questions):
    """Top-3 recall of the same vectors alone, and of the same BM25 alone, each over every note."""
    with contextlib.closing(App(load_settings(environ=environ))) as app, app.database.read() as connection:
        terms = {row.id: row.terms for row in connection.execute(pattern_terms.select())}
        vectors, hits = app.embedder.embed([note["pattern"] for note in notes]), {"cosine": 0, "BM25": 0}
        for query, _, relevant in questions:
            words = fulltext.weigh(connection, query)
            scores = {
                "cosine": vectors @ app.embedder.try_embed(query),
                "BM25": np.array([words.match(terms[note["id"]]).bm25 for note in notes]),
            }
            for name, each in scores.items():
                hits[name] += any(notes[place]["id"] in relevant for place in np.argsort(-each)[:3])
    return {name: count / len(questions) for name, count in hits.items()}


async def short_notes(file, size):
    """CoNaLa: a Stack Overflow question's title, and one-line descriptions of the code that answered it."""
    rows = [row for row in json.loads(Path(file).read_text(encoding="utf-8")) if row["rewritten_intent"]][:size]
    notes = [{"id": str(number), "pattern": row["rewritten_intent"]} for number, row in enumerate(rows)]
    answers = defaultdict(set)
    for note, row in zip(notes, rows, strict=True):
        answers[row["intent"]].add(note["id"])
    questions = [(query, None, answers[query]) for query in random.Random(1).sample(sorted(answers), len(answers) // 3)]
    with scratch_project() as environ:
        import_rows(environ, notes)
        alone = baselines(environ, notes, questions)
        async with serving(environ) as call:
            fused = await recall(call, questions, 3)
            target = ", ".join(f"{name} {share:.3f}" for name, share in alone.items())
            report(
                f"Short notes: top 3, {len(questions)} questions", f"{fused:.3f}", target, fused >= max(alone.values())
            )
            await silence(call, "Short notes")
            await feedback(call, questions)


async def feedback(call, others):
    """Topics are asked about in words that the stored answer does not use. Half of each topic's queries are rated."""
    topics = json.loads((Path(__file__).parent / "data" / "topics.json").read_text(encoding="utf-8"))
    taught, untaught = [], []
    for number, topic in enumerate(topics):
        stored = await call("learn_store_pattern", pattern=topic["note"])
        (taught if number % 2 == 0 else untaught).append([(query, None, {stored["id"]}) for query in topic["queries"]])
    held_out = [question for topic in taught for question in topic[1::2]]
    elsewhere = [question for topic in untaught for question in topic] + others
    before = [await recall(call, questions, 3) for questions in (held_out, elsewhere)]
    for query, _, (answer,) in (question for topic in taught for question in topic[::2]):
        await call("learn_feedback", id=answer, rating=1, query=query)
    after = [await recall(call, questions, 3) for questions in (held_out, elsewhere)]
    report(
        "Feedback: top 3 on a rated topic's other queries",
        f"{after[0]:.3f}",
        f"above {before[0]:.3f}",
        after[0] > before[0],
    )
    report("Feedback: top 3 on other topics", f"{after[1]:.3f}", f"at least {before[1]:.3f}", after[1] >= before[1])


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bug_reports", nargs="?", help="the folder with corpus.jsonl.gz and queries.jsonl.gz")
    parser.add_argument("--notes", help="CoNaLa's conala-train.json")
    parser.add_argument("--database-url", help="an empty PostgreSQL database, for the bug reports")
    parser.add_argument("--size", type=int, help="use only this many memories")
    options = parser.parse_args()
    if options.bug_reports:
        await bug_reports(options.bug_reports, options.database_url, options.size)
    if options.notes:
        await short_notes(options.notes, options.size)


if __name__ == "__main__":
    asyncio.run(main())
