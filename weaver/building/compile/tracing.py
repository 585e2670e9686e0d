"""An `auto` table's scope and narrowed body as steps, with the sentences that explain them."""

from collections.abc import Callable, Mapping, Sequence

from weaver.basics.inputs import Following
from weaver.building.compile.following import Followers, Reading
from weaver.engines.bodies.base import Bodies, Given, Into
from weaver.engines.dialect import Dialect
from weaver.errors import SqlError
from weaver.program import rejects, scopes
from weaver.program.feeds import FEED_FENCE
from weaver.program.refresh import Place, Tracing, places_of
from weaver.program.target import Target
from weaver.project.companions import FEED
from weaver.project.documents.bodies import body_of
from weaver.sql.names import quoted
from weaver.sql.tsql.faults import room_to_nest
from weaver.sql.types import Relation, TableName, names
from weaver.tracing.scope import Scope, scope_of
from weaver.tracing.survey import Unforeseeable, Untraceable
from weaver.tracing.writing import Feed


@room_to_nest()
def trace(
    target: Target,
    followers: Followers,
    bodies: Bodies,
    sql: Dialect,
    find: Callable[[TableName], Relation | None],
) -> Tracing:
    try:
        reading = followers.reading(target.table)
    except Unforeseeable as why:
        return Tracing(Following(explanation=(f"Always loaded whole. {why}",)), always_whole=str(why))
    views = {each: followers.installation.signature(each.id) for each in reading.views}
    places = places_of([*reading.inputs.values()])
    try:
        found = _scope(target, reading, places, bodies, sql, find)
        tracing = _steps(target, found, reading.survey.language, places, bodies, sql)
    except (Untraceable, SqlError) as why:
        cause = (
            str(why) if isinstance(why, Untraceable) else f"its narrowed query is refused: {why}".rstrip(".")
        )
        found, tracing = Scope((), {}, dict.fromkeys(reading.inputs, cause)), Tracing(Following())
    shown = {
        name: each.id.local if each.id.item == target.table.id.item else str(each.id)
        for name, each in reading.inputs.items()
    }
    explanation = tuple(_explained(name, found, shown) for name in reading.inputs) or ("It reads no table.",)
    is_local = not views and all(name.database == target.name.database for name in reading.inputs)
    following = Following(
        tuple(reading.inputs.values()), tuple(sorted(reading.columns)), explanation, is_local
    )
    untraced = {reading.inputs[name].id: cause for name, cause in found.untraced.items()}
    return tracing._replace(following=following, untraced=untraced, views=views)


def _scope(
    target: Target,
    reading: Reading,
    places: Sequence[Place],
    bodies: Bodies,
    sql: Dialect,
    find: Callable[[TableName], Relation | None],
) -> Scope:
    if not target.key:
        raise Untraceable("this table has no Primary key")
    query, language = reading.survey.query(), reading.survey.language
    columns = {name: found.columns if (found := find(name)) else () for name in reading.inputs}
    feeds = {
        name: _feed(place, find(FEED.of(name)), language)
        for name, place in zip(reading.inputs, places, strict=True)
    }
    key = [each for each in rejects.staging_columns(target, sql) if each.name in names(target.key)]
    return scope_of(query, key, columns, feeds, bodies.spelling(language, scopes.WORK))


def _feed(place: Place, table: Relation | None, language: str) -> Feed | str:
    if not table:
        return "it has no feed: each load replaces it, or its item has yet to be built with this table"
    fence = quoted(FEED_FENCE.name, dialect=language)
    return Feed(table, lambda alias: f"{alias}{fence} > @{place.read.name}", f"@{place.unread.name} > 0")


def _steps(
    target: Target, found: Scope, language: str, places: Sequence[Place], bodies: Bodies, sql: Dialect
) -> Tracing:
    if not found.columns:
        return Tracing(Following())
    scope, staging = scopes.Scope(found.columns, sql), rejects.staging_columns(target, sql)
    variables = [each for place in places for each in (place.read, place.unread)]
    affected = bodies.steps(
        body_of(found.affected, language), Given(variables), [Into(scopes.WORK, found.columns, found.columns)]
    )
    into = Into("staging", staging, staging[len(target.hashed) : -1], within=scope.has_read)
    given = Given(temporary={f"weaver_{scopes.WORK}": found.columns})
    narrowed = bodies.steps(body_of(found.narrowed, language), given, [into])
    return Tracing(Following(), scope=scope, affected=affected, narrowed=narrowed)


def _explained(name: TableName, scope: Scope, shown: Mapping[TableName, str]) -> str:
    if name in scope.untraced:
        return f"A change in {shown[name]} makes the load whole, since {scope.untraced[name]}."
    through = " and ".join(shown[each] for each in scope.through[name])
    way = f", through {through}" if through else ""
    return f"A change in {shown[name]} is traced to {', '.join(names(scope.columns))}{way}."
