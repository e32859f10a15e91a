"""Run the benchmarks one after another, each on one thread: all of them, or those named."""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def main() -> None:
    scripts = {
        path.stem: ".".join(path.relative_to(FOLDER.parent).with_suffix("").parts)
        for path in sorted(FOLDER.rglob("*.py"))
        if path != Path(__file__) and '__name__ == "__main__"' in path.read_text(encoding="utf-8")
    }
    names = sys.argv[1:] or sorted(scripts, key=lambda name: name != "solver")
    if unknown := set(names) - set(scripts):
        sys.exit(f"No benchmark is called {', '.join(unknown)}. There are: {', '.join(scripts)}")
    failed = []
    for name in names:
        print(f"\n== {name}", flush=True)
        if subprocess.run(
            [sys.executable, "-m", scripts[name]], cwd=FOLDER.parent, env=os.environ | ONE_THREAD
        ).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
