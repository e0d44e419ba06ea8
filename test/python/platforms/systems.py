"""Builds a C program against compiled libraries, and runs it on each kind of system."""

import os
import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path

import macho
from filelock import FileLock
from products import ROOT, need, run, tenon_command

HERE = Path(__file__).parent
STRICT = ["-std=c2x", "-O1", "-Wall", "-Werror", "-I."]
BARE = ["--no-default-config", "-fuse-ld=lld", "-nostdlib", "-ffreestanding"]
ARM_ROOT = Path("/usr/aarch64-linux-gnu")


def output_of(*command, folder, **options):
    words = list(map(str, command))
    result = subprocess.run(words, cwd=folder, capture_output=True, timeout=600, **options)
    assert result.returncode == 0, (result.returncode, result.stderr, result.stdout[-300:])
    return result.stdout


@dataclass
class System:
    target: str
    suffix: str

    def compile(self, folder, source, name, *options):
        output = name + self.suffix
        tenon_command(
            "compile", source, "-o", output, f"--target={self.target}", *options, cwd=folder
        )
        return output

    def run_c(self, folder, program, *libraries):
        """Gives the bytes that the program passes to `report`."""
        prelude = "#include <stddef.h>\nvoid report(const void *data, size_t bytes);\n"
        (folder / "main.c").write_text(prelude + program)
        return self.build_and_run(folder, [*STRICT, "main.c", HERE / "host.c"], libraries)


@dataclass
class Linux(System):
    compiler: str = "clang-22"

    def build_and_run(self, folder, sources, libraries):
        flags = ["-static"] if self.suffix == ".a" else ["-Wl,-rpath,$ORIGIN"]
        run(
            need(self.compiler),
            *sources,
            *libraries,
            *flags,
            "-lm",
            "-pthread",
            "-omain",
            cwd=folder,
        )
        return output_of(folder / "main", folder="/")


@dataclass
class Windows(System):
    # Wine offers Vulkan only then.
    has_display: bool = False

    def build_and_run(self, folder, sources, libraries):
        own = "GetStdHandle WriteFile ExitProcess"
        own += " LoadLibraryA FreeLibrary GetProcAddress GetModuleHandleA"
        (folder / "host.def").write_text(f"LIBRARY kernel32\nEXPORTS {own}")
        definitions = [folder / "host.def", *(ROOT / "runtime/imports/windows").iterdir()]
        for path in definitions:
            run("llvm-dlltool-22", "-mi386:x86-64", "-d", path, f"-l{path.stem}.lib", cwd=folder)
        inputs = [name.replace(".dll", ".lib") for name in libraries]
        inputs += [f"{path.stem}.lib" for path in definitions]
        link = ["--target=x86_64-pc-windows-msvc", "-Wl,/entry:start,/subsystem:console"]
        run("clang-22", *BARE, *link, *sources, *inputs, "-o", "main.exe", cwd=folder)
        wine, prefix = [need("wine64")], ROOT / "build/test/wine"
        if self.has_display:
            wine, prefix = [need("xvfb-run"), "-a", *wine], prefix.with_name("wine-display")
        settings = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all"}
        environment = os.environ | settings | {"WINEDLLOVERRIDES": "mscoree,mshtml="}
        prefix.parent.mkdir(parents=True, exist_ok=True)
        # The first start fills the prefix. Wine's server would hold pipes open for seconds.
        with FileLock(f"{prefix}.lock"), open(folder / "report.bin", "w") as report:
            status = subprocess.call(
                [*wine, "main.exe"],
                cwd=folder,
                env=environment,
                stdout=report,
                stderr=subprocess.DEVNULL,
                timeout=600,
            )
        assert status == 0
        return (folder / "report.bin").read_bytes()


class MacOS(System):
    def build_and_run(self, folder, sources, libraries):
        arch = self.target.partition("-")[0]
        if self.suffix == ".a":
            options = ["-dylib", "-arch", arch, "-platform_version", "macos", "11.0", "11.0"]
            system = ROOT / "runtime/imports/macos/libSystem.tbd"
            run(
                "ld64.lld-22",
                *options,
                "-all_load",
                *libraries,
                system,
                "-o",
                "all.dylib",
                cwd=folder,
            )
            libraries = ["all.dylib"]
        for name in libraries:
            (folder / f"{name}.s").write_text(macho.as_assembly(folder / name))
        machine, emulator = arch.replace("arm64", "aarch64"), []
        root = Path(run("ldd", "/bin/sh").stdout.split("libc.so.6 => ")[1].split()[0]).parent
        if machine != platform.machine():
            root, emulator = ARM_ROOT / "lib", [need(f"qemu-{machine}"), "-L", ARM_ROOT]
        glibc = [root / f"lib{name}" for name in ("c.so.6", "m.so.6", "pthread.so.0")]
        link = [f"--target={machine}-linux-gnu", "-DHAS_NO_START_FILES", "-fPIE", "-pie"]
        link += ["-Wl,--entry=start,--allow-shlib-undefined", *(f"{name}.s" for name in libraries)]
        run("clang-22", *BARE, *sources, *link, *glibc, "-o", "main", cwd=folder)
        return output_of(*emulator, "./main", folder=folder)


@dataclass
class Board(System):
    cpu: str
    machine: str
    # Beside the vectors at 0.
    flash: int
    memory: int

    def build_and_run(self, folder, sources, libraries):
        (folder / "board.ld").write_text(f"""ENTRY(start) SECTIONS {{
          .vectors 0 : {{ KEEP(*(.vectors)) }}  .ARM.exidx : {{ *(.ARM.exidx*) }}
          .text : {{ *(.text*) }}  .rodata {self.flash} : {{ *(.rodata*) }}
          .data {self.memory} : {{ *(.data*) }}  .bss : {{ *(.bss*) }} }}""")
        link = [f"--target={self.target}", f"-mcpu={self.cpu}", "-Wl,-Tboard.ld,--gc-sections"]
        run("clang-22", *BARE, *link, *sources, *libraries, "-o", "main", cwd=folder)
        emulator = [need("qemu-system-arm"), "-M", self.machine, "-display", "none", "-semihosting"]
        output_of(
            *emulator, "-nic", "none", "-kernel", "main", folder=folder, stdin=subprocess.DEVNULL
        )
        return (folder / "report.bin").read_bytes()


class Web(System):
    def run_js(self, folder, program):
        (folder / "main.mjs").write_text(program)
        return output_of(need("node"), folder / "main.mjs", folder="/")


MACHINE = platform.machine()
SYSTEMS = {
    "linux": Linux(MACHINE, ".so"),
    "linux static": Linux(MACHINE, ".a"),
    "musl": Linux(f"{MACHINE}-linux-musl", ".a", "musl-gcc"),
    "windows": Windows("x86_64-windows", ".dll"),
    "windows static": Windows("x86_64-windows", ".a"),
    "macos arm64": MacOS("arm64-macos", ".dylib"),
    "macos arm64 static": MacOS("arm64-macos", ".a"),
    "macos x86-64": MacOS("x86_64-macos", ".dylib"),
    "macos x86-64 static": MacOS("x86_64-macos", ".a"),
    "web": Web("wasm32", ".wasm"),
    "m4": Board("thumbv7em-none-eabihf", ".a", "cortex-m4", "mps2-an386", 0x21000000, 0x20000000),
    "m55": Board(
        "thumbv8.1m.main-none-eabihf", ".a", "cortex-m55", "mps3-an547", 0x60000000, 0x21000000
    ),
}
BOARDS = ["m4", "m55"]
# Those whose code and runtime differ most.
DISTINCT = ["musl", "windows", "macos arm64", "web", *BOARDS]
