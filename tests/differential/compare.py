"""Runs one model in every way that the machine offers, and compares the results."""

from dataclasses import dataclass, replace

import halves
import numpy as np
import onnxruntime
import vitric
from drafts import evaluator

TARGETS = ["x86-64-v3", "x86-64-v3-vnni", "x86-64-v4", "x86-64-v4-vnni", "aarch64-baseline", "aarch64"]
SEVERAL_THREADS = 3
# Errors were bounded for the first call's values. Another call's may be larger.
OTHER_SIZES_SLACK = 8
# Kernels that only some sizes and weights reach.
COUNTED = {
    "transformed convolutions": "use-winograd.transformed",
    "weights kept as codes": "keep-codes.kept",
    "products with rounded activations": "quantize-activations.products",
    "products of bytes": "graph.byte_products",
    "steps on a device": "place-steps.offloaded",
}


@dataclass(frozen=True)
class Way:
    level: int
    threads: int
    target: str = "native"
    symbolic: bool = False

    def open(self, model):
        options = vitric.SessionOptions(intra_op_num_threads=self.threads)
        return vitric.InferenceSession(model, options, opt_level=self.level, target=self.target, symbolic=self.symbolic)

    def __str__(self):
        return f"-O{self.level} --threads {self.threads} --target {self.target}" + " --symbolic" * self.symbolic


ON_A_GPU = [Way(0, 1, "vulkan"), Way(1, 1, "vulkan", symbolic=True), Way(2, 1, "vulkan")]


@dataclass
class Call:
    """In the types of the model as it was drawn."""

    feeds: dict
    # `None` where the evaluator finds the sizes invalid. Any answer but a crash will then do.
    expected: list | None
    slacks: list
    is_half: bool

    def converted(self, arrays):
        """In the types of the model that vitric runs."""
        return list(map(halves.narrow if self.is_half else np.asarray, arrays))

    def run(self, session):
        return session.run(None, dict(zip(self.feeds, self.converted(self.feeds.values()), strict=True)))

    def difference(self, actual, expected):
        return difference(actual, self.converted(expected), self.slacks)


def targets_that_run(model):
    def runs(target):
        try:
            return bool(Way(0, 1, target).open(model))
        except vitric.Unsupported:
            return False

    return [target for target in TARGETS if runs(target)]


def ways(targets, is_large):
    """The last target is the native one. A large model would keep the interpreter for minutes."""
    usual = [Way(0, 1, "interpreter")] * (not is_large) + [Way(0, SEVERAL_THREADS), Way(1, 1, symbolic=True)]
    return usual + [Way(2, 1, target) for target in targets[:-1]] + [Way(2, 1), Way(2, SEVERAL_THREADS)]


def calls(d, model, inputs, outputs):
    """The call that the model was drawn for, and one at other sizes if any are open."""
    feeds = {it.name: it.array for it in inputs}
    yield Call(feeds, [it.array for it in outputs], [it.slack for it in outputs], d.is_half)
    if any(d.open_sizes.intersection(it.shape) for it in inputs):
        changed = {
            size: (size, size + 1, size * 2 + 1, size - 1, 1)[(size + len(d.nodes)) % 5] for size in d.open_sizes
        }
        feeds = {it.name: np.resize(it.array, [changed.get(size, size) for size in it.shape]) for it in inputs}
        try:
            expected = evaluator(model).run(None, feeds)
        except Exception:
            expected = None
        yield Call(feeds, expected, [it.slack * OTHER_SIZES_SLACK for it in outputs], d.is_half)


def difference(actual, expected, slacks):
    for number, (ours, theirs, slack) in enumerate(zip(actual, expected, slacks, strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"output {number} is {ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
        same = ours == theirs
        if ours.dtype.kind == "f":
            # The least error can tip an output's rounding to float16.
            last_place = np.finfo(np.float16).eps if ours.dtype == np.float16 and slack else 0
            same = np.isclose(np.float64(ours), np.float64(theirs), rtol=last_place, atol=slack, equal_nan=True)
        if not same.all():
            at = tuple(map(int, np.argwhere(~same)[0]))
            return f"output {number} at {at} is {ours[at]}, not {theirs[at]} within {slack:.2g}"
    return None


def second_opinion(model, feeds):
    """onnxruntime's outputs with its optimiser off, or its error."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(model, options).run(None, feeds)
    except Exception as error:
        return error


def as_run(d, model):
    return halves.narrow_model(model) if d.is_half else model


def fault(d, outputs, given, all_ways, tally):
    """The first fault, as a way, the calls up to it and a message; or `None`."""
    proto, inputs = d.model(outputs, given)
    model, all_calls, answers = as_run(d, proto).SerializeToString(), list(calls(d, proto, inputs, outputs)), {}
    for way in all_ways:
        session = way.open(model)
        for number, call in enumerate(all_calls):
            try:
                actual = answers[way, number] = call.run(session)
                message = call.expected and call.difference(actual, call.expected)
            except vitric.InternalError as error:
                return way, all_calls[: number + 1], str(error)
            except vitric.Error as error:
                actual, message = None, call.expected and f"refused: {error}"
            if message and overruled(proto.SerializeToString(), call, actual, is_first=number == 0):
                tally["calls on which the references disagree"] += 1
                message = None
            serial = answers.get((replace(way, threads=1), number))
            if actual and serial and any(a.tobytes() != b.tobytes() for a, b in zip(actual, serial, strict=True)):
                message = "the result depends on the number of threads"
            if message:
                return way, all_calls[: number + 1], message
    for what, counter in COUNTED.items():
        tally[what] += session.stats().get(counter, 0)
    tally["calls at other sizes"] += sum(call.expected is not None for call in all_calls[1:])
    return None


def overruled(model, call, actual, is_first):
    """The evaluator has faults of its own, and accepts some invalid sizes. onnxruntime then decides."""
    other = second_opinion(model, call.feeds)
    if isinstance(other, Exception):
        other, agrees = None, actual is None and not is_first
    else:
        agrees = actual is not None and call.difference(actual, other) is None
    if agrees:
        call.expected = other
    return agrees
