"""The machine that figures come from, and what NVIDIA's own tools say of it."""

import os
import platform
import re
import shutil
import subprocess
from importlib.metadata import distributions
from pathlib import Path

from edgegastro.base.parallel import usable_cores
from edgegastro.cuda import probe
from edgegastro.errors import one_line
from edgegastro.version import __version__

PACKAGES = re.compile(r"numpy|onnxruntime|openvino|opencv.*|torch|tensorrt(.rtx)?|cuda.bindings")
GPU_QUERY = "driver_version,clocks.sm,clocks.max.sm,clocks.mem,power.limit"
TOOL_FOLDERS = "/usr/sbin:/usr/src/tensorrt/bin"  # where JetPack keeps nvpmodel and trtexec


def tool_output(tool: str, *arguments: object, timeout: float = 20) -> str:
    """Run a tool and return what it prints in time, or an empty text if it is absent or fails."""
    if path := shutil.which(tool, path=f"{os.environ.get('PATH')}:{TOOL_FOLDERS}"):
        try:
            return subprocess.check_output(
                [path, *map(str, arguments)], stderr=subprocess.DEVNULL, text=True, timeout=timeout
            )
        except subprocess.TimeoutExpired as stopped:
            return (stopped.stdout or b"").decode()
        except (OSError, subprocess.SubprocessError):
            pass
    return ""


def system_file_text(pattern: str) -> str:
    """Join the texts of the system files that match a pattern below the root folder."""
    return " ".join(path.read_text().strip("\0\n") for path in Path("/").glob(pattern))


def describe_machine() -> dict[str, str]:
    """Describe the processor, GPU, clocks and software versions. What is unknown is left out."""
    processor = re.search(r"model name\s*: (.*)", system_file_text("proc/cpuinfo"))
    versions = {
        f"{one.name} {one.version}" for one in distributions() if PACKAGES.fullmatch(one.name or "")
    }
    facts = {
        "Board": system_file_text("proc/device-tree/model"),
        "CPU": f"{processor[1] if processor else platform.machine()}, {usable_cores()} cores used",
        "CPU governor": system_file_text("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
        "GPU": probe.gpu_name() or "none",
        "GPU driver, clocks and power": tool_output(
            "nvidia-smi", f"--query-gpu={GPU_QUERY}", "--format=csv"
        ).replace("\n", ": ", 1),
        "Jetson GPU clock, Hz": system_file_text("sys/class/devfreq/*.gpu/cur_freq"),
        "Jetson power mode": tool_output("nvpmodel", "-q").partition("\n")[0],
        "System": f"{platform.platform()}, Python {platform.python_version()}",
        "Versions": ", ".join([f"edgegastro {__version__}", *sorted(versions)]),
    }
    return {name: one_line(value) for name, value in facts.items() if value}


def trtexec_milliseconds(model: Path) -> float | None:
    """Return trtexec's median latency for an ONNX file, or None without trtexec.

    Like the network's time in a bench, it includes the upload and the download.
    """
    printed = tool_output(
        "trtexec", f"--onnx={model}", "--stronglyTyped", "--useCudaGraph", timeout=3600
    )
    median = re.search(r"\] Latency: .*median = ([\d.]+) ms", printed)
    return float(median[1]) if median else None


def process_megabytes(field: str) -> int:
    """Read this process's memory: "VmRSS" is what it holds now, and "VmHWM" its peak."""
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", system_file_text("proc/self/status"))
    return round(int(kibibytes) * 1024 / 1e6)


def gpu_megabytes() -> int | None:
    """Return this process's GPU memory, or None if the GPU has none of its own, as on Jetson."""
    listed = tool_output(
        "nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"
    )
    own = re.search(rf"^{os.getpid()}, (\d+)$", listed, re.MULTILINE)
    return round(int(own[1]) * 2**20 / 1e6) if own else None
