"""usage: bundle.py TREE PACKAGE TOOL_PREFIX

Moves the program and the libraries that `cmake --install` put in TREE into the Python package, whose
extension modules are there already.

A Python process may hold other builds of protobuf, oneDNN and libstdc++, which the dynamic linker would
confuse with ours by the names of their files or symbols. So whatever the module loads gets new names of both.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MARK = "onnxrun_"
LIBRARY = "libonnxrun.so"
LIBGCC = "libgcc_s.so.1"
SYSTEM_GCC = 7  # the oldest that manylinux_2_28 allows
LINKER_SYMBOLS = {"_init", "_fini", "_end", "_edata", "__bss_start"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Elf:
    def __init__(self, path: Path, tools: str) -> None:
        self.path = path
        self.tools = tools
        dynamic = output_of(f"{tools}readelf", "--dynamic", "--version-info", path)
        self.needs_new_libgcc = any(
            int(major) > SYSTEM_GCC for major in re.findall(r"Name: GCC_(\d+)", dynamic)
        )
        self.needed: list[str] = re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)
        self.soname: str = next(iter(re.findall(r"\(SONAME\).*\[(.*)\]", dynamic)), path.name)

    def symbols(self, *options: str) -> set[str]:
        lines = output_of(f"{self.tools}nm", "--dynamic", "--portability", *options, self.path).splitlines()
        return {name.partition("@")[0] for name, kind, *_ in map(str.split, lines) if kind != "A"}

    def rewrite(self, search_path: str, file_names: dict[str, str], symbols: set[str]) -> None:
        # A process must have one unwinder: the system's, which is found first. Ours only adds arithmetic.
        if self.needs_new_libgcc:
            file_names = file_names | {LIBGCC: MARK + LIBGCC}
        options = ["--force-rpath", "--set-rpath", search_path]
        for name in set(self.needed) & file_names.keys():
            options += ["--replace-needed", name, file_names[name]]
        if self.soname in file_names:
            options += ["--set-soname", file_names[self.soname]]
        with tempfile.NamedTemporaryFile("w") as table:
            table.writelines(f"{name} {MARK}{name}\n" for name in self.symbols() & symbols)
            table.flush()
            if table.tell():
                output_of("patchelf", "--rename-dynamic-symbols", table.name, self.path)
        output_of("patchelf", *options, self.path)


def needed_by(root: Elf, libraries: dict[str, Elf]) -> set[str]:
    found: set[str] = set()
    waiting = [root]
    while waiting:
        new = (set(waiting.pop().needed) & libraries.keys()) - found
        found |= new
        waiting += [libraries[name] for name in new]
    return found


def bundle(tree: Path, package: Path, tools: str) -> None:
    files = [path for path in (tree / "lib").rglob("*.so*") if not path.is_symlink()]
    output_of(f"{tools}strip", "--strip-unneeded", *files)
    libraries = {elf.soname: elf for elf in (Elf(path, tools) for path in files)}
    engine = next(elf for name, elf in libraries.items() if name.startswith(LIBRARY))
    private = needed_by(engine, libraries) - {LIBGCC}
    file_names = {name: MARK + name for name in [engine.soname, *private]}
    symbols = {
        name for library in private for name in libraries[library].symbols("--defined-only")
    } - LINKER_SYMBOLS

    for folder in "bin", "lib":
        shutil.rmtree(package / folder, ignore_errors=True)
        (package / folder).mkdir()
    for name, elf in libraries.items():
        elf.rewrite("$ORIGIN", file_names, symbols)
        shutil.move(
            elf.path, package / "lib" / (MARK + name if name in file_names or name == LIBGCC else name)
        )
    shutil.move(tree / "bin/onnxrun", package / "bin/onnxrun")
    Elf(package / "bin/onnxrun", tools).rewrite("$ORIGIN/../lib", file_names, symbols)
    for module in package.glob("_core.*.so"):
        Elf(module, tools).rewrite("$ORIGIN/lib", file_names, symbols)


if __name__ == "__main__":
    bundle(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
