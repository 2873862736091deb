"""Remote stores on loopback: a real Redis, a real nginx, and one that says what a test tells it."""

import os
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress

from .system import BUILD, run, wait_for

LOOPBACK = "127.0.0.1"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    assert path, f"{name} is missing: run `make setup`"
    return path


def self_signed(folder, address=LOOPBACK):
    """Writes `key` and `certificate`, and returns the latter."""
    subject = ["-subj", "/CN=store", "-addext", f"subjectAltName=IP:{address}"]
    files = ["-keyout", folder / "key", "-out", folder / "certificate"]
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject, *files)
    return folder / "certificate"


class Server:
    """A server in one process, which writes `pid_file` once it listens."""

    def __init__(self, folder):
        self.folder = folder
        self.folder.mkdir()
        self.pid_file = folder / "pid"
        self.port = free_port()
        self.process = None

    def start(self):
        self.pid_file.unlink(missing_ok=True)
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=self.folder)
        wait_for(self._listens, "the server")
        return self

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(ConnectionRefusedError), socket.create_connection((LOOPBACK, self.port)):
            return self.pid_file.exists()
        return False

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()


class NginxServer(Server):
    def command(self):
        temporary = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid pid; {"user root;" * (os.geteuid() == 0)}
            events {{}}
            http {{
                access_log off;
                {"".join(f"{kind}_temp_path temporary;" for kind in temporary)}
                server {{ {self.server_block()} }}
            }}""")
        return [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


class Redis(Server):
    """REDIS_SERVER names another program, such as valkey-server."""

    def __init__(self, folder, *options):
        super().__init__(folder)
        self.options = options
        self.socket = folder / "socket"
        self.url = f"redis://{LOOPBACK}:{self.port}"

    def command(self):
        server = program(os.environ.get("REDIS_SERVER", "redis-server"))
        places = ["--bind", LOOPBACK, "--port", str(self.port), "--unixsocket", self.socket]
        return [server, *places, "--pidfile", self.pid_file, "--save", "", *self.options]

    def call(self, *words):
        words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        command = b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
        with socket.create_connection((LOOPBACK, self.port)) as connection:
            connection.sendall(b"*%d\r\n%s" % (len(words), command))
            with connection.makefile("rb") as replies:
                return self._read(replies)

    def _read(self, replies):
        kind, line = replies.read(1), replies.readline().strip()
        assert kind != b"-", line
        if kind == b"*":
            return [self._read(replies) for _ in range(int(line))]
        if kind == b"$":
            return replies.read(int(line) + 2)[:-2] if int(line) >= 0 else None
        return line

    def leases(self):
        return self.call("KEYS", "*:lease")

    def entries(self):
        names = sorted(name for name in self.call("KEYS", "*") if not name.endswith(b":lease"))
        return {name.decode(): self.call("GET", name) for name in names}

    def write(self, name, content):
        self.call("SET", name, content)

    def fill(self):
        self.call("CONFIG", "SET", "maxmemory", 1)


class RedisWithTls(Redis):
    """`certificate` is what clients must trust, and is made out for `address`."""

    def __init__(self, folder, *options, address=LOOPBACK):
        super().__init__(folder)
        port, self.certificate = free_port(), self_signed(folder, address)
        self.url = f"rediss://{LOOPBACK}:{port}"
        self.options = ["--tls-port", str(port), "--tls-auth-clients", "no", *options]
        self.options += ["--tls-cert-file", self.certificate, "--tls-key-file", folder / "key"]


class Nginx(NginxServer):
    """`rules` go into its one location. With `tls`, `certificate` is what clients must trust."""

    def __init__(self, folder, rules="", tls=False):
        super().__init__(folder)
        self.rules, self.tls = rules, tls
        self.root = folder / "root"
        self.root.mkdir()
        self.certificate = tls and self_signed(folder)
        self.url = f"http{'s' * tls}://{LOOPBACK}:{self.port}/nvvmd"

    def server_block(self):
        return f"""
            listen {LOOPBACK}:{self.port} {"ssl" * self.tls};
            {"ssl_certificate certificate; ssl_certificate_key key;" * self.tls}
            root root;
            location /nvvmd/ {{
                dav_methods PUT;
                create_full_put_path on;
                client_max_body_size 256m;
                if (-f $document_root/full) {{ set $refusal $request_method; }}
                if ($refusal = PUT) {{ return 507; }}
                uninitialized_variable_warn off;
                {self.rules}
            }}
        """

    def entries(self):
        files = sorted(self.root.glob("nvvmd/*/ac/*"))
        return {str(file.relative_to(self.root)): file.read_bytes() for file in files}

    def write(self, name, content):
        (self.root / name).write_bytes(content)

    def fill(self):
        (self.root / "full").touch()


class Liar(socketserver.ThreadingTCPServer):
    """Calls `answer(connection, request)` for whatever arrives."""

    daemon_threads = True

    def __init__(self, answer):
        super().__init__((LOOPBACK, 0), None)
        self.answer, self.port = answer, self.server_address[1]

    def finish_request(self, connection, _):
        with suppress(OSError):
            while request := connection.recv(1 << 16):
                self.answer(connection, request)

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def kill(self):
        self.shutdown()
        self.server_close()


class Cluster:
    """Daemons that share a key, and the servers that they use."""

    def __init__(self, folder, make_daemon):
        self.folder, self.make_daemon = folder, make_daemon
        self.servers = []
        self.key = self.new_key("key")

    def new_key(self, name):
        run(BUILD / "bin/nvvmc", "keygen", self.folder / name)
        return self.folder / name

    def secret(self, text):
        (path := self.folder / f"secret-{len(text)}").write_text(f"{text}\r\n")
        return path

    def serve(self, kind, *arguments, **options):
        if kind is not Liar:
            arguments = (self.folder / f"store{len(self.servers)}", *arguments)
        self.servers.append(server := kind(*arguments, **options))
        return server.start()

    def make(self, url, *flags, key=True, timeout="60s", env=None, **options):
        """A Daemon that is not started. `key` is a file, or True for the cluster's, or None."""
        flags += ("--workers", 1, "--remote-timeout", timeout)
        flags += ("--remote", url) if url else ()
        flags += ("--remote-key", self.key if key is True else key) if key else ()
        return self.make_daemon(*flags, env={"no_proxy": LOOPBACK} | (env or {}), **options)

    def start(self, url, *flags, **options):
        return self.make(url, *flags, **options).start()

    def close(self):
        for server in self.servers:
            server.kill()


def remote(daemon):
    return daemon.stats()["remote"]


def publish(daemon, module, **meta):
    """Compiles it, waits for the uploads, and returns the output."""
    output = daemon.compile(module, **meta).ok().output
    wait_for(lambda: remote(daemon)["uploads_queued"] == 0, "the uploads")
    return output
