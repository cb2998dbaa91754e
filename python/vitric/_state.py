"""`State`: what a model carries from one run to the next."""

from collections.abc import Iterable
from typing import Any

from vitric import _native
from vitric._options import RunOptions
from vitric._session import Feeds, InferenceSession
from vitric._types import Array


class State:
    """Outputs that come back as inputs, such as a decoder's key-value cache. One thread at a time may use it.

    Where an output is its input with something appended or overwritten, a run writes only that.
    """

    def __init__(self, session: InferenceSession) -> None:
        self._session, self._state = session, _native.State(session._sess)

    def carry(self, input_name: str, output_name: str, initial: Any) -> None:
        """Has each run take that input from here, and leave that output in its place. `initial` is copied."""
        self._state.carry(self._session._sess, input_name, output_name, initial)

    def run(
        self, output_names: Iterable[str] | None, input_feed: Feeds, run_options: RunOptions | None = None
    ) -> list[Any]:
        """As the session's `run`, without the inputs and outputs that are carried."""
        if isinstance(output_names, str):
            raise TypeError("output_names must be a list of names, or None")
        self._session._check_files()
        return self._state.run(self._session._sess, list(output_names or ()) or None, input_feed, run_options)

    def __getitem__(self, output_name: str) -> Array:
        """A copy of an output that is carried."""
        return self._state.get(output_name)

    def truncate(self, output_name: str, axis: int, length: int) -> None:
        """Forgets all but the first `length` positions along an axis, as when a conversation goes back."""
        self._state.truncate(output_name, axis, length)
