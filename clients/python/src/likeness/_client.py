"""The client: a method for each job, and those for the store and for following jobs."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from likeness._api import api
from likeness._commands import Commands
from likeness._connection import Connection
from likeness._destination import choose_destination
from likeness._errors import NotFoundError, from_status
from likeness._jobs import Job, deliver, metadata_of, run_job, start_job
from likeness._requests import prepare
from likeness._results import Item, Result, short_name, time_of

if TYPE_CHECKING:
    import pandas as pd

_PAGE_SIZE = 1000


def _frame(rows: Iterable[tuple[object, ...]], columns: str) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(list(rows), columns=columns.split())


class Detached(Commands[Job]):
    """The same methods as a Client's. Each sends its data, starts its job, and returns at once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _job(self, command: str, arguments: dict[str, object]) -> Job:
        request, notes = prepare(self._connection, command, arguments)
        operation = start_job(self._connection, command, request)
        if operation.HasField("error"):
            raise from_status(operation.error)
        return Job(self._connection, operation, notes)


class Client(Commands[Result]):
    """Runs jobs on the server that the command line would use. Threads may share one.

    It connects on first use, and starts the local server whenever need be.

    Args:
        server: HOST:PORT, unix:PATH or "local". By default LIKENESS_SERVER, or the local server if
            LIKENESS_HOME is set, or that of `likeness login`, or else the local server.
        token: Needed over TCP. By default LIKENESS_TOKEN, or the login's.
        ca_file: PEM certificates to trust. By default LIKENESS_CA_FILE, or the login's.
        project: By default LIKENESS_PROJECT, or the login's, or "default".
        patience: Seconds to wait for a server that is busy or restarting. By default
            LIKENESS_PATIENCE, or 120.
        progress: Whether to show progress. By default, in terminals and notebooks.

    Attributes:
        detached: Has the same methods for jobs, which return a Job and do not wait.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        project: str | None = None,
        patience: float | None = None,
        progress: bool | None = None,
    ) -> None:
        destination = choose_destination(server, token, ca_file, project, patience)
        self._connection = Connection(destination, progress)
        self.detached = Detached(self._connection)

    def _job(self, command: str, arguments: dict[str, object]) -> Result:
        request, notes = prepare(self._connection, command, arguments)
        result = run_job(self._connection, command, request)
        return deliver(self._connection, command, result, notes)

    def ls(self, *, versions: bool = False) -> pd.DataFrame:
        """Lists the stored names, each with its latest version or with all."""
        pages = self._connection.pages("ListItems", page_size=_PAGE_SIZE, all_versions=versions)
        rows = (
            (short_name(it.name), it.version, time_of(it.create_time), it.summary, it.digest)
            for page in pages
            for it in page.items
        )
        return _frame(rows, "name version stored holds digest")

    def show(self, name: str) -> Item:
        """The data under a stored name, NAME@VERSION or digest, with its provenance."""
        return Item.get(self._connection, name)

    def rm(self, *names: str) -> None:
        """Removes names with all their versions, or single versions given as NAME@VERSION."""
        for name in names:  # A slip in one name removes none of them.
            self._connection.call("GetItem", name=name)
        for name in names:
            with contextlib.suppress(NotFoundError):  # A retry finds it gone.
                self._connection.call("DeleteItem", name=name)

    def models(self) -> pd.DataFrame:
        """Lists the aliases and the stored models."""
        rows = (
            (it.name, it.takes_images, it.takes_texts, api.spelling(it, "weights"))
            + (it.source, it.licence, it.layers, it.advice)
            for page in self._connection.pages("ListModels")
            for it in page.models
        )
        return _frame(rows, "name takes_images takes_texts weights source licence layers advice")

    def jobs(self, *, ended: int | None = 20) -> pd.DataFrame:
        """Lists the unfinished jobs, and that many of the last that ended (all, for None)."""

        def listed(condition: str) -> Iterable[tuple[object, ...]]:
            for page in self._connection.pages("ListOperations", filter=condition):
                for operation in page.operations:
                    job = metadata_of(operation)
                    if not (operation.done and job.parent):
                        detail = operation.error.message if operation.done else job.progress.stage
                        state, started = api.spelling(job, "state"), time_of(job.create_time)
                        yield operation.name, job.command, state, started, job.holder, detail

        rows = [*listed("done=false"), *itertools.islice(listed("done=true"), ended)]
        return _frame(rows, "name command state started by detail")

    def job(self, name: str | int) -> Job:
        """Finds a job by its name, or by the number that ends it."""
        connection = self._connection.for_name(str(name))
        return Job(connection, connection.call("GetOperation", name=str(name)))

    def close(self) -> None:
        """Closes the connection. Any later call opens it again."""
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        destination = self._connection.destination
        server, project = destination.address or "local", destination.project or "default"
        return f"<likeness.Client of the server {server}, in the project {project}>"
