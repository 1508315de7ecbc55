#!python
"""What a wheel puts on the PATH. The command lies in the package, beside its libraries."""

import os
import signal
import sys
from importlib.util import find_spec

# Python ignores these, and the command would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
package = find_spec("gridwright")  # Importing it would take longer than many commands.
if package is None or package.origin is None:
    sys.exit(f"gridwright: the package is not installed for {sys.executable}")
os.execv(os.path.join(os.path.dirname(package.origin), "bin", "gridwright"), sys.argv)
