"""A throwaway MariaDB or MySQL server, run from the installed program in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pymysql

from tests.service.deployments import PATIENCE, until


def find_server() -> str | None:
    """Whichever is first on PATH, or else Debian's."""
    folders = [*os.get_exec_path(), "/usr/sbin"]
    found = (shutil.which(name, path=folder) for folder in folders for name in ("mariadbd", "mysqld"))
    return next(filter(None, found), None)


class MySQL:
    def __init__(self, program: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="fairshift-mysql-"))
        (data := self.folder / "data").mkdir()
        command = [program, "--no-defaults", f"--datadir={data}", f"--tmpdir={self.folder}", "--performance-schema=off"]
        if os.geteuid() == 0:
            command.append("--user=root")
        if b"MariaDB" not in subprocess.check_output([program, "--version"]):
            subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
        # It has no accounts, so it listens on a socket in a folder that only this user can open.
        command += ["--skip-grant-tables", "--skip-networking", f"--socket={self.folder}/socket", "--loose-mysqlx=off"]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        until(self._has_database, "MySQL to start")

    def connect(self, database="loans", **options):
        return pymysql.connect(unix_socket=f"{self.folder}/socket", user="root", database=database, **options)

    def close(self) -> None:
        self._process.kill()
        self._process.wait(PATIENCE)
        shutil.rmtree(self.folder)

    def _has_database(self) -> bool:
        assert self._process.poll() is None, (self.folder / "log").read_text()
        if not (self.folder / "socket").exists():
            return False
        try:
            with self.connect(None) as connection:
                connection.cursor().execute("CREATE DATABASE loans CHARACTER SET utf8mb4")
        except pymysql.OperationalError:
            return False
        return True
