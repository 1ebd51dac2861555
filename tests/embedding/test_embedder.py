import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st

from aqe.embedding.embedder import Embedder
from aqe.errors import UnavailableError

TEXTS = [
    "Mock the clock in tests that depend on the date",
    "Freeze time when a test relies on today's date",
    "The invoice total is rounded to two places",
    "Connection refused\nThe database was not yet listening when the suite began.",
]


@pytest.fixture(scope="module")
def default():
    return Embedder()


def test_paraphrases_are_nearer_than_other_subjects(default):
    vectors = default.embed(TEXTS)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] > 0.55 > 0.25 > vectors[0] @ vectors[2]


def test_what_a_long_text_says_late_still_counts(default):
    log = "Nightly run\n" + "".join(f"[{n:04}] step {n} of 99 ... ok (0.{n} s)\n" for n in range(60))
    endings = ["The invoice total is rounded to two places", "The browser crashed while a video played"]
    logs, queries = default.embed([log + each for each in endings]), default.embed(["billing amounts", "media player"])
    assert (queries @ logs.T).argmax(axis=1).tolist() == [0, 1]


@given(st.text(max_size=300), st.integers(1, 30))
def test_any_text_has_a_vector(default, text, repeats):
    assert np.linalg.norm(default.embed([text * repeats])[0]) == pytest.approx(1, abs=1e-5)


def test_a_vector_does_not_depend_on_its_batch(default):
    assert np.array_equal(default.embed(TEXTS), [default.embed([text])[0] for text in TEXTS])


def test_a_local_folder_gives_the_same_vectors(default, tmp_path):
    for source, name in (("tokenizer.json", "tokenizer.json"), ("onnx/model_quantized.onnx", "model.onnx")):
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", source), tmp_path / name)
    assert np.array_equal(Embedder(str(tmp_path)).embed(TEXTS), default.embed(TEXTS))


def test_a_damaged_model_is_named_and_callers_go_on_without_it(tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("cut off", encoding="utf-8")
    embedder = Embedder(str(tmp_path))
    assert embedder.try_embed("anything") is None
    with pytest.raises(UnavailableError, match="could not be loaded"):
        embedder.embed(["anything"])


def test_offline_the_command_stores_and_finds_by_words_and_embeds_later(aqe, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty-cache")}
    stored = aqe.json("patterns", "add", "Voucher codes look like SAVE-2024-XY", env=offline)
    answer = aqe.json("patterns", "search", "what does a voucher look like?", env=offline)
    assert [memory["id"] for memory in answer["memories"]] == [stored["id"]]
    assert "full text alone" in answer["notice"] and "could not be downloaded" in answer["notice"]

    answer = aqe.json("patterns", "search", "format of a discount coupon")
    assert ([memory["id"] for memory in answer["memories"]], answer["notice"]) == ([stored["id"]], None)


def test_exiting_while_the_model_loads_is_clean():
    script = "import time; from aqe.embedding.embedder import Embedder; Embedder().ready(wait=0); time.sleep(0.25)"
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, env=os.environ, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, b"")


@pytest.mark.torch
def test_sentence_transformers_agrees_with_the_default(default):
    pytest.importorskip("sentence_transformers")
    theirs = Embedder("sentence-transformers/all-MiniLM-L6-v2").embed(TEXTS)
    *plain, with_opening = (default.embed(TEXTS) * theirs).sum(axis=1)
    assert min(plain) > 0.98
    assert with_opening > 0.9  # One reads the opening apart, and the other within the text.
