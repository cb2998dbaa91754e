"""Moves that only change where elements lie."""

import math

import numpy as np
from drafts import require
from maps import is_wide


def transpose(d, x):
    require(x.rank > 1)
    return d.node("Transpose", x, perm=d.rng.sample(range(x.rank), x.rank))


def reshape(d, x):
    require(x.array.size > 0 and x.rank > 0)
    axis = d.axis(x) % x.rank
    factor = d.rng.choice([it for it in range(1, x.shape[axis] + 1) if x.shape[axis] % it == 0])
    match d.rng.randrange(4):
        case 0:
            return d.node("Flatten", x, axis=axis)
        case 1:
            return d.node("Reshape", x, d.integers([0] * axis + [-1] + x.shape[axis + 2 :]))
        case 2:
            return d.node("Reshape", x, d.integers([0] * axis + [-1, factor] + x.shape[axis + 1 :]))
    # As exporters write it: the sizes of the value itself, in another order.
    sizes = d.node("Gather", d.node("Shape", x), d.integers(d.rng.sample(range(x.rank), x.rank)))
    return d.node("Reshape", x, sizes)


def unit_axis(d, x):
    units = [axis for axis, size in enumerate(x.shape) if size == 1]
    if units and d.one_in(2):
        return d.node("Squeeze", x, d.integers([d.rng.choice(units)]))
    return d.node("Unsqueeze", x, d.integers([d.rng.randint(-x.rank - 1, x.rank)]))


def repeat(d, x):
    if d.one_in(3):
        return d.node("Tile", x, d.integers([d.rng.choice([1, 1, 2, 3]) for _ in x.shape]))
    shape = [d.size() if size == 1 else 1 for size in x.shape]
    return d.node("Expand", x, d.integers([d.rng.randint(1, 3)] * d.rng.randrange(2) + shape))


def cut(d, x):
    axis = d.axis(x)
    if x.shape[axis] > 1 and d.one_in(4):
        return d.rng.choice(d.node("Split", x, axis=axis, num_outputs=2, results=2))
    step, near = d.rng.choice([1, 1, 1, 2, 3, -1, -2]), d.rng.randint(0, x.shape[axis] // 2)
    start, end = (near, d.rng.choice([2**63 - 1, -1, x.shape[axis]])) if step > 0 else (-1 - near, -(2**63))
    return d.node("Slice", x, *(d.integers([it]) for it in (start, end, axis, step)))


def pad(d, x):
    require(x.rank > 0 and x.dtype != np.bool_)
    mode = d.rng.choice(["constant", "constant", "constant", "edge", "reflect", "wrap"])
    room = [2 if mode == "constant" else min(2, max(size - 1, 0)) for size in x.shape]
    amounts = [d.rng.randint(0, most) * d.one_in(2) for most in room * 2]
    fill = d.operand([], x.dtype) if mode == "constant" and d.one_in(2) else None
    return d.node("Pad", x, d.integers(amounts), fill, mode=mode)


def concat(d, x):
    axis, parts = d.axis(x), [x]
    for _ in range(d.rng.randint(1, 2)):
        shape = x.shape
        shape[axis] = d.rng.choice([shape[axis], d.size()])
        parts.append(d.operand(shape, x.dtype))
    return d.node("Concat", *d.rng.sample(parts, len(parts)), axis=axis)


def indices(d, shape, size):
    """They may count from the end, and may come from data."""
    require(size > 0)
    if d.one_in(2):
        return d.integers(d.numbers.integers(-size, size, shape))
    return d.node("Mod", d.input(shape, np.int64), d.integers(size))


def gather(d, x):
    axis = d.axis(x)
    if d.one_in(3):
        require(x.array.size > 0)
        return d.node("GatherElements", x, indices(d, x.shape, x.shape[axis]), axis=axis)
    shape = [d.rng.randint(1, 5) for _ in range(d.rng.randrange(3))]
    return d.node("Gather", x, indices(d, shape, x.shape[axis]), axis=axis)


def scatter(d, x):
    require(is_wide(x) and x.finite and x.array.size > 0 and x.rank > 0)
    count = d.rng.randint(1, 4)
    updates = d.operand([count, *x.shape[1:]], x.dtype, wanted=lambda it: it.finite)
    reduction = d.rng.choice(["add", "max", "min"])
    return d.node("ScatterND", x, indices(d, [count, 1], x.shape[0]), updates, reduction=reduction, gain=count)


def triangle(d, x):
    require(x.rank > 1 and is_wide(x))
    return d.node("Trilu", x, d.integers(d.rng.randint(-2, 2)), upper=d.rng.randrange(2))


def diagonal(d, x):
    """Of axes that happen to be equally long. The others may change places."""
    require(is_wide(x) and x.rank > 1 and len(set(x.shape)) < x.rank)
    letters = [chr(ord("a") + x.shape.index(size)) for size in x.shape]
    kept = d.rng.sample(sorted(set(letters)), len(set(letters)))
    return d.node("Einsum", x, equation=f"{''.join(letters)}->{''.join(kept)}")


def enlarge(d, x):
    require(x.is_single and x.rank == 4 and x.array.size > 0)
    if x.shape[1] % 4 == 0:
        return d.node("DepthToSpace", x, blocksize=2, mode=d.rng.choice(["DCR", "CRD"]))
    # The reference takes long over each element.
    require(x.finite and x.array.size < 100)
    scales = d.constant([1, 1, d.rng.randint(1, 3), 2], np.float32)
    return d.node("Resize", x, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")


def positions(d, x):
    """Arithmetic on sizes, as for masks and position embeddings."""
    require(is_wide(x) and x.rank > 0)
    length = d.node("Gather", d.node("Shape", x), d.integers(-1))
    return d.node("Add", x, d.cast(d.node("Range", d.integers(0), length, d.integers(1)), x.dtype))


def sized_by_data(d, x):
    """A later move cannot know these sizes, and so checks them at run time."""
    require(d.depth == 0 and x.rank > 0 and math.prod(x.shape) > 0)
    if x.slack == 0 and d.one_in(2):
        return d.node("NonZero", x)
    axis = d.axis(x)
    return d.node("Compress", x, d.input([x.shape[axis]], np.bool_), axis=axis)


WEIGHTS = {
    transpose: 6, reshape: 6, unit_axis: 3, repeat: 3, cut: 5, pad: 3, concat: 5, gather: 3, scatter: 1, triangle: 1,
    diagonal: 3, enlarge: 3, positions: 1, sized_by_data: 1,
}  # fmt: skip
