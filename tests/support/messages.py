"""Between plain values and the API's tables and results."""


def as_columns(**values):
    """Columns, from lists of texts or numbers."""
    return [
        {"name": name, "texts" if isinstance(each[0], str) else "numbers": list(each)}
        for name, each in values.items()
    ]


def table_input(label, /, **values):
    return {"label": label, "value": {"table": {"columns": as_columns(**values)}}}


def values_of(columns):
    """Columns or attributes as {name: list}."""
    return {each.name: list(each.texts or each.numbers) for each in columns}


def output(result, name=""):
    return next(each for each in result.outputs if each.name == name)
