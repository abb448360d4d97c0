"""A script that execs a harness's binary: `launcher.py FOLDER ARGUMENT…`.

Both SDKs would hand the binary our whole environment, with its keys and the user's own settings,
and leave its children in our process group. This gives it a group and an environment of its own.
It imports nothing but the standard library, as it runs before every rollout.
"""

import json
import os
import sys
from pathlib import Path

SPEC_NAME, PID_NAME = "launch.json", "pid"

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    os.setsid()
    # In this order: whoever removes the spec and then reads the id misses no process.
    (folder / PID_NAME).write_text(str(os.getpid()))
    spec = json.loads((folder / SPEC_NAME).read_bytes())
    passed = {name: os.environ[name] for name in spec["passed"] if name in os.environ}
    os.execve(spec["binary"], [spec["binary"], *sys.argv[2:]], passed | spec["env"])
