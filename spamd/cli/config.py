"""`spamd config`."""

import click

from spamd.cli.options import with_source
from spamd.config.loading import Source
from spamd.server.reloading import check_files
from spamd.store.urls import parse_url


@click.group()
def config() -> None:
    """Work with the settings."""


@config.command()
@with_source
def check(source: Source) -> None:
    """Check the settings and the files that they name, without contacting anything."""
    settings = source.load()
    parse_url(settings.store.url)
    check_files(settings)
    click.echo(f"ok: {source.file or 'no settings file, so the defaults apply'}")
