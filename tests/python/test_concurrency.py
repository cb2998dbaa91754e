"""Threads, forks, signals and cancellation."""

import threading
from concurrent.futures import ThreadPoolExecutor

import harness
import numpy as np
import pytest
import vitric
from sessions import COUNT, ENDLESS, NEGATE, script, session


def assert_counts(model):
    assert model.run(None, ENDLESS | {"trips": 100})[0].tolist() == [100] * 3


def test_threads_share_a_session():
    model = session(NEGATE)

    def is_right(number):
        x = np.full((number % 7, 1000 * (number % 50)), number, np.float32)
        return np.array_equal(model.run(None, {"x": x})[0], -x)

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(is_right, range(500)))


@pytest.mark.parametrize("length", [3, 1_000_000])
def test_another_thread_terminates_a_run(length):
    model, options = session(COUNT), vitric.RunOptions()
    feeds = ENDLESS | {"x": np.zeros(length, np.float32)}
    model.prepare(feeds)
    # The timer can fire only because the run has let go of the GIL.
    threading.Timer(0.2, setattr, [options, "terminate", True]).start()
    for _ in range(2):
        with pytest.raises(vitric.Cancelled, match="terminate"):
            model.run(None, feeds, options)
    assert_counts(model)


def test_a_run_has_a_deadline():
    model = session(COUNT)
    model.prepare(ENDLESS)
    with pytest.raises(vitric.Cancelled, match=r"timeout of 0\.05 s"):
        model.run(None, ENDLESS, vitric.RunOptions(timeout=0.05))
    assert_counts(model)


@pytest.mark.parametrize("flags", [[], ["-O0"], ["--target=interpreter"]])
def test_the_command_has_a_deadline(tmp_path, flags):
    with pytest.raises(harness.Refusal, match=r"longer than the --timeout of 0\.5 s"):
        harness.run(harness.parse(COUNT), [list(ENDLESS.values())], tmp_path, "--timeout=0.5", *flags)


def test_signal_handlers_run_and_ctrl_c_ends_the_run():
    printed = script("""
        import os, signal
        model, calls = session(COUNT), []
        model.prepare(ENDLESS)

        def on_alarm(*_):
            calls.append(model.run(None, ENDLESS | {"trips": 2})[0][0].item())
            if len(calls) < 3:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
            else:
                os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            model.run(None, ENDLESS)
        except KeyboardInterrupt:
            print(calls, model.run(None, ENDLESS | {"trips": 5})[0])
    """)
    assert printed == "[2.0, 2.0, 2.0] [5. 5. 5.]\n"


def test_a_forked_child_keeps_the_programs_and_gets_threads():
    script("""
        import os
        model, x = session(NEGATE, vitric.SessionOptions(intra_op_num_threads=3)), np.ones((999, 999), np.float32)
        unused = session(NEGATE, vitric.SessionOptions(intra_op_num_threads=3))
        model.run(None, {"x": x})
        if os.fork() == 0:
            del unused
            assert model.stats()["session.compilations"] == 1
            assert (model.run(None, {"x": x})[0] == -1).all()
            assert len(os.listdir("/proc/self/task")) >= 3
            sys.exit()
        assert os.wait()[1] == 0
    """)


def test_a_child_may_be_forked_while_other_threads_compile_and_run():
    script("""
        import itertools, os, threading
        model = session("(float[] x) => (float[] y) { y = Neg(x) }", vitric.SessionOptions(intra_op_num_threads=2))

        def work(ranks):
            for rank in itertools.cycle(ranks):
                model.run(None, {"x": np.ones([1] * (rank // 2) + [rank % 2 * 200_000], np.float32)})

        # More ranks than a session keeps programs for, so that one thread never stops compiling.
        for ranks in [1], range(10), range(10, 44):
            threading.Thread(target=work, args=[ranks], daemon=True).start()
        for _ in range(20):
            if os.fork() == 0:
                [y] = model.run(None, {"x": np.ones((400, 400), np.float32)})
                del model
                os._exit(0 if (y == -1).all() else 1)
            assert os.wait()[1] == 0
    """)


def test_the_interpreter_may_end_during_a_run():
    script("""
        import threading, time
        threading.Thread(target=session(COUNT).run, args=[None, ENDLESS], daemon=True).start()
        time.sleep(0.3)
    """)
