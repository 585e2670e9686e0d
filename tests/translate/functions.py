from weaver.engines.registry import ENGINES


def functions_for(dialect):
    return ENGINES[dialect.name].bodies("tsql").functions(dialect)
