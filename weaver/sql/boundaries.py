"""Where a T-SQL statement ends when no semicolon says so."""

from weaver.errors import SqlError
from weaver.sql.tokens import Tokens
from weaver.sql.words import RESERVED, SET_OPERATORS, VERBS, words

# No statement ends with one of these, so the word after it cannot start the next.
_NEVER_LAST = SET_OPERATORS | words("all as for or with , bulk")
_TAKE_A_SUBQUERY = words("apply first next offset using zone")
_OBJECTS = words("database function index proc procedure role schema sequence synonym table type user view")


def after_ctes(tokens: Tokens, index: int) -> int:
    """The index of the main verb of the statement that starts here, after any WITH clause."""
    if tokens.word(index) != "with":
        return index
    while index < len(tokens) and tokens.word(index) != ";":
        opened = tokens.word(index) == "("
        index = tokens.after(index)
        if opened and tokens.word(index) not in (",", "as", "search", "cycle", "using"):
            break
    return index


def opens_query(tokens: Tokens, index: int) -> bool:
    return tokens.word(tokens.skip_all(index, "(")) in ("select", "with")


def end_of(tokens: Tokens, index: int, verb: str) -> int:
    """The index after the statement, or the condition of IF or WHILE, whose verb is at `index`."""
    first = index
    # The clause that this statement still needs. Until it comes, SELECT or SET does not start a new one.
    awaited = {"insert": "source", "update": "set", "grant": "to", "deny": "to", "revoke": "to"}.get(verb)
    if tokens.word(index + 1) == "statistics":
        awaited = None
    cases: list[int] = []
    index = tokens.after_top(tokens.after(index))
    while index < len(tokens) and (word := tokens.keyword(index)) != ";":
        if word == "case":
            cases.append(index)
        elif cases:
            if word == "end":
                cases.pop()
        elif awaited == "to":
            awaited = None if word in ("to", "from") else awaited
        elif awaited == "source" and word == "with" and _starts_cte(tokens, index):
            index = after_ctes(tokens, index)
            continue
        elif (awaited, word) == ("set", "set") or (awaited == "source" and _starts_source(tokens, index)):
            awaited = None
        elif word == "with" and tokens.word(index - 1) in ("as", "for") and _starts_cte(tokens, index):
            index = after_ctes(tokens, index)
        elif _starts_next(tokens, index, verb, first):
            break
        index = tokens.after_top(tokens.after(index))
    if cases:
        raise SqlError("This CASE has no END. Add one.", tokens[cases[-1]].line)
    return min(index, len(tokens))


def is_label(tokens: Tokens, index: int) -> bool:
    is_static = tokens.word(index + 2) == ":"  # as in geography::Point
    return tokens.at(index).kind == "word" and tokens.word(index + 1) == ":" and not is_static


def _starts_source(tokens: Tokens, index: int) -> bool:
    if tokens.word(index) == "(":
        return opens_query(tokens, index)
    return tokens.keyword(index) in ("select", "values", "exec", "execute")


def _starts_cte(tokens: Tokens, index: int) -> bool:
    if tokens.word(index + 1) == "xmlnamespaces":
        return True
    after = tokens.after(index + 2) if tokens.word(index + 2) == "(" else index + 2  # the name and columns
    return tokens.at(index + 1).is_name and tokens.word(after) == "as" and tokens.word(after + 1) == "("


def _starts_next(tokens: Tokens, index: int, verb: str, first: int) -> bool:
    word, before, following = tokens.keyword(index), tokens.word(index - 1), tokens.word(index + 1)
    if word in ("else", "end") or is_label(tokens, index):
        return True
    if before in _NEVER_LAST and not (before == "all" and tokens.word(index - 2) != "union"):
        return False
    if word == "with":
        return _starts_cte(tokens, index)
    if word == "throw":  # not reserved, so it may be a name
        bare = following in (";", "end", "else") or index + 1 == len(tokens)
        stands_alone = verb in ("if", "while") or tokens.starts_line(index)
        numbered = tokens.at(index + 1).kind in ("number", "variable")
        return numbered or (bare and stands_alone and _ends_value(tokens, index - 1))
    if word == "(":
        may_be_call = tokens.at(index - 1).is_name and following != "select"
        alone = verb in ("if", "while") or tokens.starts_line(index)
        follows_top = "top" in (tokens.word(index - 2), tokens.word(index - 4))
        if may_be_call or follows_top or not alone:
            return False
        return opens_query(tokens, index) and _ends_value(tokens, index - 1)
    return word in VERBS and not _is_clause(tokens, index, verb, first)


def _ends_value(tokens: Tokens, index: int) -> bool:
    word = tokens.keyword(index)
    if tokens[index].kind == "symbol":
        return word == ")"
    return word in ("end", "null", "asc", "desc") or not (word in RESERVED or word in _TAKE_A_SUBQUERY)


def _is_clause(tokens: Tokens, index: int, verb: str, first: int) -> bool:
    """Whether a word that usually begins a statement is here part of one."""
    word, before, following = tokens.word(index), tokens.word(index - 1), tokens.word(index + 1)
    defines = verb in ("create", "alter", "drop", "declare")
    match word:
        case "insert" | "update" | "delete":
            is_rule = defines and before == "on" and following in ("cascade", "no", "set")
            return is_rule or (verb, before) == ("merge", "then") or (word, following) == ("update", "(")
        case "set":
            changes_option = verb == "alter" and (following == "(" or tokens.word(first + 1) == "database")
            sets_variable = tokens.at(index + 1).kind == "variable"
            return before in ("update", "delete") or (changes_option and not sets_variable)
        case "if":
            exists = tokens.skip(index + 1, "not")
            return defines and tokens.word(exists) == "exists" and tokens.word(exists + 1) != "("
        case "alter" | "drop":
            return verb == "alter" and following not in _OBJECTS
        case "fetch":
            return before in ("row", "rows")
        case "merge":
            return following in ("join", "range")
    return False
