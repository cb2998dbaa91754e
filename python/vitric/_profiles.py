"""Where the time goes: rows for pandas, events in onnxruntime's form, and the explain page."""

import html
import json
import os
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypedDict

Event = dict[str, Any]


class ProfileRow(TypedDict):
    """One step of the program, which may stand for several nodes. Within a loop, it is called once for each trip."""

    operation: str
    nodes: list[str]
    calls: int
    microseconds: float
    share: float


def _runs(trace: str) -> Iterator[tuple[Event, list[Event]]]:
    """Each run's event, with those of its steps, which follow it in the trace."""
    events = [event for event in json.loads(trace)["traceEvents"] if event.get("cat") in ("run", "step")]
    starts = [index for index, event in enumerate(events) if event["cat"] == "run"]
    for start, end in zip(starts, [*starts[1:], len(events)], strict=False):
        yield events[start], events[start + 1 : end]


def rows(trace: str) -> list[ProfileRow]:
    """The steps in the order of their first call, each with its median time in a run."""
    times: dict[tuple[str, ...], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number, (_, steps) in enumerate(_runs(trace)):
        for step in steps:
            times[step["name"], *step["args"]["nodes"]][number].append(step["dur"])
    medians = {key: statistics.median(map(sum, runs.values())) for key, runs in times.items()}
    total = sum(medians.values()) or 1.0
    return [
        ProfileRow(
            operation=key[0],
            nodes=list(key[1:]),
            calls=max(map(len, times[key].values())),
            microseconds=median,
            share=median / total,
        )
        for key, median in medians.items()
    ]


def onnxruntime_events(trace: str, provider: str) -> list[Event]:
    """The names and categories are those that scripts look for in onnxruntime's profiles."""
    events = []
    for run, steps in _runs(trace):
        events.append(run | {"cat": "Session", "name": "model_run"})
        for step in steps:
            nodes = step["args"]["nodes"]
            details = {"op_name": step["name"], "provider": provider, "nodes": nodes}
            name = f"{nodes[0] if nodes else step['name']}_kernel_time"
            events.append(step | {"cat": "Node", "name": name, "args": details})
    return events


class Finding(TypedDict):
    """One reason why a model is not faster, with the most time that a remedy could save."""

    kind: str
    microseconds: float
    summary: str
    advice: str
    nodes: list[str]


class NodeTime(TypedDict):
    """A node's part of a run."""

    node: str
    operator: str
    microseconds: float


def finding(kind: str, seconds: float, summary: str, advice: str, nodes: list[str]) -> Finding:
    return Finding(kind=kind, microseconds=1e6 * seconds, summary=summary, advice=advice, nodes=nodes)


def node_time(node: str, operator: str, seconds: float) -> NodeTime:
    return NodeTime(node=node, operator=operator, microseconds=1e6 * seconds)


class Explanation:
    """Where a model's time goes, and what became of each node. It prints as its findings; a notebook shows its page."""

    def __init__(
        self, page: str, text: str = "", findings: Sequence[Finding] = (), nodes: Sequence[NodeTime] = ()
    ) -> None:
        self.html = page
        self.findings = list(findings)
        self.nodes = list(nodes)
        self._text = text

    def __str__(self) -> str:
        return self._text

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
