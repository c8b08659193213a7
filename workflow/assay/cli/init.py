"""assay init"""

import click

from assay import configure, files, layout
from assay.status import Refused


@click.command()
def command() -> None:
    """Write a commented config/config.yaml here."""
    if configure.LOCAL.exists():
        raise Refused(f"{configure.LOCAL} already exists. Edit it, or move it away first.")
    files.write_text(configure.LOCAL, files.read_text(layout.ROOT / configure.LOCAL))
    click.echo(f"Wrote {configure.LOCAL}. `assay run` reads it; `assay doctor` checks it.")
