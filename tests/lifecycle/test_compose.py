"""No Docker engine is needed: the file's own commands and variables are run natively."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.deployment import Role
from tests.lifecycle.work import QUICK, table
from tests.servers import PostgreSQL, Redis, program
from tests.serving import Client, environment, free_port

ROOT = Path(__file__).parents[2]


def checkout(folder):
    (folder / "scripts").mkdir()
    for name in ("docker-compose.yml", "scripts/up"):
        shutil.copy(ROOT / name, folder / name)
    return folder


def services_in(folder):
    command = [folder / "scripts" / "up", "config", "--format=json"]
    variables = environment() | {"COMPOSE": program("docker-compose")}
    return json.loads(subprocess.check_output(command, env=variables))["services"]


@pytest.fixture
def services(tmp_path):
    return services_in(checkout(tmp_path))


def test_the_stack_has_no_built_in_secret_and_publishes_only_the_api(tmp_path, services):
    assert [name for name, service in services.items() if service.get("ports")] == ["api"]
    assert all("healthcheck" in service for service in services.values())

    secrets = tmp_path / ".env"
    first = secrets.read_text().splitlines()
    assert secrets.stat().st_mode & 0o077 == 0
    assert services_in(tmp_path) == services

    secrets.unlink()
    bare = [program("docker-compose"), "config"]
    refused = subprocess.run(bare, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert refused.returncode != 0
    assert "run scripts/up" in refused.stderr
    services_in(tmp_path)
    assert set(first).isdisjoint(secrets.read_text().splitlines())


def test_the_stacks_commands_run_a_job_and_pass_its_health_checks(tmp_path, services):
    with ExitStack() as stack:
        password = services["redis"]["environment"]["REDISCLI_AUTH"]
        redis = stack.enter_context(Redis(services["redis"]["command"][1:], password))
        postgres, given = stack.enter_context(PostgreSQL()), services["postgres"]["environment"]
        postgres.new_database(*(given[f"POSTGRES_{name}"] for name in ("DB", "USER", "PASSWORD")))
        port = free_port()
        addresses = {
            "0.0.0.0": "127.0.0.1",
            "@postgres:5432": f"@127.0.0.1:{postgres.port}",
            "@redis:6379": f"@127.0.0.1:{redis.port}",
            "--port=5432": f"--port={postgres.port}",
            '"6379"': f'"{redis.port}"',
            "--port=8000": f"--port={port}",
            ":8000/": f":{port}/",
            '"/data/': f'"{tmp_path}/',
        }
        text = json.dumps(services)
        for inside, here in addresses.items():
            text = text.replace(inside, here)
        services = json.loads(text)

        for name in ("api", "worker"):
            command, variables = services[name]["command"], services[name]["environment"]
            assert command[0] == "modelpick"
            settings = {key.removeprefix("MODELPICK_"): value for key, value in variables.items()}
            role = Role(command[1:], settings | {"warm_up": "polynomial"}, tmp_path / "log")
            stack.callback(role.kill)
        key = services["api"]["environment"]["MODELPICK_API_KEYS"].removeprefix("admin:")
        client = stack.enter_context(Client(base_url=f"http://127.0.0.1:{port}", timeout=120))
        client.wait_until("/readyz")
        assert client.get("/v1/jobs").status_code == 401
        client.headers["Authorization"] = f"Bearer {key}"
        job = client.succeed(table(), target="y", candidates=QUICK, diagnose=False)
        assert job["result"]["selected"]["spec"]["degree"] == 2

        for service in services.values():
            _, name, *arguments = service["healthcheck"]["test"]
            command = [sys.executable if name == "python" else program(name), *arguments]
            subprocess.run(command, env=os.environ | service["environment"], check=True, timeout=60)
