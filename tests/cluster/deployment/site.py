"""Runs what a deployment describes as local processes, changing only paths, hosts and ports."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.cluster import Program, answers, free_port
from tests.support.server import Client, run_cli, socket_for, until


@dataclass
class Part:
    """A container or unit. `mounts` maps the paths that it sees to folders and files here."""

    name: str
    command: list
    environment: dict
    mounts: dict
    ports: list = field(default_factory=list)  # Those that it listens on.
    addresses: dict = field(default_factory=dict)  # From the HOST:PORT that others call to a port.


class Site:
    def __init__(self, folder, parts):
        self.folder, self.programs = folder, {}
        self.parts = {part.name: part for part in parts}
        self.ports = {(part.name, port): free_port() for part in parts for port in part.ports}
        self.addresses = {
            address: f"localhost:{self.ports[part.name, port]}"
            for part in parts
            for address, port in part.addresses.items()
        }

    def paths_of(self, part):
        return {seen: str(here) for seen, here in part.mounts.items() if seen != "/tmp"}

    def translate(self, part, text):
        changes = self.addresses | self.paths_of(part)
        for port in part.ports:
            here = f"127.0.0.1:{self.ports[part.name, port]}"
            changes |= {f"0.0.0.0:{port}": here, f"127.0.0.1:{port}": here}
        longest_first = sorted(changes, key=len, reverse=True)
        text = re.sub("|".join(map(re.escape, longest_first)), lambda m: changes[m[0]], text)
        assert "0.0.0.0" not in text, f"{part.name} listens on a port that it does not declare"
        return text

    def prepare(self, part, command):
        """The command and environment that run `command` as this part."""
        environment = {name: self.translate(part, text) for name, text in part.environment.items()}
        environment["PATH"] = os.environ["PATH"]  # This machine has the programs elsewhere.
        return [self.translate(part, word) for word in command], environment

    def start(self, name):
        command, environment = self.prepare(self.parts[name], self.parts[name].command)
        self.programs[name] = Program(command, self.folder / f"{name}.log", environment)
        return self.programs[name]

    def log_in(self, address, ca_file):
        """Makes the first token beside the store, and logs in with it, as the manual says to."""
        self.wait_until(lambda: answers(Client(f"unix:{self.store_socket()}")))
        create = ["likeness", "admin", "tokens", "create", "admin", "--role", "*=admin"]
        command, environment = self.prepare(self.parts["store"], create)
        token = subprocess.check_output(command, env=environment, text=True).strip()
        address = self.addresses[address]
        self.client = Client(address, [("authorization", f"Bearer {token}")], ca_file)
        self.wait_until(lambda: answers(self.client))
        self.cli("login", address, "--ca-file", ca_file, input=token)

    def cli(self, *arguments, **options):
        """Runs `likeness` as on a laptop."""
        return run_cli({"HOME": str(self.folder / "laptop")}, *arguments, **options)

    def store_socket(self):
        store = self.parts["store"]
        return socket_for(Path(self.translate(store, store.environment["LIKENESS_HOME"])))

    def wait_until(self, condition):
        def holds():
            for program in self.programs.values():
                assert program.process.poll() is None, program.log.read_text()
            return condition()

        until(holds, pause=0.05)

    def __enter__(self):
        try:
            for name, part in self.parts.items():
                for mounted in part.mounts.values():
                    for file in Path(mounted).glob("*.yaml"):
                        file.write_text(self.translate(part, file.read_text()))
                self.start(name)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for program in self.programs.values():
            program.kill()
        self.store_socket().unlink(missing_ok=True)
