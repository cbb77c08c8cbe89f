import os
import time

from retri3d.worker import Worker

held = []


def grow():
    held.append(b"x" * 400_000_000)
    time.sleep(1.1)
    return os.getpid()


def test_a_worker_that_loads_a_model_is_kept_and_follows_the_working_folder(tmp_path, monkeypatch):
    call = Worker().call
    first = call(os.getpid)
    monkeypatch.chdir(tmp_path)
    assert (call("test_worker:grow"), call(os.getpid), call(os.getcwd)) == (first, first, str(tmp_path))
