"""The journal's tables, which are the same in SQLite and in PostgreSQL."""

import zlib
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    literal_column,
)

FORMAT = 1
schema = MetaData()

KEYED = ("id", "queue_id", "message_id", "user", "sender", "author", "domain")
"""The columns that can be searched. Each has a column of short hashes, and the index is on that."""
PART_ROWS = 65_536
"""Each such index starts with the row's part: its number divided by this.

New rows then change a few pages at the end of each index, and not pages all over the file, which took more
CPU than all else in a write. In return a search looks into every part, and may have to read the disk for
each. Ten million rows make about 150 parts.
"""


def key_of(text: str | None) -> int | None:
    """Three bytes. Different texts may share a key, so a search compares the text as well."""
    return None if text is None else zlib.crc32(text.encode()) >> 9


def _number() -> Column[int]:
    return Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _texts(names: str) -> list[Column[str]]:
    return [Column(name, Text) for name in names.split()]


copies = Table(
    "copies",
    schema,
    Column("time", Double),
    *_texts("id queue_id message_id direction client helo login sender author recipient user domain"),
    *_texts("verdict reason"),
    Column("score", Double),
    Column("model_score", Double),
    *_texts("outcome other"),
    Column("is_shadow", Boolean),
    Column("disagrees", Boolean),
    *_texts("findings_json author_json content_json words"),
    *(Column(f"{name}_key", Integer) for name in KEYED),
    _number(),
)
"""See `rows.Row`."""
part = copies.c.number.op("/")(literal_column(str(PART_ROWS)))

messages = Table(
    "messages",
    schema,
    Column("id", Text),
    Column("time", Double, index=True),
    Column("seal", LargeBinary),
    Column("author", Text),
    Column("features", LargeBinary),
    _number(),
)
"""What it takes to teach a message. It is found by the time of one of its rows in `copies`."""

totals = Table(
    "totals",
    schema,
    *(Column(name, Text, primary_key=True) for name in ("day", "domain", "kind", "name")),
    Column("count", BigInteger),
    Index("totals_by_domain", "domain", "day"),
)

hours = Table(
    "hours",
    schema,
    Column("hour", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("count", BigInteger),
)

gaps = Table("gaps", schema, Column("since", Double), Column("until", Double), Column("rows", BigInteger))

writers = Table(
    "writers",
    schema,
    Column("name", Text, primary_key=True),
    Column("batch", BigInteger),
    Column("time", Double),
)
"""Each writer's latest batch. One that is sent again, because its commit was not answered, is passed over."""

journal_format = Table("journal_format", schema, Column("number", Integer))


def _index_of_some(name: str, which: ColumnElement[Any]) -> Index:
    return Index(f"copies_{name}", copies.c.time, sqlite_where=which, postgresql_where=which)


for _name in KEYED:
    _key = copies.c[f"{_name}_key"]
    Index(
        f"copies_by_{_name}", part, _key, sqlite_where=_key.is_not(None), postgresql_where=_key.is_not(None)
    )
Index("copies_by_time", copies.c.time)
for _verdict in ("spam", "unsure", "unscored"):
    _index_of_some(_verdict, copies.c.verdict == _verdict)
_index_of_some("with_content", copies.c.words.is_not(None))
_index_of_some("disagreeing", copies.c.disagrees.is_(True))
