"""A private likeness-local, and the two ways to call it: gRPC and the command line."""

import contextlib
import hashlib
import os
import subprocess
import time
from pathlib import Path

import grpc
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.support.messages import values_of

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
SHARED_DATA = ROOT.parent / "shared/data"
CHUNK_BYTES = 4 << 20

POOL = descriptor_pool.DescriptorPool()
FILES = descriptor_pb2.FileDescriptorSet.FromString(
    (ROOT / "build/protos/likeness.binpb").read_bytes()
).file
for _file in FILES:
    POOL.Add(_file)
METHODS = {
    method.name: method
    for file in FILES
    for service in POOL.FindFileByName(file.name).services_by_name.values()
    for method in service.methods
}


def message_class(name):
    full_name = name if "." in name else f"likeness.v1.{name}"
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(full_name))


class JobError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class Client:
    """Calls any RPC by its short name, with its request's fields as keywords and dicts."""

    def __init__(self, address, metadata=(), ca_file=None):
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 200),
        ]
        if ca_file is None:
            self.channel = grpc.insecure_channel(address, options)
        else:
            trust = grpc.ssl_channel_credentials(Path(ca_file).read_bytes())
            self.channel = grpc.secure_channel(address, trust, options)
        self.metadata = tuple(metadata)

    def call(self, method_name, stream=None, /, **fields):
        method = METHODS[method_name]
        request = message_factory.GetMessageClass(method.input_type)
        arity = "_".join(
            "stream" if many else "unary"
            for many in (method.client_streaming, method.server_streaming)
        )
        rpc = getattr(self.channel, arity)(
            f"/{method.containing_service.full_name}/{method.name}",
            request_serializer=request.SerializeToString,
            response_deserializer=message_factory.GetMessageClass(method.output_type).FromString,
        )
        sent = request(**fields) if stream is None else (request(**each) for each in stream)
        return rpc(sent, metadata=self.metadata)

    def wait(self, operation):
        """Returns the job's Result, or raises JobError."""
        while not operation.done:
            operation = self.call("WaitOperation", name=operation.name)
        if operation.HasField("error"):
            code = next(code for code in grpc.StatusCode if code.value[0] == operation.error.code)
            raise JobError(code, operation.error.message)
        return message_class("Result").FromString(operation.response.value)

    def run(self, method_name, /, **fields):
        """Runs a job to its Result. A refusal and a failure both raise JobError."""
        try:
            return self.wait(self.call(method_name, **fields))
        except grpc.RpcError as error:
            raise JobError(error.code(), error.details()) from None

    def upload(self, content):
        starts = range(0, len(content), CHUNK_BYTES)
        pieces = ({"content": content[start : start + CHUNK_BYTES]} for start in starts)
        return list(self.call("UploadChunks", pieces).chunks)

    def upload_path(self, path):
        """The Files for a file, or for everything in a folder."""
        base = path if path.is_dir() else path.parent
        files = (
            sorted(each for each in path.rglob("*") if each.is_file()) if base == path else [path]
        )
        return [
            {"path": file.relative_to(base).as_posix(), "chunks": self.upload(file.read_bytes())}
            for file in files
        ]

    def import_path(self, content, path, **fields):
        """Imports a file or folder as "rdms", "stimuli" and so on, and returns its Output."""
        files = self.upload_path(Path(path))
        kind = f"CONTENT_{content.upper()}"
        return self.run("Import", content=kind, files=files, **fields).outputs[0]

    def put_array(self, values, dimensions, labels=None):
        """Uploads an array, and returns an Input. `labels` maps dimensions' names to labels."""
        single = values.dtype == np.float32
        array = {
            "dimensions": [
                {"name": name, "size": size, "labels": (labels or {}).get(name, [])}
                for name, size in zip(dimensions, values.shape, strict=True)
            ],
            "element_type": "ELEMENT_TYPE_FLOAT32" if single else "ELEMENT_TYPE_FLOAT64",
            "chunks": self.upload(values.astype("<f4" if single else "<f8").tobytes()),
        }
        return {"value": {"array": array}}

    def read_array(self, output, slices=()):
        first, *rest = self.call("ReadArray", array={"digest": output.digest}, slices=slices)
        dtype = "<f4" if first.header.element_type == 1 else "<f8"
        values = np.frombuffer(b"".join(piece.content for piece in [first, *rest]), dtype)
        return values.reshape([dimension.size for dimension in first.header.dimensions])


def columns(output):
    """A Table output as {name: list}."""
    return values_of(output.data.table.columns)


def socket_for(home):
    name = hashlib.sha256(bytes(home.resolve())).hexdigest()[:24]
    return Path(f"/tmp/likeness-{os.geteuid()}/{name}.sock")


def until(condition, seconds=60, pause=0.002):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def run_cli(environment, *arguments, status=0, **options):
    """Runs `likeness`, and checks its exit status."""
    done = subprocess.run(
        [BIN / "likeness", *map(str, arguments)],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


class Server(Client):
    """Runs likeness-local on `home`. Keywords are its environment, such as LIKENESS_THREADS=1."""

    def __init__(self, home, *arguments, **environment):
        self.home = Path(home).resolve()
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("LIKENESS_")
        } | {name: str(value) for name, value in {"LIKENESS_HOME": home, **environment}.items()}
        self.socket = socket_for(self.home)
        self.arguments = arguments
        self.start()

    def start(self, **popen):
        self.process = subprocess.Popen(
            [BIN / "likeness-local", *self.arguments], env=self.environment, **popen
        )
        while self.process.poll() is None:
            super().__init__(f"unix:{self.socket}")
            with contextlib.suppress(grpc.RpcError):
                if self.call("GetServer").process_id == self.process.pid:
                    return
            time.sleep(0.02)
        raise RuntimeError(f"likeness-local exited with {self.process.returncode}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def cli(self, *arguments, **options):
        return run_cli(self.environment, *arguments, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
