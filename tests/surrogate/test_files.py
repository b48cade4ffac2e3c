"""Model files from elsewhere: found by name, reloaded when changed, and refused when unsafe."""

import json
import os
import random
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import minmc_xl
from minmc_xl.errors import InputError, ModelFileError
from minmc_xl.files import write_atomically
from minmc_xl.surrogate.store import bundled_files

TRADE = {"vol": 0.2, "spot": 100, "strike": 100, "expiry": 1}


@pytest.fixture
def content():
    return bundled_files()["black-scholes"].read_bytes()


@pytest.fixture
def proto(content):
    return onnx.ModelProto.FromString(content)


@pytest.fixture
def opened(tmp_path):
    def load(content):
        path = tmp_path / "mailed.onnx"
        write_atomically(
            path, content if isinstance(content, bytes) else content.SerializeToString()
        )
        return minmc_xl.load(path)

    return load


def with_card(proto, **changes):
    card = json.loads(proto.metadata_props[0].value)
    proto.metadata_props[0].value = json.dumps(card | changes)
    return proto


def test_a_users_model_is_listed_and_a_new_file_is_picked_up(model_folder, proto):
    bundled = minmc_xl.models()
    for description in ("first", "again"):
        content = with_card(proto, description=description).SerializeToString()
        write_atomically(model_folder / "Desk.onnx", content)
        assert minmc_xl.load(" DESK ").card.description == description
    write_atomically(model_folder / "desk.failed.onnx", content)
    assert set(minmc_xl.models()) == {*bundled, "desk"}


def test_a_bundled_name_cannot_be_taken_over(model_folder, content):
    write_atomically(model_folder / "heston.onnx", content)
    assert minmc_xl.load("heston").card.name == "heston"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("hestn", "there is no model 'hestn'; the models are .*heston"),
        ("missing.onnx", "there is no model file"),
        ("x" * 5000 + ".onnx", "there is no model file"),
        ("a\0b.onnx", "there is no model file"),
        (r"\\server\share\model.onnx", "on another machine"),
        (None, "give a name"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_unknown_model(name, words):
    with pytest.raises(InputError, match=words):
        minmc_xl.load(name)


def test_truncated_foreign_and_newer_files_say_which(opened, content, proto):
    with pytest.raises(ModelFileError, match="truncated"):
        opened(content[: len(content) // 2])
    with pytest.raises(ModelFileError, match="holds no graph"):
        opened(b"")
    with pytest.raises(ModelFileError, match=r"format 2.*upgrade"):
        opened(with_card(proto, format=2, inputs="something new"))
    del proto.metadata_props[:]
    with pytest.raises(ModelFileError, match="no MinMC card"):
        opened(proto)


def test_an_oversized_file_is_not_read(tmp_path):
    path = tmp_path / "huge.onnx"
    with path.open("wb") as file:
        file.truncate(2**33)
    with pytest.raises(ModelFileError, match="the limit is 32 MB"):
        minmc_xl.load(path)


@pytest.mark.parametrize("as_attribute", [False, True])
def test_external_tensors_are_refused(opened, proto, as_attribute):
    tensor = TensorProto(name="outside", data_type=TensorProto.UINT8, dims=[4])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="secret.txt")
    if as_attribute:
        proto.graph.node.append(helper.make_node("Constant", [], ["outside"], value=tensor))
    else:
        proto.graph.initializer.append(tensor)
    with pytest.raises(ModelFileError, match="other files"):
        opened(proto)


@pytest.mark.parametrize(("operator", "domain"), [("Loop", ""), ("Scan", ""), ("Add", "other")])
def test_unlisted_operators_are_refused(opened, proto, operator, domain):
    proto.graph.node.append(helper.make_node(operator, ["inputs"], ["out"], domain=domain))
    with pytest.raises(ModelFileError, match=f"operator '{operator}'"):
        opened(proto)


def test_a_small_file_cannot_ask_for_huge_tensors(opened, proto):
    proto.graph.initializer.append(numpy_helper.from_array(np.array([10**9, 1, 1]), "many"))
    proto.graph.node.append(helper.make_node("Expand", ["inputs", "many"], ["huge"]))
    with pytest.raises(ModelFileError, match="more memory or work"):
        opened(proto)


def test_work_cannot_grow_with_the_square_of_the_rows(opened, proto):
    proto.graph.node.append(helper.make_node("Gemm", ["inputs", "inputs"], ["square"], transA=1))
    with pytest.raises(ModelFileError, match="cannot be bounded"):
        opened(proto)


def test_a_damaged_file_is_refused_or_works_but_never_crashes(opened, content):
    chance, refused = random.Random(1), 0
    for _ in range(150):
        damaged = bytearray(content)
        # Half of the damage is to the card, which is at the end.
        start = chance.choice([0, content.index(b"minmc_card")])
        damaged[chance.randrange(start, len(content))] = chance.choice(b'0159"-ex{],\xff\x00')
        try:
            opened(bytes(damaged)).greeks(**TRADE)
        except InputError:
            refused += 1
    assert 20 < refused < 150


def test_the_runtime_needs_no_torch_and_turns_telemetry_off():
    script = f"""
import os, sys
class Watch:
    def find_spec(self, name, *_):
        assert name != "torch"
        assert name != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.meta_path.insert(0, Watch())
import minmc_xl
print(float(minmc_xl.load("black-scholes").price(**{TRADE})))
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert float(printed) == pytest.approx(7.965567, abs=1e-3)


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    write_atomically(path, b"earlier")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(path, b"later")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("name", bundled_files())
def test_zeroed_weights_are_refused(opened, name):
    content = bundled_files()[name].read_bytes()
    tensors = onnx.ModelProto.FromString(content).graph.initializer
    start = content.index(max((tensor.raw_data for tensor in tensors), key=len))
    with pytest.raises(ModelFileError, match="damaged: its graph does not match its digest"):
        opened(content[:start] + bytes(512) + content[start + 512 :])


def test_a_file_without_a_digest_opens(opened, proto):
    del proto.metadata_props[1:]
    assert opened(proto).price(**TRADE) == minmc_xl.load("black-scholes").price(**TRADE)


def test_telemetry_is_turned_off_by_call_too_before_any_session():
    script = f"""
import minmc_xl, onnxruntime
onnxruntime.disable_telemetry_events = lambda: print("off")
start = onnxruntime.InferenceSession
onnxruntime.InferenceSession = lambda *a, **k: print("session") or start(*a, **k)
minmc_xl.load("black-scholes").covers(**{TRADE})
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["off", "session"]
