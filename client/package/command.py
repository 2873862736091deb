#!python
"""The wheel's `nvvmc` and `nvvmd`: each becomes the bundle's program of its name."""

import os
import signal
import sys
from importlib.util import find_spec

# Importing the package would take longer than most commands do.
package = find_spec("nvvmd")
if not package or not package.origin:
    sys.exit(f"@NAME@: {sys.executable} does not find the package nvvmd")

# Python ignores these, and the program would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)

# For `nvvmc nvcc` with the extra, whose programs pip does not put on PATH.
folder = os.path.dirname(package.origin)
if "nvcc" in sys.argv and os.path.isdir(tools := f"{os.path.dirname(folder)}/nvidia/cu13/bin"):
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), tools])

program = f"{folder}/_bundle/bin/@NAME@"
os.execv(program, [program, *sys.argv[1:]])
