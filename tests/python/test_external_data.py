"""External data that does not lie beside its model."""

import os
import pickle

import harness
import numpy as np
import onnx
import pytest
import vitric

LOOKUP = "(int64[K] i) => (float[K] y) { y = Gather(table, i) }"
# Too many to be copied, so that they stay mapped.
MANY_ROWS = 9_000_000


def save(folder, value, rows=1000):
    folder.mkdir()
    model = harness.parse(LOOKUP, table=np.full(rows, value, np.float32))
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")
    return folder / "model.onnx"


def looking_in(folder):
    options = vitric.SessionOptions()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
    return options


def first_row(model):
    return model.run(None, {"i": [0]})[0].item()


@pytest.fixture(params=["path", "bytes"])
def source(request, tmp_path):
    """A model whose own folder holds a table of ones."""
    path = save(tmp_path / "own", 1)
    return path if request.param == "path" else path.read_bytes()


def test_the_named_folder_replaces_the_models_own(source, tmp_path):
    save(tmp_path / "data", 2)
    assert first_row(vitric.InferenceSession(source, looking_in(tmp_path / "data"))) == 2
    (tmp_path / "data/weights").unlink()
    with pytest.raises(vitric.NoSuchFile, match="data/weights.*it is missing"):
        vitric.InferenceSession(source, looking_in(tmp_path / "data"))


def test_an_empty_name_is_no_folder(tmp_path):
    assert first_row(vitric.InferenceSession(save(tmp_path / "own", 1), looking_in(""))) == 1


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(vitric.NoSuchFile, match="absent.onnx"):
        vitric.InferenceSession(tmp_path / "absent.onnx", looking_in(tmp_path))


@pytest.mark.parametrize("folder", ["", "own"])
def test_files_in_memory_come_first(source, tmp_path, folder):
    options, table = looking_in(folder and tmp_path / folder), np.full(1000, 3, np.float32)
    options.add_external_initializers_from_files_in_memory(["weights"], [table], [table.nbytes])
    assert first_row(vitric.InferenceSession(source, options)) == 3


def test_no_link_leads_out_of_the_named_folder(source, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/weights").symlink_to(tmp_path / "own/weights")
    with pytest.raises(vitric.InvalidGraph, match="must lie within"):
        vitric.InferenceSession(source, looking_in(tmp_path / "data"))


@pytest.mark.parametrize("location", ["../own/weights", "{}/own/weights"])
def test_no_location_leads_out_of_the_named_folder(tmp_path, location):
    model = onnx.load(save(tmp_path / "own", 1), load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    (tmp_path / "data").mkdir()
    with pytest.raises(vitric.InvalidGraph, match="must lie within"):
        vitric.InferenceSession(model.SerializeToString(), looking_in(tmp_path / "data"))


@pytest.mark.parametrize("rows", [1000, MANY_ROWS])
def test_a_pickle_holds_the_data_from_the_named_folder(tmp_path, rows):
    model = vitric.InferenceSession(save(tmp_path / "data", 2, rows).read_bytes(), looking_in(tmp_path / "data"))
    (tmp_path / "data/weights").unlink()
    assert first_row(pickle.loads(pickle.dumps(model))) == 2


def test_a_change_to_a_large_file_in_the_named_folder_is_noticed(tmp_path):
    model = vitric.InferenceSession(save(tmp_path / "data", 2, MANY_ROWS).read_bytes(), looking_in(tmp_path / "data"))
    os.truncate(tmp_path / "data/weights", 0)
    with pytest.raises(vitric.Fail, match="has been written to"):
        first_row(model)
