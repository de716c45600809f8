"""A watched child can be given up at any moment, whatever it does or fails to do."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from fairshift.processes import Child, CrashedError
from tests.service.deployments import is_gone, until
from tests.service.midjob import until_gone

LARGE = bytes(2**24)  # more than any pipe holds, so sending it blocks until the child reads


def echo(parent):
    parent.send(parent.receive())


def stop_before_reading(parent):
    os.kill(os.getpid(), signal.SIGSTOP)


def stop_in_mid_reply(parent):
    parent.receive()
    os.write(parent._replies.fileno(), pickle.dumps(bytes(100))[:50])
    os.kill(os.getpid(), signal.SIGSTOP)


def die_and_leave_the_pipe_open(parent):
    parent.receive()
    command = [sys.executable, "-c", "import signal; signal.pause()"]
    parent.send(subprocess.Popen(command, pass_fds=[parent._replies.fileno()]).pid)
    parent.receive()


def test_a_large_request_and_its_reply_arrive_whole():
    with closing(Child(echo)) as child, child.asking(LARGE, lambda: None) as replies:
        assert next(replies) == LARGE


@pytest.mark.parametrize("serve", [stop_before_reading, stop_in_mid_reply])
def test_a_child_that_stands_still_is_watched_and_can_be_killed(serve):
    def give_up_once_stopped():
        if process.status() == psutil.STATUS_STOPPED:
            raise InterruptedError

    with closing(Child(serve)) as child:
        process = psutil.Process(child.process.pid)
        with pytest.raises(InterruptedError), child.asking(LARGE, give_up_once_stopped) as replies:
            next(replies)
    assert is_gone(process)


def test_a_crash_is_told_though_the_childs_own_child_holds_the_pipe():
    with closing(Child(die_and_leave_the_pipe_open)) as child, child.asking("start", lambda: None) as replies:
        grandchild = psutil.Process(next(replies))
        child.process.kill()
        with pytest.raises(CrashedError, match=r"signal 9 .* when memory runs out"):
            next(replies)
    until_gone([grandchild])


def chatter(parent):
    print("for the log", flush=True)
    parent.send((parent.receive(), sys.stdin.read()))
    parent.receive()


def test_what_a_child_prints_or_reads_is_no_message_and_stop_signals_pass_it_by():
    with closing(Child(chatter, helper=True)) as child, child.asking("request", lambda: None) as replies:
        assert next(replies) == ("request", "")
        assert child.printed() == "for the log\n"
        child.process.terminate()
        child.process.send_signal(signal.SIGINT)
        child.kill()
        assert child.process.wait() == -signal.SIGKILL


def test_a_child_is_checked_while_nobody_waits_for_a_reply():
    def give_up():
        raise InterruptedError

    with closing(Child(chatter)) as child, pytest.raises(InterruptedError), child.asking("request", give_up):
        until(lambda: not child.is_alive(), "the child to be killed")
