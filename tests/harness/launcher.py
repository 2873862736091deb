"""A small CUDA project that is compiled through the launcher and by plain nvcc, for comparison."""

import os
import re
import shutil
import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from .system import ROOT, run
from .tools import cuda_tool

LEAN = f"-I{ROOT}/tests/sources/lean"

# Two runs of nvcc differ in these.
TEMPORARY = re.compile(r"(/[\w/.-]*/)?tmpxft_\w{8}_\w{8}-\d+_|(/[\w/.-]*/)?nvvmc-\w{6}/")
TIMING = re.compile(r"Compile time = .*")


def without_temporaries(text):
    return TIMING.sub("", TEMPORARY.sub("", text))


def seeing(file, place):
    """The words that run a command to which alone that file appears in that place."""
    if run("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    script = 'mount --bind "$0" "$1" && shift && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, file, place]


def sections_of(elf):
    """Each section's name, type, flags and content, in order."""
    start, count, names = *struct.unpack_from("<Q", elf, 40), *struct.unpack_from("<HH", elf, 60)
    headers = [struct.unpack_from("<IIQQQQ", elf, start + 64 * i) for i in range(count)]
    strings = elf[headers[names][4] :]
    for name, kind, flags, _, offset, size in headers:
        content = size if kind == 8 else elf[offset : offset + size]
        yield strings[name : strings.index(0, name)].decode(), kind, flags, content


def debug_info_of(path):
    """
    Without its encoding. What differs from nvcc's is left out too: the length of the array
    fatbinData, and the lines on which the generated fatbin.c declares it and its wrapper.
    """
    text = run("readelf", "--wide", "--debug-dump=info,decodedline", path).stdout
    entries = {entry.partition(">")[0]: entry for entry in re.split(r"(?m)^ <\d+><", text)}
    for place, entry in entries.items():
        if re.search(r": (fatbinData|__fatDeviceText)\n", entry):
            entries[place] = re.sub(r".*DW_AT_decl_line.*\n", "", entry)
    words = sum(len(s[3]) for s in sections_of(path.read_bytes()) if s[0] == ".nv_fatbin") // 8
    text = re.sub(rf"(DW_AT_upper_bound).* (1|{words - 1})\n", r"\1\n", "".join(entries.values()))
    encoding = (
        r"(\w+>: )?Abbrev Number: \d+|<\w+>|\((\w+|(indirect .*)?(offset|index): \w+)\)|Length: .*"
    )
    return re.sub(rf"(?!\(DW_)({encoding})| ", "", without_temporaries(text)).splitlines()


def describe_object(path):
    """All of a host object that does not hold the name of a temporary file."""
    sections = [*sections_of(path.read_bytes())]
    has_debug_info = any(name == ".debug_info" for name, *_ in sections)
    symbols = run("readelf", "--wide", "--syms", "--relocs", path).stdout
    return {
        "sections": [s for s in sections if s[2] & 2 or s[0] == ".comment"],  # 2: SHF_ALLOC
        "symbols": [
            re.sub(r"at offset \w+| +", " ", without_temporaries(part))
            for part in symbols.split("\n\n")
            if "'.rela.debug" not in part
        ],
        "debug info": has_debug_info and debug_info_of(path),
    }


def describe_file(path):
    content = path.read_bytes()
    is_object = content.startswith(b"\x7fELF") and struct.unpack_from("<H", content, 18) != (190,)
    return describe_object(path) if is_object else content


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    files: dict


@dataclass
class Launch:
    """What the launcher did for one call."""

    outcome: str
    jobs: Counter
    explanation: str
    result: Outcome

    @property
    def ran_host_compiler(self):
        return bool(re.search("ran [^;\n]*the host compiler", self.explanation))


class Project:
    """A folder of sources. Commands run in it, and put their outputs into its `out`."""

    def __init__(self, folder, daemon, nvcc=None, user=None):
        self.folder, self.daemon, self.user = Path(folder), daemon, user
        self.nvcc = nvcc or cuda_tool("nvcc")
        self.out = self.folder / "out"
        self.describe = describe_file
        self.out.mkdir(parents=True)
        self.out.chmod(0o777)

    def write(self, name, text):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def run(self, *command, **options):
        for path in self.out.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        result = run(*command, cwd=self.folder, status=None, user=self.user, **options)
        files = {path.name: self.describe(path) for path in self.out.iterdir()}
        return Outcome(result.returncode, result.stdout, without_temporaries(result.stderr), files)

    def plain(self, *arguments, env=None):
        return self.run(self.nvcc, *arguments, env=env)

    def launch(self, *arguments, env=None):
        before = self.daemon.stats()
        env = self.daemon.env | {"NVVMD_JOBS": os.environ.get("NVVMD_JOBS", 3)} | (env or {})
        result = self.run(
            self.daemon.tree / "bin/nvvmc", "--explain", self.nvcc, *arguments, env=env
        )
        after = self.daemon.stats()

        explanation = "".join(re.findall(r"^nvvmc: .*\n", result.stderr, re.M))
        result.stderr = re.sub(r"(?m)^nvvmc: .*\n", "", result.stderr)
        (outcome,) = Counter(after["launcher"]) - Counter(before["launcher"])
        jobs = [
            Counter({name: step["jobs"] for name, step in stats["steps"].items()})
            for stats in (after, before)
        ]
        return Launch(outcome, jobs[0] - jobs[1], explanation, result)

    def check(self, *arguments, outcome="miss", env=None, expected=None):
        """Launches, and asserts that all is as after plain nvcc."""
        expected = expected or self.plain(*arguments, env=env)
        launch = self.launch(*arguments, env=env)
        assert outcome in (None, launch.outcome), launch.explanation + launch.result.stderr
        assert_same(launch.result, expected)
        return launch


def assert_same(ours, theirs):
    """Part by part, for a message that can be read."""
    assert (ours.status, ours.stdout, ours.stderr) == (theirs.status, theirs.stdout, theirs.stderr)
    assert ours.files.keys() == theirs.files.keys()
    for name, content in theirs.files.items():
        for part in content if isinstance(content, dict) else ():
            assert ours.files[name][part] == content[part], f"{part} of {name}"
        assert ours.files[name] == content, name
