"""The journal's tables, which are the same in SQLite and in PostgreSQL."""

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
    func,
)

FORMAT = 1
schema = MetaData()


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
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
)
"""See `rows.Row`."""

messages = Table(
    "messages",
    schema,
    Column("id", Text, primary_key=True),
    Column("time", Double, index=True),
    Column("seal", LargeBinary),
    Column("author", Text),
    Column("features", LargeBinary),
)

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


# Each index ends in the time, so the newest matches are found without reading the others.
for _name in ("id", "queue_id", "message_id", "user", "author", "domain"):
    Index(f"copies_by_{_name}", copies.c[_name], copies.c.time)
Index("copies_by_sender", func.lower(copies.c.sender), copies.c.time)
Index("copies_by_time", copies.c.time)
_index_of_some("with_content", copies.c.words.is_not(None))
_index_of_some("unsure", copies.c.verdict == "unsure")
_index_of_some("disagreeing", copies.c.disagrees.is_(True))
