"""The process that holds `--ray local`. It prints the address, and ends Ray when its input closes.

A driver that started Ray itself would, if killed, leave Ray's agents and starting workers behind
for minutes. This one leads a process group of its own, which also keeps Ctrl-C away from them.
"""

import os
import signal
import sys


def main() -> None:
    import ray

    try:
        context = ray.init("local", include_dashboard=False, log_to_driver=False)
        print(context.address_info["gcs_address"], flush=True)
        sys.stdin.read()
    finally:
        ray.shutdown()


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print("error:", *str(error).split(), flush=True)
    finally:
        if sys.platform != "win32":
            os.killpg(os.getpid(), signal.SIGKILL)
