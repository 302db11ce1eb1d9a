"""Degenerate, mismatched and huge forms of an Input's data, which are still well-formed."""

import copy
import functools
import math

import numpy as np

from tests.support.server import CHUNK_BYTES

NONSENSE, LARGE = {"nonsense": True}, {"large": True}


def keep_first(count, lists, columns):
    for values in (*lists, *(it for each in columns for it in (each.numbers, each.texts))):
        del values[count:]


def odd_columns(columns_of, columns):
    """`columns_of` finds these columns in a copy of the data."""

    def fill(index, values, data):
        changed = columns_of(data)[index]
        del changed.numbers[:], changed.texts[:]
        (changed.texts if isinstance(values[0], str) else changed.numbers).extend(values)

    for index, column in enumerate(columns):
        values = list(column.texts or column.numbers)
        missing, other = ("", 1.0) if column.texts else (math.nan, "x")
        odd = {
            "constant": values[:1] * len(values),
            "all missing": [missing] * len(values),
            "missing once": [missing, *values[1:]],
            "of the other type": [other] * len(values),
        }
        if column.texts:
            odd["all distinct"] = [f"v{row}" for row in range(len(values))]
        else:
            odd["infinite once"] = [math.inf, *values[1:]]
            odd["huge once"] = [1e300, *values[1:]]
            odd["negative"] = [-each for each in values]
        yield f"without {column.name}", lambda data, at=index: columns_of(data).pop(at), {}
        for words, each in odd.items():
            yield f"{column.name} {words}", functools.partial(fill, index, each), {}


def odd_tables(table):
    def twice(data):
        for column in data.table.columns:
            column.MergeFrom(copy.deepcopy(column))

    for rows in (0, 1, 2):
        yield f"{rows} rows", lambda data, n=rows: keep_first(n, [], data.table.columns), {}
    yield "no columns", lambda data: data.table.Clear(), {}
    yield "every row twice", twice, {}
    yield from odd_columns(lambda data: data.table.columns, table.columns)


def odd_stimuli(stimuli):
    def first(count, data):
        own = data.stimulus_set
        keep_first(count, [own.ids, own.images], own.attributes)

    def rename(data):
        data.stimulus_set.ids[:] = [f"other {each}" for each in stimuli.ids]

    def alike(data):
        for image in data.stimulus_set.images:
            image.CopyFrom(stimuli.images[0])

    for count in {1, 2, len(stimuli.ids) - 1} - {0}:
        yield f"{count} stimuli", functools.partial(first, count), {}
    yield "other ids", rename, {}
    if stimuli.images:
        yield "no images", lambda data: data.stimulus_set.ClearField("images"), {}
        yield "an empty image", lambda data: data.stimulus_set.images[0].Clear(), {}
        yield "equal images", alike, {}
    yield from odd_columns(lambda data: data.stimulus_set.attributes, stimuli.attributes)


def odd_models(model):
    yield "no files", lambda data: data.model.ClearField("files"), {}
    for name in ("vgg16", "stylegan2", "e4e", "mtcnn", "onnx", "face-mapper", "zzyzx"):
        yield f"called {name}", lambda data, to=name: setattr(data.model, "architecture", to), {}
    for index, file in enumerate(model.files):
        yield f"without {file.path}", lambda data, at=index: data.model.files.pop(at), {}


def noise_chunks(client, elements):
    """Any number of float64 elements at little cost: one chunk, many times."""
    whole, rest = divmod(8 * elements, CHUNK_BYTES)
    noise = np.random.default_rng(0).random(min(elements, CHUNK_BYTES // 8)).tobytes()
    return client.upload(noise) * whole + client.upload(noise[:rest])


def fill_array(values, data):
    data.array.ClearField("chunks")
    data.array.ClearField("element_type")
    data.array.values[:] = np.ravel(values).tolist()


def odd_elements(values):
    def with_first(value, whole_slice=False):
        changed = values.copy()
        (changed if whole_slice else changed.reshape(-1))[0] = value
        return functools.partial(fill_array, changed)

    for value in (0, 1, math.nan):
        yield f"all {value}", functools.partial(fill_array, np.full_like(values, value)), {}
        if values.ndim > 1:
            yield f"first slice {value}", with_first(value, whole_slice=True), {}
    yield "missing once", with_first(math.nan), {}
    yield "infinite once", with_first(math.inf), {}
    yield "huge once", with_first(1e300), {}
    yield "negated", functools.partial(fill_array, -values), {}
    yield "equal slices", functools.partial(fill_array, values[:1] + 0 * values), {}
    for power in (1000, 400, 100, -100, -400, -1000):
        milder = {"milder": functools.partial(fill_array, values * 2.0 ** np.sign(power))}
        yield f"times 2^{power}", functools.partial(fill_array, values * 2.0**power), milder


def odd_dimension(axis, dimension, values, client):
    is_pairs = dimension.name == "pair"
    count = round((1 + math.sqrt(1 + 8 * dimension.size)) / 2) if is_pairs else dimension.size

    def own(data):
        return data.array.dimensions[axis]

    def first(kept, data):
        places = np.flatnonzero(np.triu_indices(count, 1)[1] < kept) if is_pairs else range(kept)
        fill_array(values.take(places, axis), data)
        own(data).size = len(places)
        keep_first(kept, [own(data).labels], own(data).attributes)

    def drop(data):
        fill_array(values.take(0, axis), data)
        del data.array.dimensions[axis]

    def enlarge(size, data):
        keep_first(0, [own(data).labels, own(data).attributes, data.array.values], [])
        own(data).size = math.comb(math.isqrt(2 * size), 2) if is_pairs else size
        data.array.ClearField("chunks")
        data.array.ClearField("element_type")
        data.array.chunks.extend(
            noise_chunks(client, values.size // dimension.size * own(data).size)
        )

    def relabel(data):
        own(data).labels[:] = [f"other {index}" for index in range(count)]

    def set_timing(name, value, data):
        setattr(own(data).timing, name, value)

    for kept in sorted({1, 2, 3, count - 1} & set(range(1 + is_pairs, count))):
        yield f"cut to {kept}", functools.partial(first, kept), {}
    yield "dropped", drop, {}
    yield "renamed", lambda data: setattr(own(data), "name", "other"), {}
    yield "without labels", lambda data: own(data).ClearField("labels"), {}
    yield "with other labels", relabel, {}
    others = values.size // dimension.size
    for size in (2**25 // others, 2**32 // others):
        yield f"of about {size}", functools.partial(enlarge, size), LARGE
    yield from odd_columns(lambda data: own(data).attributes, dimension.attributes)
    if dimension.HasField("timing"):
        yield "without timing", lambda data: own(data).ClearField("timing"), {}
        for name, value in [("rate", 1e-300), ("rate", 1e300), ("start", 1e300)]:
            yield f"{name} {value}", functools.partial(set_timing, name, value), {}
        events = dimension.timing.events.columns
        yield from odd_columns(lambda data: own(data).timing.events.columns, events)
    if dimension.timing.runs:
        yield "without runs", lambda data: own(data).timing.ClearField("runs"), NONSENSE
        yield "without events", lambda data: own(data).timing.ClearField("events"), {}


def odd_arrays(given, client):
    first, *rest = client.call("ReadArray", array=given)
    dtype = "<f4" if first.header.element_type == 1 else "<f8"
    values = np.frombuffer(b"".join(piece.content for piece in [first, *rest]), dtype)
    dimensions = given.value.array.dimensions
    values = values.astype(float).reshape([each.size for each in dimensions])

    def stack(data):
        fill_array([values, values], data)
        data.array.dimensions.insert(0, type(dimensions[0])(name="session", size=2))

    yield from odd_elements(values)
    yield "with another dimension", stack, {}
    for axis, dimension in enumerate(dimensions):
        for words, edit, more in odd_dimension(axis, dimension, values, client):
            yield f"{dimension.name} {words}", edit, more


def odd_data(given, client):
    """Yields words, a function that makes the Input, and more of a Change."""

    def edited(edit):
        changed = copy.deepcopy(given)
        edit(changed.value)
        return changed

    match given.value.WhichOneof("kind"):
        case "array":
            edits = odd_arrays(given, client)
        case "table":
            edits = odd_tables(given.value.table)
        case "stimulus_set":
            edits = odd_stimuli(given.value.stimulus_set)
        case _:
            edits = odd_models(given.value.model)
    for words, edit, more in edits:
        if "milder" in more:
            more = {"milder": functools.partial(edited, more["milder"])}
        yield words, functools.partial(edited, edit), more
