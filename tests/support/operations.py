"""Short ways to call rdm, combine and distances, and simulated observations of conditions."""

import numpy as np

from tests.support.messages import as_columns, table_input, values_of
from tests.support.server import METHODS


def put(server, values, label="x", attributes=None, **labels):
    """An Input. Each keyword is a dimension, with its labels or None. `attributes` go by those."""
    named = {name: list(each) for name, each in labels.items() if each is not None}
    given = server.put_array(np.asarray(values), list(labels), named)
    for dimension in given["value"]["array"]["dimensions"]:
        dimension["attributes"] = as_columns(**(attributes or {}).get(dimension["name"], {}))
    return given | {"label": label}


def put_rows(server, values, label="x", ids=None, **attributes):
    return put(server, values, label, {"stimulus": attributes}, stimulus=ids, unit=None)


def table_of(**values):
    return table_input("table", **values)


def run_job(server, method, **fields):
    """Runs a job with choices as people type them: noise="shrinkage-identity"."""
    for name, value in fields.items():
        if enum := METHODS[method].input_type.fields_by_name[name].enum_type:
            prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
            words = [prefix + each.upper().replace("-", "_") for each in np.atleast_1d(value)]
            fields[name] = words if isinstance(value, list) else words[0]
    return server.run(method, **fields)


def call(server, method, **fields):
    """Returns the job's main array and its Result."""
    result = run_job(server, method, **fields)
    return server.read_array(result.outputs[0]), result


def labels_of(result):
    return {each.name: list(each.labels) for each in result.outputs[0].data.array.dimensions}


def attributes_of(result, dimension):
    return values_of(result.outputs[0].data.array.dimensions[dimension].attributes)


def observe(rng, counts, units, signal=1.0):
    """Rows with correlated noise, and their conditions and runs. `counts` is [condition, run]."""
    cells = np.repeat(np.arange(counts.size), counts.ravel())
    condition, run = np.divmod(cells, counts.shape[1])
    noise = rng.normal(size=(len(cells), units))
    noise += 0.6 * rng.normal(size=(len(cells), 3)) @ rng.normal(size=(3, units))
    patterns = signal * rng.normal(size=(len(counts), units))
    return 2 + (patterns[condition] + noise) * rng.uniform(0.5, 2, units), condition, run
