"""What a wheel puts on the PATH. It is outside the package, which is slow to import."""

import os
import signal
import sys


def main() -> None:
    """Gives the process over to the command, which lies in the package beside its libraries."""
    site = os.path.dirname(__file__)
    command = os.path.join(site, "gridwright", "bin", "gridwright")
    if not os.path.exists(command):
        sys.exit("gridwright: this package was built without the command (GRIDWRIGHT_COMMAND=OFF)")
    if os.path.exists(os.path.join(site, "gridwright.libs")):
        # The bundled HDF5 would look for filters in a folder of the machine that made the wheel.
        os.environ.setdefault("HDF5_PLUGIN_PATH", "/usr/local/hdf5/lib/plugin")
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, sys.argv)
