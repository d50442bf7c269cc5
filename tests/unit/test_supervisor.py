import os
import select
import subprocess
import sys
import termios

_SUPERVISE = """
import os, pathlib, sys, time
from config.stack.folder import DataFolder
from config.stack.supervisor import StackSupervisor
from config.supervisor import Child

os.login_tty(int(sys.argv[2]))
folder = DataFolder(pathlib.Path(sys.argv[1]))
with folder.lock():
    say = lambda: os.write(1, b"%d %d" % (os.getsid(0), os.getpgrp()))
    StackSupervisor(folder).start(Child("talker", say, once=True))
    time.sleep(60)
"""


def test_a_child_shares_the_session_and_may_print_from_the_background(tmp_path):
    screen, terminal = os.openpty()
    modes = termios.tcgetattr(terminal)
    modes[3] |= termios.TOSTOP
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    command = [sys.executable, "-c", _SUPERVISE, tmp_path, str(terminal)]

    with subprocess.Popen(command, pass_fds=[terminal]) as supervisor:
        try:
            assert select.select([screen], [], [], 30)[0]
            session, group = map(int, os.read(screen, 100).split())
        finally:
            supervisor.kill()
            os.close(screen)
            os.close(terminal)

    assert session == supervisor.pid != group
