"""Every feature through HTTP and the CLI, with default settings, beside a plain script.

    python -m benchmarks.surface [WORD…]     only the cases whose name holds one of the words

HTTP runs from the start of the upload to the finished job, on a ready service, and is set beside
the script without its imports. The CLI is a whole `modelpick run`, which also saves every artifact,
and is set beside the whole script. Memory is that of the largest process.
"""

import io
import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.surface.cases import SIZES, Case, cases
from benchmarks.timing import peak_memory, print_header, print_row, service, timed
from tests.serving import MODELPICK

SCRIPT = Path(__file__).with_name("script.py")


def run_command(*command):
    """Its output as JSON, its seconds, and the peak megabytes of its largest process."""

    def watch():
        peak = 0
        with tempfile.TemporaryFile() as output:
            process = psutil.Popen(command, stdout=output)
            while process.poll() is None:
                with suppress(psutil.Error):
                    tree = [process, *process.children(recursive=True)]
                    peak = max(peak, *(each.memory_info().rss for each in tree))
                with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                    process.wait(0.1)
            output.seek(0)
            return json.load(output), peak / 1e6

    (answer, megabytes), seconds = timed(watch)
    return answer, seconds, megabytes


def time_job(client, case, folder):
    path, spec = case.write(folder), folder / "spec.json"
    spec.write_text(json.dumps(case.full_spec()))
    with peak_memory(client.process.pid) as peaks:
        job, http = timed(client.succeed, path, **case.full_spec())
    client.delete(f"/v1/jobs/{job['id']}")
    run = [MODELPICK, "run", path, "--spec", spec, "--out", folder / "out", "--json"]
    _, cli, cli_memory = run_command(*run)
    script, whole, script_memory = run_command(sys.executable, SCRIPT, path, spec)
    print_row(
        case.name,
        *(http, script["seconds"], script["seconds"] / http),
        *(cli, whole, whole / cli),
        f"{max(peaks.values()):,.0f} / {cli_memory:,.0f} / {script_memory:,.0f}",
        f"{job['result']['selected']['test_error']:.3f} / {script['error']:.3f}",
    )


def time_downloads(client, folder):
    columns = []
    for rows in [*SIZES.values(), 1_000_000]:
        case = Case("", rows)
        path = case.write(folder)
        job = client.succeed(path, **case.full_spec())
        seconds = {
            name: timed(client.artifact, job, name)[1] for name in job["result"]["artifacts"]
        }
        files, url = {"file": io.BytesIO(path.read_bytes())}, f"/v1/jobs/{job['id']}/predict"
        answer, seconds["predict, from a CSV file"] = timed(client.post, url, files=files)
        answer.raise_for_status()
        table = case.table()[["x0", "x1", "c0", "y"]]
        seconds["(pandas `to_csv`, four columns)"] = timed(table.to_csv)[1]
        columns.append((f"{rows:,} rows", seconds))
    print_header("Seconds", *(title for title, _ in columns))
    for name in columns[0][1]:
        print_row(name, *(seconds[name] for _, seconds in columns))


def main(words):
    def wanted(name):
        return not words or any(word in name for word in words)

    with service() as client, tempfile.TemporaryDirectory() as folder:
        client.succeed(Case("", 100).table(), **Case("").full_spec())
        print_header(
            "Case",
            *("HTTP s", "Script s", "Ratio", "CLI s", "Script s", "Ratio"),
            "MB: HTTP / CLI / script",
            "Test error: ours / script",
        )
        for case in cases():
            if wanted(case.name):
                time_job(client, case, Path(folder))
        if wanted("downloads"):
            print()
            time_downloads(client, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
