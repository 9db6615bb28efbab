"""The units, the Dockerfile and the compose file, as far as they run without systemd or containers."""

import json
import os
import pwd
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.daemon import Daemon
from tests.support.ports import free_port, is_open, need, wait_until
from tests.support.redis import RedisServer
from tests.support.samples import sample

TOP = Path(__file__).parents[2]
DEPLOY = TOP / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")


def steps(instruction):
    return re.findall(rf"(?m)^{instruction} +(.*)", DOCKERFILE)


@pytest.fixture
def units(tmp_path):
    """deploy/systemd, with this Python's programs and a scratch folder in place of the real ones."""
    folder = shutil.copytree(DEPLOY / "systemd", tmp_path / "units")
    places = {"/opt/spamd/bin": tmp_path / "bin", "/etc/spamd": tmp_path, "=/var/lib": f"={tmp_path}/lib"}
    (tmp_path / "bin").mkdir()
    for name, module in (("spamd", "spamd"), ("spamd-report", "spamd.hook")):
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\nexec {sys.executable} -m {module} "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    for unit in folder.glob("*.service"):
        unit.write_text(re.sub("|".join(places), lambda found: str(places[found[0]]), unit.read_text()))
    return folder


def test_systemd_accepts_the_units_and_finds_the_daemon_well_confined(units):
    analyze, files = need("systemd-analyze"), [*units.glob("*.service"), *units.glob("*.timer")]
    verified = subprocess.run([analyze, "verify", *files], capture_output=True, text=True)
    assert verified.returncode == 0 and "spamd-" not in verified.stderr, verified.stderr
    rating = [analyze, "security", "--offline=true", "--threshold=20", units / "spamd-bayes.service"]
    assert subprocess.run(rating, capture_output=True).returncode == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become the service's user")
def test_the_wrapper_saves_a_backup_in_roots_folder_and_lets_no_other_command_write_there(units, tmp_path):
    def run(*arguments):
        command = ["sh", "-c", script, "spamd-bayes", *arguments]
        return subprocess.run(command, cwd=tmp_path, input=sample("ham"), capture_output=True)

    need("setpriv")
    script = (units / "spamd-bayes").read_text().replace("--reuid spamd-bayes", "--reuid nobody")
    script = script.replace("--regid spamd-bayes", f"--regid {pwd.getpwnam('nobody').pw_gid}")
    for real, scratch in (
        ("/opt/spamd", tmp_path),
        ("/etc/spamd", tmp_path),
        ("=/var/lib", f"={tmp_path}/lib"),
    ):
        script = script.replace(real, str(scratch))
    (tmp_path / "spamd.toml").touch()
    (tmp_path / "lib").mkdir()
    shutil.chown(tmp_path / "lib", "nobody")
    (tmp_path / "backups").mkdir(0o755)

    assert run("learn", "--ham", "-").stdout == b"1 learned\n"
    assert run("backup", "backups/saved").stdout == b"1 lessons saved\n"
    assert run("restore", "--force", "backups/saved").stdout == b"1 lessons restored\n"
    assert b"Permission denied" in run("learn", "--ham", "-", "--store", "sqlite:///backups/new.db").stderr


def test_the_units_commands_start_reload_and_stop_the_daemon_with_notifications(units, tmp_path):
    def values(key):
        return re.findall(rf"(?m)^{key}=(.*)", (units / "spamd-bayes.service").read_text())

    config, name = Daemon(tmp_path).config, f"spamd-test-{os.getpid()}"
    env = dict(pair.split("=") for pair in values("Environment")[0].split()) | {"NOTIFY_SOCKET": f"@{name}"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(60)
        daemon = subprocess.Popen(shlex.split(values("ExecStart")[0]), env=env)
        try:
            assert b"READY=1" in systemd.recv(999)
            assert (tmp_path / "lib/spamd/token").exists()
            reload, env["MAINPID"] = " && ".join(values("ExecReload")), str(daemon.pid)
            assert subprocess.run(reload, shell=True, env=env).returncode == 0
            assert b"RELOADING=1" in systemd.recv(999) and b"READY=1" in systemd.recv(999)
            config.write_text("[policy]\ntreshold = 0.5\n")
            assert subprocess.run(reload, shell=True, env=env).returncode == 2
            daemon.terminate()
            assert b"STOPPING=1" in systemd.recv(999)
            assert daemon.wait(60) == 0
        finally:
            daemon.kill()


def test_the_compose_file_is_valid_keeps_its_data_and_publishes_only_on_loopback():
    checked = subprocess.run([need("docker-compose"), "config", "-q"], cwd=DEPLOY, capture_output=True)
    assert checked.returncode == 0, checked.stderr
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    for name, service in compose["services"].items():
        sources = [volume.split(":")[0] for volume in service["volumes"]]
        assert name in sources and name in compose["volumes"]
        assert all((DEPLOY / source).exists() for source in sources if source.startswith("."))
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))


@pytest.mark.slow
def test_the_dockerfiles_steps_make_a_healthy_daemon_in_a_clean_venv(tmp_path):
    ports = {port: str(free_port()) for port in steps("EXPOSE")[0].split()}

    def inside(text):
        text = re.sub("|".join(ports), lambda port: ports[port[0]], text).replace("0.0.0.0:", "127.0.0.1:")
        return re.sub(r"(?<![\w/])/(src|opt|etc|var)\b", lambda path: f"{tmp_path}{path[0]}", text)

    sent = re.findall(r"(?m)^!(.*)", (TOP / ".dockerignore").read_text())
    for *sources, target in (inside(step).split() for step in steps("COPY") if "--from" not in step):
        for source in sources:
            assert source in sent
            os.makedirs(os.path.dirname(target), exist_ok=True)
            (shutil.copytree if (TOP / source).is_dir() else shutil.copy)(TOP / source, target)
    install = inside(steps("RUN")[0]).replace("python3", sys.executable)
    built = subprocess.run(f"{install} --no-compile --retries 1", shell=True, capture_output=True, text=True)
    if built.returncode and "connection broken" in built.stderr:
        pytest.skip("pip cannot reach a package index")
    assert built.returncode == 0, built.stderr
    assert int(steps("USER")[0].split(":")[0]) > 0

    env = dict(pair.split("=") for pair in inside(steps("ENV")[0]).replace("$PATH", os.defpath).split())
    config = Path(env["SPAMD_CONFIG"])
    config.write_text(inside(config.read_text()))
    health_check = json.loads(inside(steps("HEALTHCHECK")[0]).partition(" CMD ")[2])
    redis_command = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["redis"]["command"]
    with RedisServer(tmp_path / "redis", *redis_command[1:]) as redis:
        env |= {"SPAMD_STORE": redis.url, "SPAMD_TOKEN": ""}
        assert subprocess.run(health_check, env=env, capture_output=True).returncode == 1
        command = json.loads(steps("ENTRYPOINT")[0]) + json.loads(steps("CMD")[0])
        daemon = subprocess.Popen(command, env=env, cwd=tmp_path)
        try:
            wait_until(lambda: all(is_open(int(port)) for port in ports.values()), "the exposed ports")
            wait_until(lambda: subprocess.run(health_check, env=env).returncode == 0, "a healthy daemon")
        finally:
            daemon.kill()
            daemon.wait()
