"""`python -m fasteval` is the `fasteval` command."""

from fasteval._cli import main

if __name__ == "__main__":
    main()
