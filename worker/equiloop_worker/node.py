"""`ray start --block` that ends when its standard input closes, as it does when its parent dies.

The arguments are this machine's address and further flags of `ray start`.
"""

import os
import signal
import sys
from threading import Thread

from equiloop_worker.cluster import LOOPBACK_ONLY


def _end_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    Thread(target=_end_with_parent, daemon=True).start()
    own, *flags = sys.argv[1:]
    # `ray start` refuses to join a cluster with the setting on, and with it off looks for its own
    # address through a public resolver. So it is told the answer, and its children keep it on.
    setting = os.environ.pop(LOOPBACK_ONLY)
    from ray._private import services
    from ray.scripts.scripts import start

    os.environ[LOOPBACK_ONLY] = setting
    services.node_ip_address_from_perspective = lambda address=None: own
    start([*flags, f"--node-ip-address={own}", "--block", "--disable-usage-stats"])
