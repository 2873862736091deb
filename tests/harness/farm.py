"""A Remote Execution farm on loopback: the real buildbox-casd, and nginx in front of it for TLS."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

from . import kernels
from .parts import clang_with_ballast
from .stores import LOOPBACK, NginxServer, Server, self_signed
from .system import ROOT, run, wait_for

BUILDBOX = ROOT / ".deps/farm/buildstream/subprojects/buildbox"
# An action sees the system's libraries and no more: no CUDA and no nvvmd.
MOUNTS = [f"--ro-bind-mount=/usr/{name}:/{name}" for name in ("lib", "lib64")]
RUNNER_FLAGS = ["--staging-mode=copy-or-link", *MOUNTS]


class Casd(Server):
    """While the file `hold` exists, no action gets to its end."""

    def __init__(self, folder, slots=2):
        super().__init__(folder)
        self.url, self.slots = f"grpc://{LOOPBACK}:{self.port}", slots
        self.hold, self.runner = folder / "hold", folder / "runner"
        self.runner.write_text(
            f"""#!/bin/sh
            case "$*" in *--action=*) while [ -e {self.hold} ]; do sleep 0.05; done;; esac
            exec {BUILDBOX}/buildbox-run "$@"
            """
        )
        self.runner.chmod(0o755)

    def start(self):
        flags = [f"--bind={LOOPBACK}:{self.port}", f"--jobs={self.slots}", "--cache-failures=false"]
        flags += [
            f"--buildbox-run={self.runner}",
            *(f"--runner-arg={flag}" for flag in RUNNER_FLAGS),
        ]
        self.pid_file.touch()
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [
                    BUILDBOX / "buildbox-casd",
                    *flags,
                    self.folder / "data",
                ],
                stdout=log,
                stderr=log,
                env=os.environ | {"BUILDBOX_STAGER": "copy-or-link"},
                start_new_session=True,
            )
        wait_for(self._listens, "the farm")
        return self

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def runners(self):
        """The processes that are running actions."""
        found = run("pgrep", "-f", f"{self.runner} .*--action=", status=None)
        return found.stdout.split()

    def forget(self):
        self.kill()
        shutil.rmtree(self.folder / "data")
        self.start()


class Gateway(NginxServer):
    """Lets in only those who have both `token` and the certificate `client`."""

    def __init__(self, folder, farm, token):
        super().__init__(folder)
        self.url, self.farm, self.token = f"grpcs://{LOOPBACK}:{self.port}", farm, token
        (folder / "client").mkdir()
        self.certificate, self.client = self_signed(folder), self_signed(folder / "client")

    def server_block(self):
        return f"""
            listen {LOOPBACK}:{self.port} ssl http2;
            ssl_certificate certificate; ssl_certificate_key key;
            ssl_client_certificate {self.client}; ssl_verify_client on;
            client_max_body_size 0;
            if ($http_authorization != "Bearer {self.token}") {{ return 401; }}
            location / {{ grpc_pass {self.farm.url}; }}
        """


def executor(daemon):
    return daemon.stats()["executor"]


@contextmanager
def full(daemon):
    """Keeps its one worker busy, so that steps go out."""
    with daemon.connect() as client:
        client.submit(kernels.endless(), raw=True)
        wait_for(lambda: daemon.stats()["running"] == 1)
        yield


def compile_while_full(daemon, until, *modules, **meta):
    """Frees the worker once `until` holds of the executor's figures, and returns the reply."""
    client = daemon.connect()
    with full(daemon):
        request = client.submit(*modules, **meta)
        wait_for(lambda: until(executor(daemon)), "the farm")
    return client.wait(request)


def module_of_four_parts():
    return clang_with_ballast("".join(f"KERNEL k{n}(int *p) {{ *p = {n}; }}\n" for n in range(4)))
