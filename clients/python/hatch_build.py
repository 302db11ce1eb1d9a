"""Compiles the protos and generates the commands whenever the package is built."""

import runpy
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

from google.rpc import status_pb2
from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def compile_protos(protos, scratch):
    google = Path(status_pb2.__file__).parents[2]
    # Its Python package renames this file.
    operations = scratch / "google/longrunning/operations.proto"
    operations.parent.mkdir(parents=True)
    shutil.copy(google / "google/longrunning/operations_proto.proto", operations)
    out = scratch / "api.binpb"
    status = protoc.main(
        [
            "protoc",
            *(f"-I{each}" for each in (protos, scratch, google, files("grpc_tools") / "_proto")),
            f"--descriptor_set_out={out}",
            "--include_imports",
            "--include_source_info",
            *sorted(each.relative_to(protos).as_posix() for each in protos.rglob("*.proto")),
            "google/rpc/error_details.proto",
        ]
    )
    if status != 0:
        raise RuntimeError(f"Cannot compile the protos in {protos}.")
    return out.read_bytes()


class GenerateCommands(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root).resolve()
        if (root / "PKG-INFO").exists():
            return  # A source distribution has the generated files, and no protos.
        with tempfile.TemporaryDirectory() as scratch:
            descriptors = compile_protos(root.parents[1] / "protos", Path(scratch))
        runpy.run_path(str(root / "generate.py"))["generate"](descriptors)
