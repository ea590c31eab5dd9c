import sys

from torture.cli import main
from torture.profile import Profile

sys.exit(main(Profile()))
