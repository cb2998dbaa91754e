"""`LanguageModel`: text in, text out."""

import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from vitric import _native
from vitric._errors import InvalidArgument
from vitric._options import Settings


class Choosing(NamedTuple):
    """How tokens are chosen. `None` leaves a setting to the model's configuration."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None

    def checked(self) -> "Choosing":
        for name in ("max_tokens", "top_k", "seed"):
            value = getattr(self, name)
            if value is not None and not 0 <= operator.index(value) < 2**64:
                raise InvalidArgument(f"{name} must lie between 0 and 2**64 - 1, but it is {value}")
        return self


class LanguageModel:
    """A folder from onnxruntime-genai's builder or optimum's exporter, or one `.onnx` file in such a folder.

    It keeps the cache of the text that it has last seen, so a conversation costs only its new turn. One thread at a
    time may use it. The keywords are those of `InferenceSession`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        threads: int = 0,
        target: str = "native",
        device: int | None = None,
        max_memory: int | None = None,
        quantize: str | None = None,
        keep_float: str | None = None,
    ) -> None:
        settings = Settings(threads, 2, target, True, None, max_memory, True, quantize, keep_float, device)
        self._model = _native.LanguageModel(os.fsdecode(path), settings.checked())
        self._latest = object()

    def generate(
        self,
        prompt: str | Iterable[Mapping[str, str]],
        *,
        system: str | None = None,
        raw: bool = False,
        max_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
    ) -> Iterator[str]:
        """The answer to a text, or to messages with a `role` and a `content`, in pieces of whole characters.

        With `raw`, the text is continued as it is, with no chat template. The other keywords are as on the command
        line. The model runs as the pieces are asked for, and only until the next call of this method.
        """
        choosing = Choosing(max_tokens, temperature, top_k, top_p, seed).checked()
        if not raw:
            turns = [("user", prompt)] if isinstance(prompt, str) else [(it["role"], it["content"]) for it in prompt]
            self._model.start(turns if system is None else [("system", system), *turns], choosing)
        elif isinstance(prompt, str) and system is None:
            self._model.start(prompt, choosing)
        else:
            raise InvalidArgument("a raw prompt is one text, with no messages and no system prompt")
        self._latest = object()
        return self._pieces(self._latest)

    def _pieces(self, generation: object) -> Iterator[str]:
        while generation is self._latest:
            if (text := self._model.next()) is None:
                return
            yield text
        raise InvalidArgument("a later call of generate has ended this one")
