"""The commands on the store as a whole: stats, verify, expire, backup and restore."""

import json
import time
from pathlib import Path

import click

from spamd.cli.filters import open_filter
from spamd.cli.options import with_settings
from spamd.cli.outputs import note, output_file
from spamd.config.schema import Settings
from spamd.errors import SpamdError
from spamd.model.features import VERSION
from spamd.scan.judging import is_trained
from spamd.store.backup import check_backup


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_settings
def stats(settings: Settings, as_json: bool) -> None:
    """Show what the filter has been taught."""
    with open_filter(settings) as filter:
        found = filter.stats()
    census, users, versions = found.census, found.users, found.by_tokeniser
    needed, shared, last = settings.model.min_lessons, census.shared, census.last_feedback
    if as_json:
        facts = {
            "lessons": dict(zip(("ham", "spam"), census.lessons, strict=True)),
            "shared_lessons": dict(zip(("ham", "spam"), shared, strict=True)),
            "lessons_by_tokeniser": {str(version): count for version, count in versions.items()},
            "users": users,
            "trained": is_trained(shared, settings),
            "last_feedback": last or None,
            "store": found.store_name,
        }
        click.echo(json.dumps(facts))
        return
    personal = sum(census.lessons) - sum(shared)
    click.echo(f"store          {found.store_name}")
    click.echo(f"lessons        {census.lessons[0]} ham, {census.lessons[1]} spam ({personal} personal only)")
    by_version = ", ".join(f"{count} from version {version}" for version, count in versions.items())
    click.echo(f"tokeniser      version {VERSION}{by_version and f'; lessons: {by_version}'}")
    click.echo(f"users          {users}")
    click.echo(
        f"trained        {'yes' if is_trained(shared, settings) else f'no: it takes {needed} of each class'}"
    )
    when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(last)) if last else "never"
    click.echo(f"last feedback  {when}")


@click.command()
@with_settings
def verify(settings: Settings) -> None:
    """Check that the counts equal the sum of the lessons."""
    with open_filter(settings, required=True) as filter:
        audit = filter.audit()
    if not audit.passed:
        raise SpamdError(
            f"{audit.wrong_slots} slots and {audit.wrong_totals} totals are not the sum of the lessons,"
            f" and {audit.wrong_index_entries} entries of the index by user are wrong;"
            ' rebuild them with "spamd backup FILE" and "spamd restore --force FILE"'
        )
    click.echo(f"ok: the counts equal the sum of {audit.lessons} lessons")


@click.command()
@with_settings
def expire(settings: Settings) -> None:
    """Forget lessons past the [expiry] limits now. A daemon does this by itself."""
    with open_filter(settings) as filter:
        click.echo(f"{sum(filter.expire())} expired")
        filter.tidy()


@click.command()
@click.argument("file", type=output_file)
@with_settings
def backup(settings: Settings, file: Path) -> None:
    """Save every lesson to FILE. Feedback may go on meanwhile."""
    with open_filter(settings, required=True) as filter:
        click.echo(f"{filter.back_up(file)} lessons saved")


@click.command()
@click.option("--force", is_flag=True, help="Replace the lessons that the store holds.")
@click.argument("file", type=Path)
@with_settings
def restore(settings: Settings, force: bool, file: Path) -> None:
    """Load a backup into any store. Running daemons follow."""
    count = check_backup(file)
    with open_filter(settings, create=True) as filter:
        lists = filter.restore(file, force)
    click.echo(f"{count} lessons restored")
    if lists.added:
        note(f"{lists.added} list entries restored")
    if lists.kept:
        note(
            f'kept {lists.kept} list entries that the backup lacks or has in an older form; see "spamd lists"'
        )
