"""The package on a GPU, which here is the stand-in for NVIDIA's driver."""

import pytest

PRELUDE = """
    x = np.arange(8, dtype=np.float32)
    context = kiln.Context()
    add = context.compile(binary(), device="gpu:1")
    (y,) = add(x, context.tensor(x, device="gpu:1"))
"""


@pytest.fixture(autouse=True)
def stand_in(kiln_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(kiln_path.parent / "stand-in"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_arrays_go_to_the_gpu_and_come_back(script):
    printed = script(
        PRELUDE,
        """
        print(y.device, y.numpy()[3], add(y, x[::-1])[0].numpy()[3])
        print(np.from_dlpack(y, device="cpu")[3], context.tensor(y).device)
        for use in (lambda: np.asarray(y, copy=False), lambda: add(y, y, out=[x])):
            try:
                use()
            except ValueError:
                print("refused")
        """,
    )
    assert printed == ["gpu:1", "6.0", "10.0", "6.0", "cpu:0", "refused", "refused"]


def test_the_gpus_memory_is_shared_through_dlpack(script):
    printed = script(
        PRELUDE,
        """
        class Foreign:
            def __init__(self, tensor):
                self.__dlpack__ = tensor.__dlpack__

        out = context.tensor(x, device="gpu:1")
        add(Foreign(y), Foreign(add(y, y)[0]), out=[Foreign(out)])
        print(*y.__dlpack_device__(), out.numpy()[3], add(Foreign(y), x)[0].numpy()[3])
        """,
    )
    assert printed == ["2", "1", "18.0", "9.0"]


def test_a_child_is_refused_the_gpu_and_may_release_it(script):
    printed = script(
        PRELUDE,
        """
        if not os.fork():
            try:
                add(y, y)
            except kiln.Error as error:
                print("fork" in str(error), context.compile(binary())(x, x)[0].numpy()[3])
            del context, add, y
            raise SystemExit(0)
        print(os.wait()[1], y.numpy()[3])
        """,
    )
    assert printed == ["True", "6.0", "0", "6.0"]
