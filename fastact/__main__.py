"""`python -m fastact`."""

from ._bench.cli import main

if __name__ == "__main__":
    main()
