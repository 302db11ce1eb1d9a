"""Importing and exporting through a server, and files that only MATLAB would otherwise write."""

import io
from dataclasses import dataclass

import h5py
import numpy as np

from tests.support.messages import values_of
from tests.support.refusals import refused


def run_import(server, content, files, **options):
    """`files` maps paths to text or bytes. Returns the Result."""
    uploaded = [
        {"path": path, "chunks": server.upload(data.encode() if isinstance(data, str) else data)}
        for path, data in files.items()
    ]
    return server.run("Import", content=f"CONTENT_{content.upper()}", files=uploaded, **options)


@dataclass
class Imported:
    values: np.ndarray
    names: list
    labels: list
    notes: str
    output: object


def import_array(server, content, files, **options):
    result = run_import(server, content, files, **options)
    output = result.outputs[0]
    dimensions = output.data.array.dimensions
    return Imported(
        server.read_array(output),
        [each.name for each in dimensions],
        [list(each.labels) for each in dimensions],
        "\n".join(result.notes),
        output,
    )


def attributes(imported):
    """For each dimension, {name: list}."""
    return [values_of(each.attributes) for each in imported.output.data.array.dimensions]


def refusal(server, content, files, **options):
    """The message of an import that must fail as bad input."""
    return refused(run_import, server, content, files, **options)


def export(server, data, format):
    """`data` is an Input or an Output. Returns {suffix: bytes}."""
    source = data if isinstance(data, dict) else {"digest": data.digest}
    pieces = {}
    for piece in server.call("Export", data=source, format=format):
        pieces.setdefault(piece.suffix, []).append(piece.content)
    return {suffix: b"".join(each) for suffix, each in pieces.items()}


def stimuli(ids):
    return {"value": {"stimulus_set": {"ids": ids}}, "label": "ids"}


def labelled(values, **dimensions):
    """Each keyword is a dimension's labels, or its labels and attributes."""
    listed = [
        {"name": name, "size": size, "labels": labels, "attributes": columns}
        for (name, (labels, *columns)), size in zip(dimensions.items(), values.shape, strict=True)
    ]
    return {"value": {"array": {"dimensions": listed, "values": values.ravel().tolist()}}}


def saved(save, *arguments, **keywords):
    """The bytes that save(file, ...) writes."""
    file = io.BytesIO()
    save(file, *arguments, **keywords)
    return file.getvalue()


def _write_matlab(group, name, value):
    """Lays a value out as MATLAB does in HDF5: transposed, and with containers as references."""

    def references(values):
        refs = group.file.require_group("#refs#")
        targets = [_write_matlab(refs, str(len(refs)), each).ref for each in values.flat]
        return np.array(targets, h5py.ref_dtype).reshape(values.shape).T

    if isinstance(value, str):
        units = np.frombuffer(value.encode("utf-16-le"), "<u2")
        node, kind = group.create_dataset(name, data=units[:, None]), "char"
        node.attrs["MATLAB_int_decode"] = np.int32(2)
    elif value.dtype.names:
        node, kind = group.create_group(name), "struct"
        for field in value.dtype.names:
            node.create_dataset(field, data=references(np.atleast_2d(value[field])))
    elif value.dtype == object:
        node, kind = group.create_dataset(name, data=references(np.atleast_2d(value))), "cell"
    else:
        node = group.create_dataset(name, data=np.atleast_2d(value).T, compression="gzip")
        kind = {"float64": "double", "float32": "single"}.get(value.dtype.name, value.dtype.name)
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def save_matlab73(file, variables, amend=None):
    with h5py.File(file, "w", userblock_size=512) as root:
        for name, value in variables.items():
            _write_matlab(root, name, value)
        if amend:
            amend(root)
    file.seek(0)
    file.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\0\2IM")
