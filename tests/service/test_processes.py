"""A watched child can be given up at any moment, whatever it does or fails to do."""

import os
import signal
import struct
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from fairshift_service.processes import Child, CrashedError
from tests.service.deployments import is_gone
from tests.service.midjob import until_gone

LARGE = bytes(2**24)  # more than any pipe holds, so sending it blocks until the child reads


def echo(pipe):
    pipe.send(pipe.recv())


def stop_before_reading(pipe):
    os.kill(os.getpid(), signal.SIGSTOP)


def stop_in_mid_reply(pipe):
    pipe.recv()
    os.write(pipe.fileno(), struct.pack("!i", 100) + b"the start")
    os.kill(os.getpid(), signal.SIGSTOP)


def die_and_leave_the_pipe_open(pipe):
    pipe.recv()
    pipe.send(subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"], pass_fds=[pipe.fileno()]).pid)
    pipe.recv()


def test_a_large_request_and_its_reply_arrive_whole():
    with closing(Child(echo)) as child:
        assert next(child.replies(LARGE, lambda: None)) == LARGE


@pytest.mark.parametrize("serve", [stop_before_reading, stop_in_mid_reply])
def test_a_child_that_stands_still_is_watched_and_can_be_killed(serve):
    def give_up_once_stopped():
        if process.status() == psutil.STATUS_STOPPED:
            raise InterruptedError

    with closing(Child(serve)) as child:
        process = psutil.Process(child.process.pid)
        with pytest.raises(InterruptedError):
            next(child.replies(LARGE, give_up_once_stopped))
    assert is_gone(process)


def test_a_crash_is_told_though_the_childs_own_child_holds_the_pipe():
    with closing(Child(die_and_leave_the_pipe_open)) as child:
        replies = child.replies("start", lambda: None)
        grandchild = psutil.Process(next(replies))
        child.process.kill()
        with pytest.raises(CrashedError, match=r"signal 9 .* when memory runs out"):
            next(replies)
    until_gone([grandchild])
