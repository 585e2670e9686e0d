"""The scope of a query over a few known tables, worked out with no database."""

from weaver.sql.names import quoted
from weaver.sql.types import Column, Relation, TableName, parse_type
from weaver.tracing.mentions import followed_columns
from weaver.tracing.scope import scope_of
from weaver.tracing.spelling import Spelling
from weaver.tracing.survey import Survey, Unforeseeable, ViewText
from weaver.tracing.writing import Feed

TABLES = {
    "line": "id int!, sale int, crop varchar(9), kilos int, price decimal(9,2), ratio float",
    "sale": "sale int!, shop int, day date, at datetime2(6), code varchar(9)",
    "shop": "shop int!, town int, label varchar(9), wide nvarchar(9)",
    "town": "town int!, region varchar(9)",
    "crop": "crop varchar(9)!, family varchar(9), hash varbinary(32)",
}
VIEWS = {
    "sold": "select l.id, s.day, s.shop, l.kilos from farm.line as l join farm.sale as s on s.sale = l.sale",
    "daily": "with d as (select * from farm.sold) select day, sum(kilos) as kilos from d group by day",
    "recent": "select sale from farm.sale where day > current_date",
}


def columns(listed):
    pairs = (each.split(" ") for each in listed.split(", "))
    return [Column(name, parse_type(type.rstrip("!")), not type.endswith("!")) for name, type in pairs]


def scope(text, key, language="tsql", tables=TABLES):
    """Each feed has just the columns that Build would give it."""

    def resolve(name):
        if name.name in VIEWS:
            return ViewText(name, VIEWS[name.name])
        if name.schema != "farm" or name.name not in tables:
            raise Unforeseeable(f"It reads {name.name}.")
        return name

    survey = Survey(text, language, "Mill", resolve)
    query, wanted = survey.query(), followed_columns(survey, [each.name for each in key])
    inputs, feeds = {name: columns(tables[name.name]) for name in survey.inputs}, {}
    for name, held in inputs.items():
        feed = Relation(
            TableName("Mill", "feed", name.name), tuple(each for each in held if each.name in wanted)
        )
        feeds[name] = Feed(feed, "{}fence > @read".format, "@unread > 0")
    spelling = Spelling(
        language,
        "scope",
        lambda name: quoted(*name[1:], dialect=language),
        str,
        lambda value, type: value,
        "{} is not distinct from {}".format,
    )
    return scope_of(query, key, inputs, feeds, spelling)
