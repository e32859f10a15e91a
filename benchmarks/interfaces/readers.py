"""`lfd convert` on an hour of each format, against what the format's parsing library needs alone.

Each figure is of a whole process, imports included. The goal is 1.5 times the library's CPU time plus 2 s, in 1 GB.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

BAG = """
from pathlib import Path
from rosbags.highlevel import AnyReader
with AnyReader([Path(path)]) as reader:
    for link, _, data in reader.messages():
        reader.deserialize(data, link.msgtype)
"""
MAVLINK = """
from pymavlink import mavutil
log = mavutil.mavlink_connection(path)
while log.recv_msg():
    pass
"""
LIBRARIES = {
    "csv": "import pyarrow.csv; pyarrow.csv.read_csv(path)",
    "mcap": BAG,
    "db3": BAG,
    "bag": BAG,
    "ulg": "import pyulog; pyulog.ULog(path)",
    "bin": MAVLINK,
    "tlog": MAVLINK,
}


def write_log(path: Path, seconds: float) -> Path:
    import lfd_ros as lfd
    from benchmarks.interfaces import log_writers as writers

    if path.suffix in (".csv", ".mcap"):
        flight = lfd.read_flight(writers.write_dataflash(path.with_suffix(".bin"), seconds, rate_hertz=100))
        path.with_suffix(".bin").unlink()
        lfd.write_flight(replace(flight, input_names=("thrust", "wx", "wy", "wz")), path)
        return path
    write = {
        ".db3": partial(writers.write_bag, hertz=100),
        ".bag": partial(writers.write_bag, hertz=100),
        ".ulg": writers.write_ulog,
        ".bin": partial(writers.write_dataflash, rate_hertz=400),
        ".tlog": writers.write_tlog,
    }[path.suffix]
    return write(path.with_suffix("") if path.suffix == ".db3" else path, seconds)


def measured(code: str, *arguments: object) -> tuple[float, float]:
    """CPU seconds, and peak memory in MB."""
    process = subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {code}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(LIBRARIES))
    parser.add_argument("--seconds", type=float, default=3600)
    options = parser.parse_args()
    print("format  MB  library s  goal s  to .mcap s  to .csv s  peak MB")
    for suffix in options.formats:
        # The log is written in another process, as a child's peak memory starts from its parent's.
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
            path = pool.submit(write_log, Path(folder) / f"log.{suffix}", options.seconds).result()
            size = sum(file.stat().st_size for file in Path(folder).rglob("*")) / 1e6
            library, _ = measured(f"import sys; path = sys.argv[1]\n{LIBRARIES[suffix]}", path)
            convert = "from lfd_ros.cli.main import main; main()"
            (Path(folder) / "ned.yaml").write_text("frame: ned\nstate: /uav/odom\n")
            extra = ["--map", Path(folder) / "ned.yaml"] if suffix in ("db3", "bag") else []
            runs = [measured(convert, "convert", path, Path(folder) / out, *extra) for out in ("a.mcap", "a.csv")]
        (mcap, _), (csv, _), memory = *runs, max(memory for _, memory in runs)
        print(
            f"{suffix:5}{size:5.0f}{library:11.1f}{1.5 * library + 2:8.1f}{mcap:12.1f}{csv:11.1f}{memory:9.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
