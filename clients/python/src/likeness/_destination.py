"""Which server to go to, from arguments, the environment and the saved login."""

from __future__ import annotations

import dataclasses
import ipaddress
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from likeness._errors import BadInputError, UnavailableError


@dataclasses.dataclass(frozen=True)
class Destination:
    address: str  # Empty for the local server.
    token: str = dataclasses.field(repr=False)
    project: str
    certificates: bytes = dataclasses.field(repr=False)
    patience: float
    home: str  # LIKENESS_HOME, as it was when the client was made.


def _setting(given: object, name: str) -> str:
    return os.environ.get(f"LIKENESS_{name}", "") if given is None else str(given)


def _saved_login() -> dict[str, str]:
    config = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    path = (config if config.is_absolute() else Path.home() / ".config") / "likeness/login.json"
    if not path.exists():
        return {}
    try:
        saved = json.loads(path.read_bytes())
        return {key: str(saved[key]) for key in ("server", "project", "token", "certificates")}
    except (ValueError, KeyError, TypeError):
        raise BadInputError(
            f"{path} is damaged. Run `likeness login HOST:PORT` again, or `likeness logout`."
        ) from None


def _read_certificates(path: str) -> bytes:
    certificates = Path(path).expanduser().read_bytes()
    if b"-----BEGIN" not in certificates:
        raise BadInputError(f"{path} holds no PEM certificate.", "ca_file")
    return certificates


def choose_destination(
    server: str | None,
    token: str | None,
    ca_file: str | os.PathLike[str] | None,
    project: str | None,
    patience: float | None,
) -> Destination:
    """Follows the command line's rules. Nothing of a login goes to any other address."""
    address, home = _setting(server, "SERVER"), _setting(None, "HOME")
    is_open = not address and not home
    address = "" if address == "local" else address
    login = _saved_login() if is_open or address else {}
    if is_open:
        address = login.get("server", "")
    if login.get("server") != address:
        login = {}
    ca_path = _setting(ca_file, "CA_FILE")
    destination = Destination(
        address,
        _setting(token, "TOKEN") or login.get("token", ""),
        _setting(project, "PROJECT") or login.get("project", ""),
        _read_certificates(ca_path) if ca_path else login.get("certificates", "").encode(),
        float(_setting(patience, "PATIENCE") or 120),
        home and os.path.abspath(home),
    )
    # gRPC would refuse these with a message that quotes them.
    for name, value in ("token", destination.token), ("project", destination.project):
        if not all("!" <= letter <= "~" for letter in value):
            raise BadInputError(
                f"The {name} may hold only ASCII letters, digits and punctuation.", name
            )
    return destination


def is_on_this_machine(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or address.startswith("unix:")


def start_local_server(home: str) -> str:
    """Starts it unless it runs, and returns its address."""
    # A notebook's kernel often runs without its environment on the PATH.
    folders = [*os.get_exec_path(), str(Path(sys.prefix, "bin"))]
    program = shutil.which("likeness", path=os.pathsep.join(folders))
    if program is None:
        raise UnavailableError(
            "The program `likeness`, which starts the local server, is not on the PATH. Put it "
            "there, or name a server with Client(server=...) or LIKENESS_SERVER."
        )
    started = subprocess.run(
        [program, "start"],
        env={**os.environ, "LIKENESS_HOME": home},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if started.returncode != 0:
        raise UnavailableError(started.stderr.strip().removeprefix("likeness: "))
    return started.stdout.strip()
