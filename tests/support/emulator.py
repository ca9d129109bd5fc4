"""Compiles a kernel's own source for the CPU, under the headers in emulation/."""

import ctypes
import mmap
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import edgegastro

HEADERS = Path(__file__).with_name("emulation")
KERNELS = Path(edgegastro.__file__).with_name("cuda")
FLAGS = "-std=c++17 -O2 -march=native -shared -fPIC -fno-strict-aliasing -U_FORTIFY_SOURCE -w"
TRAPS = "-fsanitize=bounds,alignment -fsanitize-undefined-trap-on-error"
ENTRY = """
extern "C" const char* run(int blocks, int threads, void** arguments, int backwards) {
  return emulation::launch(%s, blocks, threads, arguments, backwards, %d);
}
"""


class KernelFault(Exception):
    pass


def kernel_source(name):
    (source,) = (
        text for path in KERNELS.glob("*.cuh") if f" {name}(" in (text := path.read_text())
    )
    return source


@cache
def _compiled(source, name):
    text = '#include "threads.h"\n' + source + ENTRY % (name, "__sync" in source)
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", *FLAGS.split(), *TRAPS.split(), f"-I{HEADERS}", "-xc++", "-"]
        subprocess.run([*command, "-o", f"{folder}/k.so"], input=text, text=True, check=True)
        run = ctypes.PyDLL(f"{folder}/k.so").run  # holding the GIL, one launch runs at a time
    run.argtypes = ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_int
    run.restype = ctypes.c_char_p
    return run


def emulate(source, name, blocks, threads, arguments, backwards=False):
    """`arguments` is the address of an array of pointers, as cuLaunchKernel takes it."""
    if fault := _compiled(source, name)(blocks, threads, arguments, backwards):
        raise KernelFault(fault.decode())


def guarded(size, at_end=True):
    """Bytes of 0xff that end, or else begin, at a page that faults when touched."""
    inner = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = mmap.mmap(-1, inner + 2 * mmap.PAGESIZE)
    pages.write(b"\xff" * len(pages))
    memory = (ctypes.c_uint8 * size).from_buffer(pages, mmap.PAGESIZE + at_end * (inner - size))
    start = ctypes.addressof(ctypes.c_uint8.from_buffer(pages))
    for page in (start, start + mmap.PAGESIZE + inner):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), mmap.PAGESIZE, 0) == 0
    return memory
