"""The signals that ask a command to stop."""

import signal
from collections.abc import Callable
from typing import Any


def on_stop(handler: Callable[[int, Any], object]) -> None:
    """Ctrl-C, SIGTERM and a closed terminal, unless that is being ignored, as under nohup."""
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, handler)
