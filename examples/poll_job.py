"""Submit a table, follow the job, and download the winner's transforms.

python examples/poll_job.py TABLE TARGET [--url http://127.0.0.1:8000] [--spec FILE]
"""

import argparse
import json
import os
from pathlib import Path

import httpx


def checked(answer: httpx.Response) -> httpx.Response:
    if answer.is_error:
        raise SystemExit(answer.json()["detail"])
    return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("target")
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--spec", type=Path)
    asked = parser.parse_args()
    spec = json.loads(asked.spec.read_text()) if asked.spec else {}

    # Each answer comes as soon as the job ends, or after five seconds with its progress.
    headers = {"Prefer": "wait=5"}
    if key := os.environ.get("MODELPICK_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    with httpx.Client(base_url=asked.url, headers=headers, timeout=600) as api:
        with asked.table.open("rb") as table:
            form = {"spec": json.dumps(spec | {"target": asked.target})}
            job = checked(api.post("/v1/jobs", files={"file": table}, data=form)).json()
        while job["state"] in ("queued", "running"):
            print("{done} of {total} done".format(**job["progress"]))
            job = checked(api.get(f"/v1/jobs/{job['id']}")).json()
        if job["state"] != "succeeded":
            raise SystemExit(job["error"]["detail"] if job["error"] else "The job was cancelled.")

        result = job["result"]
        print("selected:", json.dumps(result["selected"]["spec"]))
        print(f"test {result['metric']}:", result["selected"]["test_error"])
        transforms = checked(api.get(result["artifacts"]["transforms.json"]))
        Path("transforms.json").write_bytes(transforms.content)


if __name__ == "__main__":
    main()
