"""The two ways to run a model: ONNX Runtime, and sentence-transformers for models that have no ONNX file."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aqe.errors import UnavailableError

Vectors = NDArray[np.float32]
Encode = Callable[[Sequence[str]], Vectors]

DEFAULT_MODEL = "all-MiniLM-L6-v2"
MAX_TOKENS = 256

_DEFAULT_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_TOKENIZER = "tokenizer.json"
_ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
# No word piece is longer than this on average, so text beyond it would be tokenised only to be cut off.
_MAX_CHARACTERS = MAX_TOKENS * 16
_LONGEST_WHOLE = 48
# Punctuation, digits and the commonest words are two fifths of a bug report's tokens. Full text has the numbers.
_is_filler = re.compile(r"[!-@\[-`{-~]+|the|an?|of|to|is|and|in|it|that|this|be|for|on|with|as|at|by|are|was").fullmatch


def locate(model: str) -> Callable[[], Encode]:
    """Find the model's files, downloading them the first time, and return the function that loads them."""
    if model == DEFAULT_MODEL:
        tokenizer, weights = _from_hub(_TOKENIZER), _from_hub(_ONNX_FILES[0])
        return lambda: OnnxModel(tokenizer, weights).encode
    folder = Path(model).expanduser()
    if folder.is_absolute() and not folder.is_dir():
        raise UnavailableError(f"The model folder {folder} does not exist.", "Correct AQE_EMBEDDING_MODEL.")
    # A sentence-transformers folder (it has modules.json) may pool in its own way, so that library reads it.
    if (folder / _TOKENIZER).is_file() and not (folder / "modules.json").exists():
        for name in _ONNX_FILES:
            if (folder / name).is_file():
                return lambda: OnnxModel(folder / _TOKENIZER, folder / name).encode
    return lambda: _sentence_transformer(model)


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
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = {entry.name for entry in self._session.get_inputs()}
        self._pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1), "aqe-model")

    def encode(self, texts: Sequence[str]) -> Vectors:
        # Pieces run one at a time, across the cores. A quantised model scales its activations over the whole batch,
        # so batching would make a text's vector depend on its neighbours; padding makes it slower, too.
        pieces = [self._pieces(text) for text in texts]
        if len(pieces) == len(pieces[0]) == 1:
            totals = [self._sum_of(pieces[0][0])]
        else:
            running = [[self._pool.submit(self._sum_of, piece) for piece in each] for each in pieces]
            totals = [np.sum([piece.result() for piece in each], axis=0) for each in running]
        sums: Vectors = np.stack(totals)
        sums /= np.linalg.norm(sums, axis=1, keepdims=True)
        return sums

    def _pieces(self, text: str) -> list[list[int]]:
        """A long text is read without its filler, and in two halves for two cores. It is found just as well."""
        encoding = self._tokenizer.encode(text[:_MAX_CHARACTERS])
        start, *ids, end = encoding.ids
        if len(ids) > _LONGEST_WHOLE:
            ids = [each for each, token in zip(ids, encoding.tokens[1:], strict=False) if not _is_filler(token)] or ids
        middle = (len(ids) + 1) // 2
        return [[start, *part, end] for part in ([ids] if len(ids) <= _LONGEST_WHOLE else [ids[:middle], ids[middle:]])]

    def _sum_of(self, piece: list[int]) -> Vectors:
        ids = np.array([piece], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        total: Vectors = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0].sum(axis=0)
        return total


def _sentence_transformer(model: str) -> Encode:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise UnavailableError(
            f"The embedding model {model} needs sentence-transformers, which is not installed.",
            "Install aqe with its `sentence-transformers` extra, or unset AQE_EMBEDDING_MODEL.",
        ) from error
    loaded = SentenceTransformer(model)
    return lambda texts: np.asarray(
        loaded.encode(list(texts), normalize_embeddings=True, show_progress_bar=False), np.float32
    )
