"""Models on which a compiler easily goes wrong. Each answer is worked out in NumPy, from the standard's wording."""

import itertools

import numpy as np
import pytest
from harness import assert_same, parse, run
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, external_data_helper, helper

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


@pytest.fixture
def normal():
    generator = np.random.default_rng(7)
    return lambda *shape: generator.standard_normal(shape, np.float32)


@pytest.fixture(params=["-O0", "-O2", "-O2 --symbolic"])
def check(request, tmp_path):
    """Makes each call twice in one session, and compares it with `answer`, which may compute in wider types."""

    def check(model, answer, *calls, atol=1e-5):
        types = [helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type) for port in model.graph.output]
        for call, results in zip(calls * 2, run(model, calls * 2, tmp_path, *request.param.split()), strict=True):
            expected = [np.asarray(value).astype(dtype) for value, dtype in zip(answer(*call), types, strict=True)]
            assert_same(results, expected, rtol=1e-4, atol=atol)

    return check


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -np.float64(x)))


def softmax(x, axes):
    powers = np.exp(x - x.max(axes, keepdims=True))
    return powers / powers.sum(axes, keepdims=True)


def normalized(x, axis, epsilon=1e-5):
    x = np.float64(x)
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + epsilon)


def bordered(x, width, fill):
    return np.pad(x, [(0, 0), (0, 0), (width, width), (width, width)], constant_values=fill)


def patches(x, size):
    return sliding_window_view(x, (size, size), axis=(2, 3))


def convolve(x, w):
    return np.einsum("ncyxij,fcij->nfyx", patches(np.float64(x), w.shape[-1]), w)


class TestRewrites:
    @pytest.mark.parametrize("fill", [0, -7, 3])
    def test_an_explicit_border_is_data_unlike_an_operators_own(self, check, normal, fill):
        graph = """(float[1, 3, 5, 6] x) => (float[?, ?, ?, ?] top, float[?, ?, ?, ?] mean, float[?, ?, ?, ?] mixed) {
            amounts = Constant<value_ints = [0, 0, 1, 1, 0, 0, 1, 1]>()
            wide = Pad(x, amounts, fill)
            top = MaxPool<kernel_shape = [2, 2], pads = [1, 1, 1, 1]>(wide)
            mean = AveragePool<kernel_shape = [2, 2], pads = [1, 1, 1, 1]>(wide)
            mixed = Conv<pads = [1, 1, 1, 1]>(wide, w)
        }"""
        w = normal(5, 3, 3, 3)

        def answer(x):
            wide = bordered(x, 1, fill)
            seen = patches(bordered(wide, 1, np.nan), 2)
            return np.nanmax(seen, (4, 5)), np.nanmean(seen, (4, 5)), convolve(bordered(wide, 1, 0), w)

        check(parse(graph, w=w, fill=np.float32(fill)), answer, [normal(1, 3, 5, 6) - 4], atol=1e-4)

    def test_folding_into_a_weight_leaves_its_other_readers_alone(self, check, normal):
        graph = """(float[1, 3, 4, 4] x) => (float[] normed, float[] halved, float[] same) {
            first = Conv(x, w)
            normed = BatchNormalization<epsilon = 0.25>(first, gain, shift, shift, gain)
            flipped = Neg(x)
            second = Conv(flipped, w)
            halved = Mul(second, half)
            same = Identity(w)
        }"""
        w, gain, shift = normal(6, 3, 2, 2), np.exp(normal(6, 1, 1)), normal(6, 1, 1)
        model = parse(graph, w=w, gain=gain.ravel(), shift=shift.ravel(), half=np.float32(0.5))

        def answer(x):
            return (convolve(x, w) - shift) * gain / np.sqrt(gain + 0.25) + shift, convolve(x, w) / -2, w

        check(model, answer, [normal(1, 3, 4, 4)])

    @pytest.mark.parametrize("middle", [np.int8, np.int32, np.int64, np.float16, np.bool_])
    def test_a_cast_in_the_middle_of_a_chain_still_loses_what_it_loses(self, check, middle):
        graph = f"""(float[7] x) => (float[7] back, double[7] wider, bool[7] truth) {{
            narrow = Cast<to = {helper.np_dtype_to_tensor_dtype(np.dtype(middle))}>(x)
            back = Cast<to = 1>(narrow)
            wider = Cast<to = 11>(narrow)
            truth = Cast<to = 9>(narrow)
        }}"""
        x = np.float32([-99.97, -0.99, -1e-9, 0, 0.3, 1.00048, 126.53])
        check(parse(graph), lambda x: [x.astype(middle)] * 3, [x], atol=0)

    @pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
    def test_each_transpose_before_a_product_means_what_it_says(self, check, normal, order):
        graph = f"""(float[3, 3, 3] x) => (float[3, 3, 3] left, float[3, 3, 3] right) {{
            turned = Transpose<perm = {list(order)}>(x)
            weight = Transpose<perm = {list(order)}>(w)
            left = MatMul(turned, w)
            right = MatMul(x, weight)
        }}"""
        w = normal(3, 3, 3)
        check(parse(graph, w=w), lambda x: (x.transpose(order) @ w, x @ w.transpose(order)), [normal(3, 3, 3)])

    @pytest.mark.parametrize(("centring", "scaling"), list(itertools.product(range(3), repeat=2)))
    def test_a_spelt_out_norm_keeps_its_axes(self, check, normal, centring, scaling):
        graph = f"""(float[9, 9, 9] x) => (float[9, 9, 9] y) {{
            middle = ReduceMean<axes = [{centring}]>(x)
            offset = Sub(x, middle)
            square = Mul(offset, offset)
            spread = ReduceMean<axes = [{scaling}]>(square)
            padded = Add(spread, epsilon)
            unit = Sqrt(padded)
            ratio = Div(offset, unit)
            y = Mul(ratio, gain)
        }}"""
        gain = normal(9)

        def answer(x):
            offset = x - x.mean(centring, keepdims=True)
            return [offset / np.sqrt((offset**2).mean(scaling, keepdims=True) + 0.01) * gain]

        check(parse(graph, opset=13, gain=gain, epsilon=np.float32(0.01)), answer, [normal(9, 9, 9)])

    def test_every_value_of_a_fused_chain_can_be_an_output(self, check, normal):
        names = ["sums", "shifted", "clipped", "residual", "odds"]
        graph = f"""(float[n, 17] x) => ({", ".join(f"float[n, 17] {name}" for name in names)}) {{
            sums = MatMul(x, w)
            shifted = Sub(sums, shift)
            clipped = Relu(shifted)
            residual = Add(clipped, x)
            odds = Softmax(residual)
        }}"""
        w, shift = normal(17, 17), normal(17)

        def answer(x):
            clipped = np.maximum(x @ w - shift, 0)
            return x @ w, x @ w - shift, clipped, clipped + x, softmax(clipped + x, 1)

        check(parse(graph, w=w, shift=shift), answer, [normal(7, 17)], [normal(1, 17)], [normal(0, 17)])

    def test_a_diagonal_may_be_read_from_a_value_that_is_made_in_blocks(self, check, normal):
        model = parse(
            '(float[n, n, 256] x) => (float[n, 256] y) { t = Softmax(x)  y = Einsum<equation = "iij->ij">(t) }'
        )
        check(model, lambda x: [np.einsum("iij->ij", softmax(x, 2))], [normal(50, 50, 256)])

    def test_two_stages_may_each_write_a_part_of_a_value_that_is_made_in_blocks(self, check, normal):
        graph = """(float[a, 2, b, 2] x) => (float[b, a, 4, 2] y) {
            most = ReduceMax(x, last)
            below = Sub(x, most)
            twice = Concat<axis = 3>(below, below)
            y = Transpose<perm = [2, 0, 3, 1]>(twice)
        }"""

        def answer(x):
            return [np.tile(x - x.max(3, keepdims=True), 2).transpose(2, 0, 3, 1)]

        check(parse(graph, last=np.int64([3])), answer, [normal(31, 2, 60, 2)])

    def test_a_long_sum_of_one_repeated_value_counts_its_last_part(self, check, normal):
        graph = """(float[3, 1] x, bool[3, n] other) => (float[1, 1] y) {
            sizes = Shape(other)
            repeated = Expand(x, sizes)
            y = ReduceSum(repeated)
        }"""
        calls = [[np.float32([[1], [2], [4]]), np.ones((3, length), bool)] for length in (70_001, 5, 33_000)]
        check(parse(graph), lambda x, other: [[[7 * other.shape[1]]]], *calls)

    def test_a_zero_in_a_reshape_copies_from_that_nodes_own_input(self, check, normal):
        graph = """(float[a, b, 12] x) => (float[?, ?, ?] y) {
            rows = Reshape(x, first)
            y = Reshape(rows, second)
        }"""
        model = parse(graph, first=np.int64([-1, 4, 3]), second=np.int64([0, -1, 2]))
        check(model, lambda x: [x.reshape(-1, 6, 2)], [normal(2, 3, 12)], [normal(5, 1, 12)], [normal(3, 4, 12)])


class TestEdges:
    @pytest.mark.parametrize("step", [-4, -1, 2, INT64_MIN + 1, INT64_MAX])
    def test_a_slice_clamps_its_ends_by_its_direction(self, check, normal, step):
        graph = """(float[n, 2] x, int64[1] start, int64[1] end) => (float[?, 2] y) {
            y = Slice(x, start, end, axis, step)
        }"""
        ends = itertools.product([-2, 0, 3, INT64_MAX], [INT64_MIN, -6, -1, 0, 4, INT64_MAX])
        calls = [[normal(rows, 2), [start], [end]] for start, end in ends for rows in [5, 6]]
        check(parse(graph, axis=[0], step=[step]), lambda x, start, end: [x[start[0] : end[0] : step]], *calls)

    @pytest.mark.parametrize(("name", "dtype"), [("int8", np.int8), ("int32", np.int32), ("int64", np.int64)])
    @pytest.mark.parametrize("divisor", [8, -8, 3, -1])
    def test_integers_divide_toward_zero_and_mod_follows_the_divisor(self, check, name, dtype, divisor):
        row = f"{name}[41]"
        graph = f"""({row} x, {name} d) => ({row} by_input, {row} by_constant, {row} modulus, {row} remainder) {{
            by_input = Div(x, d)
            by_constant = Div(x, constant)
            modulus = Mod(x, constant)
            remainder = Mod<fmod = 1>(x, d)
        }}"""
        call = [np.arange(-20, 21, dtype=dtype), dtype(divisor)]
        model = parse(graph, constant=dtype(divisor))
        check(model, lambda x, d: (np.trunc(x / d), np.trunc(x / d), x % d, np.fmod(x, d)), call)

    @pytest.mark.parametrize(("opset", "default", "named"), [(12, (1, 2, 3), (2, 3)), (13, 3, 2)])
    def test_softmax_changed_its_axes_at_opset_13(self, check, normal, opset, default, named):
        graph = """(float[3, 2, 4, 3] x) => (float[3, 2, 4, 3] plain, float[3, 2, 4, 3] logarithm) {
            plain = Softmax(x)
            logarithm = LogSoftmax<axis = -2>(x)
        }"""
        check(parse(graph, opset), lambda x: (softmax(x, default), np.log(softmax(x, named))), [normal(3, 2, 4, 3)])

    @pytest.mark.parametrize(
        ("operator", "formula"),
        [
            ("Sigmoid", sigmoid),
            ("Tanh", np.tanh),
            ("Softplus", lambda x: np.logaddexp(x, 0)),
            ("Mish", lambda x: x * np.tanh(np.logaddexp(x, 0))),
            ("Elu", lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0))),
            ("Softmax", lambda x: softmax(x, 0)),
            ('Gelu<approximate = "tanh">', lambda x: x * sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3))),
        ],
    )
    def test_an_activation_survives_the_overflow_of_its_exponential(self, check, operator, formula):
        sizes = np.float32([0, 1e-20, 2, 20, 44.5, 88, 89, 104, 710, 1e13, 1e30, 1.5e38])
        model = parse(f"(float[24] x) => (float[24] y) {{ y = {operator}(x) }}")
        check(model, lambda x: [formula(np.float64(x))], [np.concatenate([sizes, -sizes])])

    @pytest.mark.parametrize("dtype", [np.int8, np.uint8])
    def test_integer_products_do_not_saturate(self, check, dtype):
        graph = """(uint8[2, 131] a, uint8[1, 131, 1, 2] image) => (int32[2, 34] y, int32[1, 34, 1, 2] z) {
            y = MatMulInteger(a, w, "", zero)
            z = ConvInteger(image, filters, "", zero)
        }"""
        limits = np.iinfo(dtype)
        w, a = np.tile(dtype([limits.min, limits.max]), (131, 17)), np.repeat(np.uint8([[255], [254]]), 131, 1)
        model = parse(graph, w=w, filters=w.T[:, :, None, None], zero=dtype(limits.max))
        exact = np.int64(a) @ (np.int64(w) - limits.max)
        check(model, lambda *_: (exact, exact.T[None, :, None]), [a, a.T[None, :, None]])

    @pytest.mark.parametrize("operator", ["LayerNormalization", "InstanceNormalization"])
    def test_a_norm_keeps_its_variance_beside_a_large_mean(self, check, normal, operator):
        graph = f"(float[4, 1, 64] x) => (float[4, 1, 64] y) {{ y = {operator}(x, one, zero) }}"
        x = np.round(8 * normal(4, 1, 64)) / 8 + np.float32([1, -4096, 8192, 16000]).reshape(4, 1, 1)
        check(parse(graph, one=np.float32([1]), zero=np.float32([0])), lambda x: [normalized(x, 2)], [x], atol=5e-3)

    def test_a_loop_may_make_no_trip(self, check):
        graph = """(int64 most, float[2] seed) => (float[2] grown, float[?, 2] trail) {
            needed = Constant<value_float = 10.0>()
            size = ReduceMax<keepdims = 0>(seed)
            small = Less(size, needed)
            grown, trail = Loop(most, small, seed) <
                body = double_it(int64 trip, bool on, float[2] now) => (bool more, float[2] next, float[2] left) {
                    next = Add(now, now)
                    reached = ReduceMax<keepdims = 0>(next)
                    more = Less(reached, needed)
                    left = Neg(now)
                }
            >
        }"""

        def answer(most, seed):
            trail = []
            while len(trail) < most and seed.max() < 10:
                trail, seed = [*trail, -seed], 2 * seed
            return seed, np.reshape(trail, (-1, 2))

        starts = [(0, 1), (9, 1), (9, 50), (-3, 1), (2, 1)]
        check(parse(graph), answer, *([most, np.float32([size, -1])] for most, size in starts))

    def test_a_scan_may_have_no_rows(self, check, normal):
        graph = """(float[2] start, float[n, 2] rows) => (float[2] total, float[n, 2] totals) {
            total, totals = Scan(start, rows) <
                num_scan_inputs = 1,
                body = add(float[2] sum, float[2] row) => (float[2] next, float[2] next) { next = Add(sum, row) }
            >
        }"""
        calls = [[normal(2), normal(rows, 2)] for rows in [0, 3, 5, 0]]
        check(parse(graph), lambda start, rows: (start + rows.sum(0), start + rows.cumsum(0)), *calls)

    @pytest.mark.parametrize("operator", ["RNN", "GRU", "LSTM"])
    def test_a_backward_recurrence_starts_at_each_sequences_own_end(self, check, normal, operator):
        graph = f"""(float[4, 3, 5] x, int32[3] lengths) => (float[4, 1, 3, 2] all, float[1, 3, 2] last) {{
            all, last = {operator}<hidden_size = 2, direction = "reverse">(x, w, r, "", lengths)
        }}"""
        gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
        w, r = normal(gates, 2, 5), normal(gates, 2, 2)

        def step(x, h, cell):
            sums = w @ x + r @ h
            if operator == "RNN":
                return np.tanh(sums[0]), cell
            if operator == "GRU":
                update, reset = sigmoid(sums[:2])
                return update * h + (1 - update) * np.tanh(w[2] @ x + r[2] @ (reset * h)), cell
            enter, leave, keep = sigmoid(sums[:3])
            cell = keep * cell + enter * np.tanh(sums[3])
            return leave * np.tanh(cell), cell

        def answer(x, lengths):
            states = np.zeros((4, 1, 3, 2))
            for row, length in enumerate(lengths):
                h = cell = np.zeros(2)
                for time in reversed(range(length)):
                    h, cell = step(x[time, row], h, cell)
                    states[time, 0, row] = h
            return states, states[0]

        x, lengths = normal(4, 3, 5), np.int32([2, 4, 1])
        x[np.arange(4)[:, None] >= lengths] = np.nan
        check(parse(graph, w=w.reshape(1, -1, 5), r=r.reshape(1, -1, 2)), answer, [x, lengths])


class TestFiles:
    def test_an_old_file_has_weights_among_its_inputs_and_operands_as_attributes(self, check, normal):
        graph = """(float[6] gain, float[2, 4] x) => (float[1, 2, 2] low, float[2, 3] best, int64[2, 3] places) {
            wide = Pad<pads = [0, 2, 0, 0], value = 1.5>(x)
            scaled = Mul(wide, gain)
            best, places = TopK<k = 3>(scaled)
            front, back = Split<axis = 1, split = [4, 2]>(scaled)
            capped = Clip<max = 0.25>(back)
            low = Unsqueeze<axes = [0]>(capped)
        }"""
        gain = normal(6)
        model = parse(graph, opset=8, gain=gain)
        model.ir_version = 3

        def answer(x):
            scaled = np.pad(x, [(0, 0), (2, 0)], constant_values=1.5) * gain
            return np.minimum(scaled[None, :, 4:], 0.25), -np.sort(-scaled)[:, :3], np.argsort(-scaled)[:, :3]

        check(model, answer, [normal(2, 4)])

    def test_declared_sizes_of_minus_one_are_open_and_unrelated(self, check, normal):
        graph = """(float[-1, 1] column, float[-1] row) => (float[-1, -1] table, int64 count) {
            table = Mul(column, row)
            count = Size(table)
        }"""
        calls = [[normal(rows, 1), normal(columns)] for rows, columns in [(3, 3), (4, 4), (2, 9), (1, 5)]]
        check(parse(graph), lambda column, row: (column * row, column.size * row.size), *calls)

    @pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
    def test_nodes_may_be_listed_in_any_order(self, check, normal, order):
        nodes = ["a = Exp(x)", "b = Add(a, x)", "y = Mul(b, a)"]
        model = parse(f"(float[5] x) => (float[5] y) {{ {' '.join(nodes[at] for at in order)} }}")
        check(model, lambda x: [(np.exp(x) + x) * np.exp(x)], [normal(5)])

    @pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
    def test_weights_may_lie_in_the_typed_fields(self, check, dtype):
        values = np.array([0, -101, 100]).astype(dtype)
        model = parse("(double[3] x) => (double[3] y) { wide = Cast<to = 11>(w)  y = Add(x, wide) }")
        model.graph.initializer.append(
            helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), [3], values)
        )
        assert not model.graph.initializer[0].raw_data
        check(model, lambda x: [x + values], [np.ones(3)])

    def test_external_weights_are_read_at_their_own_offsets(self, check, normal, tmp_path):
        weights = {"a": normal(3, 4), "b": normal(4, 2), "c": normal(2)}
        model = parse("(float[1, 3] x) => (float[1, 2] y) { t = MatMul(x, a)  y = Gemm(t, b, c) }", **weights)
        (tmp_path / "data").mkdir()
        for tensor, location in zip(model.graph.initializer, ["data/shared", "alone", "data/shared"], strict=True):
            with (tmp_path / location).open("ab") as file:
                file.write(b"odd")
                external_data_helper.set_external_data(tensor, location, file.tell(), len(tensor.raw_data))
                file.write(tensor.raw_data)
            tensor.ClearField("raw_data")
            tensor.data_location = TensorProto.EXTERNAL
        check(model, lambda x: [x @ weights["a"] @ weights["b"] + weights["c"]], [normal(1, 3)])

    def test_an_output_may_be_an_input_a_weight_or_another_output(self, check, normal):
        graph = """(float[n] x) => (float[n] x, float[2] w, float[n] y, float[n] y, float[n] alias) {
            y = Abs(x)
            alias = Identity(y)
        }"""
        w = normal(2)
        check(parse(graph, w=w), lambda x: (x, w, abs(x), abs(x), abs(x)), [normal(3)], [normal(70)])

    def test_names_are_any_text(self, check, normal):
        graph = """(float["n/2"] "a b", float["n/2"] "a_b") => (float["n/2"] "%0") {
            "a.b" = Div("a b", "a_b")
            "ä → {}" = Sub("a.b", "a_b")
            "0" = Neg("ä → {}")
            "%0" = Max("0", "a b")
        }"""
        check(parse(graph), lambda a, b: [np.maximum(b - a / b, a)], [normal(6), normal(6)])
