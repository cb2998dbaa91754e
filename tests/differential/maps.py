"""Moves that work element by element, or reduce. Each takes a draft and a value, and returns a new value."""

import numpy as np
from drafts import require

TYPES = [np.float32, np.float32, np.float32, np.float64, np.float16, np.int32, np.int64, np.int8, np.uint8, np.bool_]


def is_whole(value):
    return value.is_whole


def is_wide(value):
    """Whether products and sums of tame values fit its type exactly."""
    return value.dtype.itemsize >= 4


def arithmetic(d, x):
    require(x.dtype != np.bool_)
    op = d.rng.choice(["Add", "Add", "Sub", "Mul", "Min", "Max"])
    # A product may be held wider than float16.
    require(x.dtype != np.float16 or op != "Mul")
    y = d.partner(x)
    gain = max(x.magnitude, y.magnitude) if op == "Mul" else 1
    return d.node(op, *d.rng.sample([x, y], 2), gain=gain)


def neutral(d, x):
    """The operands that algebra looks for."""
    require(is_wide(x))
    op, number = d.rng.choice([("Mul", 1), ("Mul", 0), ("Mul", -1), ("Add", 0), ("Sub", 0), ("Div", 1), ("Pow", 1)])
    operands = [x, d.constant(number, x.dtype)]
    return d.node(op, *(operands[::-1] if op in ("Mul", "Add", "Sub") and d.one_in(2) else operands))


def unary(d, x):
    require(x.dtype.kind in "fi")
    steps = ["Sign"] * x.is_whole + ["Floor", "Ceil", "Round"] * (x.slack == 0 and x.dtype.kind == "f")
    return d.node(d.rng.choice(["Neg", "Abs", "Relu", "Relu", "Identity", *steps]), x)


def clip(d, x):
    require(x.dtype != np.bool_)
    low, high = d.constant(0 if x.dtype.kind == "u" else -2, x.dtype), d.constant(d.rng.randint(0, 6), x.dtype)
    return d.node("Clip", x, None if d.one_in(4) else low, high)


def smooth(d, x):
    require(x.is_single)
    # These would multiply an infinity by 0, which references treat as they please.
    gated = ["Gelu", "HardSwish", "Softsign", "Softplus", "Elu", "Mish", "Sin", "Cos"] * x.finite
    return d.node(d.rng.choice(["Tanh", "Sigmoid", "Erf", "LeakyRelu", "HardSigmoid", *gated]), x, gain=2, error=2)


def power(d, x):
    require(x.is_single)
    match d.rng.randrange(4):
        case 0:
            return d.node("Exp", d.node("Min", x, d.constant(3, x.dtype)), gain=21, error=1)
        case 1:
            return d.node("Pow", x, d.constant(d.rng.choice([2, 3]), x.dtype), gain=3 * x.magnitude**2, error=1)
        case 2 if x.slack == 0:
            return d.node(d.rng.choice(["Sqrt", "Log"]), x, error=1, finite=False)
    positive = d.node("Add", d.node("Abs", x), d.constant(1, x.dtype))
    return d.node(d.rng.choice(["Sqrt", "Log", "Reciprocal"]), positive, error=1)


def divide(d, x):
    require(is_wide(x))
    if d.one_in(2):
        divisor = d.constant(d.rng.choice([2, 4, -2, 3, 7]), x.dtype)
    else:
        # Without its sign, since a sum's zero may have either.
        divisor = d.node("Abs", d.partner(x, wanted=is_whole))
        if x.is_single and x.slack == 0 and d.has_specials:
            return d.node("Div", x, divisor, error=1, finite=False)
        divisor = d.node("Add", divisor, d.constant(1, x.dtype))
    if x.is_whole and d.one_in(2):
        return d.node("Mod", x, divisor, fmod=int(x.dtype.kind == "f" or d.one_in(2)))
    return d.node("Div", x, divisor, error=1)


def compare(d, x):
    require(x.slack == 0 and x.dtype != np.bool_)
    if x.dtype.kind == "f" and d.one_in(5):
        return d.node(d.rng.choice(["IsNaN", "IsInf"]), x)
    op = d.rng.choice(["Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"])
    return d.node(op, x, d.partner(x, wanted=lambda it: it.slack == 0))


def logic(d, x):
    require(x.dtype.kind in "biu")
    prefix = "" if x.dtype == np.bool_ else "Bitwise"
    op = d.rng.choice(["And", "Or", "Xor", "Not"])
    return d.node(prefix + op, x, *([] if op == "Not" else [d.partner(x)]))


def select(d, x):
    if x.dtype == np.bool_:
        return d.node("Where", x, d.partner(x, np.float32), d.partner(x, np.float32))
    condition = compare(d, x) if d.one_in(2) else d.partner(x, np.bool_)
    return d.node("Where", condition, *d.rng.sample([x, d.partner(x)], 2))


def cast(d, x):
    dtype = np.dtype(d.rng.choice(TYPES))
    require(x.is_whole or (x.slack == 0 and dtype.kind in "fb"))
    # A float that is out of an integer's range gives what the processor likes.
    return d.cast(d.node("Abs", x) if x.dtype.kind == "f" and dtype.kind == "u" else x, dtype)


def reduce(d, x):
    require(is_wide(x) and x.rank > 0)
    axes = sorted({d.axis(x) % x.rank for _ in range(d.rng.randint(1, 3))})
    count = int(np.prod([x.shape[axis] for axis in axes]))
    ops = ["ReduceSum", "ReduceSum", "ReduceL1"] + ["ReduceMax", "ReduceMin"] * (count > 0)
    op = d.rng.choice(ops + ["ReduceMean"] * (count > 0 and x.is_single))
    given = None if len(axes) == x.rank and d.one_in(2) else d.integers([axis - x.rank * d.one_in(2) for axis in axes])
    gain, error = count if op in ops[:3] else 2, x.magnitude * (op == "ReduceMean")
    return d.node(op, x, given, keepdims=d.rng.randrange(2), gain=gain, error=error)


def centre(d, x):
    """A reduction that is broadcast over its own operand, as in the norms."""
    require(is_wide(x) and x.array.size > 0)
    axis = d.axis(x)
    summary = d.node(d.rng.choice(["ReduceMax", "ReduceSum"]), x, d.integers([axis]), gain=x.shape[axis])
    return d.node("Sub", x, summary)


def normalise(d, x):
    require(x.is_single and x.array.size > 0)
    axis = d.axis(x)
    if not x.finite or d.one_in(2):
        return d.node("Softmax" if not x.finite or d.one_in(2) else "LogSoftmax", x, axis=axis, gain=2, error=4)
    scale, bias = (d.operand(x.shape[axis:], wanted=is_whole) for _ in range(2))
    op, operands = d.rng.choice([("LayerNormalization", [scale, bias]), ("RMSNormalization", [scale])])
    return d.node(op, x, *operands, axis=axis, epsilon=1.0, gain=8 * scale.magnitude, error=4 * x.magnitude)


def order(d, x):
    require(x.is_whole and is_wide(x) and x.array.size > 0)
    axis = d.axis(x)
    if d.one_in(2):
        last, keep = d.rng.randrange(2), d.rng.randrange(2)
        return d.node(d.rng.choice(["ArgMax", "ArgMin"]), x, axis=axis, keepdims=keep, select_last_index=last)
    count = d.integers([d.rng.randint(1, x.shape[axis])])
    return d.rng.choice(d.node("TopK", x, count, axis=axis, largest=d.rng.randrange(2), results=2))


def running_sum(d, x):
    require(is_wide(x) and x.finite)
    axis, flags = d.axis(x), {"reverse": d.rng.randrange(2), "exclusive": d.rng.randrange(2)}
    return d.node("CumSum", x, d.integers(axis), gain=x.shape[axis], **flags)


def tame(d, x):
    """Brings a large value back into the range where arithmetic is exact. A remainder loses least."""
    if x.slack:
        return d.node("Tanh", x, error=1)
    if x.finite and is_wide(x) and d.one_in(2):
        return d.node("Mod", x, d.constant(17, x.dtype), fmod=1)
    return d.node("Clip", x, d.constant(0 if x.dtype.kind == "u" else -40, x.dtype), d.constant(40, x.dtype))


WEIGHTS = {
    arithmetic: 12, neutral: 2, unary: 4, clip: 2, smooth: 3, power: 2, divide: 3, compare: 2, logic: 3, select: 3,
    cast: 4, reduce: 5, centre: 3, normalise: 3, order: 2, running_sum: 1,
}  # fmt: skip
