import os
import signal
import subprocess
import time

import pytest
import stalls


@pytest.mark.parametrize(("stall_s", "raised"), [(0.0, AssertionError), (1.5, stalls.StalledError)])
def test_a_failure_is_put_down_to_a_stall_only_if_one_was_measured(monkeypatch, stall_s, raised):
    # Far beyond any stall of a busy computer, so that only the one made here counts.
    monkeypatch.setattr(stalls, "STALL_S", 1.4)
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *words, **more: started.append(start(*words, **more)) or started[0])

    def fail():
        with stalls.blaming_stalls():
            os.kill(started[0].pid, signal.SIGSTOP)
            time.sleep(stall_s)
            os.kill(started[0].pid, signal.SIGCONT)
            raise AssertionError

    with pytest.raises(raised):
        fail()
