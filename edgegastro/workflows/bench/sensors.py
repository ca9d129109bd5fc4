"""Temperatures, clocks and power: from NVML's `nvidia-smi`, from `tegrastats`, and from Linux."""

import re
from contextlib import suppress

from edgegastro.workflows.bench.machine import process_megabytes, system_file_text, tool_output

NVML_FIELDS = {"temperature.gpu": "GPU, °C", "clocks.sm": "GPU, MHz", "power.draw": "GPU, W"}
TEGRASTATS_FIELDS = {
    "Junction, °C": r"tj@([\d.]+)C",
    "GPU, °C": r"(?i)gpu@([\d.]+)C",  # -256, which does not match, means that it is off
    "GPU, MHz": r"GR3D_FREQ \d*%?@\[?(\d+)",  # the clock shows only to root
}


def read_sensors() -> dict[str, float]:
    """Read what this machine offers. Each name ends in its unit."""
    readings: dict[str, float] = {"Memory, MB": process_megabytes("VmRSS")}
    if clocks := system_file_text("sys/devices/system/cpu/cpu*/cpufreq/scaling_cur_freq").split():
        readings["CPU, MHz"] = max(map(int, clocks)) // 1000
    return readings | _nvml_readings() | _tegrastats_readings()


def _nvml_readings() -> dict[str, float]:
    query = f"--query-gpu={','.join(NVML_FIELDS)}"
    first_gpu = tool_output("nvidia-smi", query, "--format=csv,noheader,nounits").partition("\n")[0]
    readings = {}
    for name, value in zip(NVML_FIELDS.values(), first_gpu.split(","), strict=False):
        with suppress(ValueError):  # "[N/A]", as on Jetson
            readings[name] = float(value)
    return readings


def _tegrastats_readings() -> dict[str, float]:
    line = tool_output("tegrastats", "--interval", 200, timeout=1).partition("\n")[0]
    found = {name: re.search(pattern, line) for name, pattern in TEGRASTATS_FIELDS.items()}
    rails = re.findall(r"\b(V\w+) (\d+)mW", line)  # their names differ from module to module
    return {name: float(match[1]) for name, match in found.items() if match} | {
        f"{rail}, W": int(milliwatts) / 1000 for rail, milliwatts in rails
    }
