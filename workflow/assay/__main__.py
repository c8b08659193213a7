"""The `assay` command."""

import sys


def main() -> None:
    # The built-in search is itself timed, so it does not wait for the rest to load.
    if sys.argv[1:2] == ["pipeline"]:
        from assay.search import cli

        sys.exit(cli.main(sys.argv[2:]))
    from assay.cli import group

    group(prog_name="assay")


if __name__ == "__main__":
    main()
