"""The pool of jobs on one machine."""

import subprocess
import sys

KILLED_AS_ITS_JOB_STARTS = """
import os, time
from fuzzer.jobs import Jobs

Jobs(1, None)._pool.submit(time.sleep, 60)
time.sleep(0.05)
os.kill(os.getpid(), 9)
"""


def test_a_job_that_is_still_starting_does_not_outlive_its_campaign():
    # A job that lived on would hold the pipe open.
    killed = subprocess.run([sys.executable, "-c", KILLED_AS_ITS_JOB_STARTS], capture_output=True, timeout=40)
    assert killed.returncode == -9
