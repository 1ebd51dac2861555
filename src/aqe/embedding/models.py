"""The two ways to run a model: ONNX Runtime, and sentence-transformers for models that have no ONNX file."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from aqe.embedding.gist import PIECE_TOKENS, gist_of, opening_of
from aqe.errors import UnavailableError

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "all-MiniLM-L6-v2"

_DEFAULT_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_TOKENIZER = "tokenizer.json"
_ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class Model(Protocol):
    """Makes vectors of length 1. Mean pooling lets a long body drown the subject, so the opening counts once more."""

    def start(self, text: str) -> Future[Vectors]:
        """One text's vector, made on another thread."""

    def encode(self, texts: Sequence[str]) -> Vectors: ...


def locate(model: str) -> Callable[[], Model]:
    """Find the model's files, downloading them the first time, and return the function that loads them."""
    if model == DEFAULT_MODEL:
        tokenizer, weights = _from_hub(_TOKENIZER), _from_hub(_ONNX_FILES[0])
        return lambda: OnnxModel(tokenizer, weights)
    folder = Path(model).expanduser()
    if folder.is_absolute() and not folder.is_dir():
        raise UnavailableError(f"The model folder {folder} does not exist.", "Correct AQE_EMBEDDING_MODEL.")
    # A sentence-transformers folder (it has modules.json) may pool in its own way, so that library reads it.
    if (folder / _TOKENIZER).is_file() and not (folder / "modules.json").exists():
        for name in _ONNX_FILES:
            if (folder / name).is_file():
                return lambda: OnnxModel(folder / _TOKENIZER, folder / name)
    return lambda: SentenceTransformerModel(model)


def _from_hub(file: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(_DEFAULT_REPOSITORY, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(_DEFAULT_REPOSITORY, file))  # It draws its progress bar on standard error.
    except Exception as error:  # The hub's client lets the errors of its transports through.
        raise UnavailableError(
            f"The embedding model {_DEFAULT_REPOSITORY} could not be downloaded ({type(error).__name__}).",
            "Connect to the internet once (23 MB), or set AQE_EMBEDDING_MODEL to a folder that holds it.",
        ) from error


class OnnxModel:
    """A BERT-like encoder with mean pooling."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        # Otherwise the runtime makes a device id and keeps usage events for its maker.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        first, last = self._tokenizer.encode("").ids
        self._marks = first, last
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = {entry.name for entry in self._session.get_inputs()}
        self._pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1), "aqe-model")

    def start(self, text: str) -> Future[Vectors]:
        # The caller tokenises, so that the other thread hardly needs the interpreter and can run beside it.
        gist = gist_of(text)
        opening, rest = (self._tokenizer.encode(part, add_special_tokens=False).ids for part in gist[:2])
        ids = [*opening, *rest][: gist.tokens]
        later = [
            self._pool.submit(self._read, ids[at : at + PIECE_TOKENS])
            for at in range(PIECE_TOKENS, len(ids), PIECE_TOKENS)
        ]

        def vector() -> Vectors:  # The pool takes jobs in order, so those that this one waits for are under way.
            first = self._read(ids[:PIECE_TOKENS])
            whole = _unit(sum((piece.result().sum(axis=0) for piece in later), first.sum(axis=0)))
            return _unit(whole + _unit(first[: len(opening) + 1].sum(axis=0))) if opening else whole

        return self._pool.submit(vector)

    def encode(self, texts: Sequence[str]) -> Vectors:
        # Texts run one at a time, across the cores. A quantised model scales its activations over the whole batch,
        # so batching would make a text's vector depend on its neighbours; padding makes it slower, too.
        return np.stack([each.result() for each in [self.start(text) for text in texts]])

    def _read(self, piece: list[int]) -> Vectors:
        """A vector for each token."""
        ids = np.array([[self._marks[0], *piece, self._marks[1]]], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens: Vectors = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return tokens


class SentenceTransformerModel:
    """It pools in its own way, and so reads each text whole, and its opening apart."""

    def __init__(self, model: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise UnavailableError(
                f"The embedding model {model} needs sentence-transformers, which is not installed.",
                "Install aqe with its `sentence-transformers` extra, or unset AQE_EMBEDDING_MODEL.",
            ) from error
        self._model = SentenceTransformer(model)
        self._pool = ThreadPoolExecutor(thread_name_prefix="aqe-model")

    def start(self, text: str) -> Future[Vectors]:
        return self._pool.submit(lambda: self.encode([text])[0])

    def encode(self, texts: Sequence[str]) -> Vectors:
        openings = {row: opening for row, text in enumerate(texts) if (opening := opening_of(text))}
        encoded = self._model.encode([*texts, *openings.values()], normalize_embeddings=True, show_progress_bar=False)
        vectors = np.array(encoded[: len(texts)], np.float32)
        vectors[list(openings)] += encoded[len(texts) :]
        return _unit(vectors)


def _unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.sqrt(np.vecdot(vectors, vectors))[..., np.newaxis]
    return scaled
