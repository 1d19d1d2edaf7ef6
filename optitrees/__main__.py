"""``python -m optitrees`` is the `optitrees` command."""

import sys

from optitrees.cli import main

if __name__ == "__main__":
    sys.exit(main())
