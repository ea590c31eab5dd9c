import sys

from failovers.cli import main

sys.exit(main())
