"""make install, make uninstall and the Debian package, as an ordinary user meets them."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.fleet import fleet_path
from harness.gated_fleet import GatedFleet
from harness.programs import ROOT, require_built, require_program


NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


@pytest.fixture
def build():
    """The folder of the programs that are installed: those without sanitizers."""
    return require_built(fleet_path().with_name("relight")).parent


@pytest.fixture
def commons(cleanup):
    """A folder that any account may use, unlike the test's own."""
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="relight install ")))
    folder.chmod(0o777)
    return folder


@pytest.fixture
def succeed(processes):
    def run(program, *arguments, **options):
        process = processes.run([require_program(str(program)), *arguments], 170, **options)
        assert process.returncode == 0, process
        return process

    return run


@pytest.fixture
def make_in_a_clone(succeed, build, commons):
    """Runs make in a copy of the source, with the programs already built, and deletes the copy."""

    def make(*goal):
        clone = commons / "clone"
        for folder in (".packaging", "docs", "plans"):
            shutil.copytree(ROOT / folder, clone / folder)
        (clone / "build").mkdir()
        for name in ("relight", "relight-fleet"):
            shutil.copy(build / name, clone / "build")
        shutil.copy(ROOT / "Makefile", clone)
        (clone / "tests").mkdir()
        shutil.copy(ROOT / "tests/test.mk", clone / "tests")
        environment = {"PATH": os.environ["PATH"]}
        succeed("make", "--old-file=all", *goal, cwd=clone, env=environment, umask=0o077)
        shutil.rmtree(clone)

    return make


@pytest.fixture
def package(succeed, build, commons):
    succeed(ROOT / ".packaging/build-deb.sh", build, commons, cwd=ROOT)
    return next(commons.glob("relight_*.deb"))


@pytest.fixture
def as_user(succeed, commons):
    """as_user(prefix, *arguments) runs the installed relight, from the root folder."""

    def run(prefix, *arguments):
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(commons)}
        return succeed(prefix / "bin/relight", *arguments, cwd="/", env=environment, **NOBODY)

    return run


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_an_install_runs_a_plan_for_any_user_once_the_clone_is_gone(
    make_in_a_clone, as_user, commons, stand_in, write_plan
):
    make_in_a_clone("install", f"DESTDIR={commons}/root", "PREFIX=/opt/relight")
    prefix = commons / "root/opt/relight"
    hosts = GatedFleet(stand_in, 2)
    plan = shutil.copy(write_plan(hosts.plan()), commons)
    as_user(prefix, "restart", plan, "--yes", "--state-dir", commons / "state")
    assert hosts.restarts == {"h1": 1, "h2": 1}
    assert "latched" in as_user(prefix, "drill").stdout
    assert as_user(prefix, "hosts", prefix / "share/relight/ansible-inventory.yaml").stdout


def test_make_names_the_version_of_a_library_that_is_too_old(processes, tmp_path):
    (tmp_path / "jansson.h").write_text("#define JANSSON_VERSION_HEX 0x020c00\n")
    settings = [f"BUILD={tmp_path}/build", f"CPPFLAGS=-I{tmp_path}"]
    run = processes.run(["make", "-C", ROOT, *settings])
    assert run.returncode != 0 and "jansson 2.13 or later" in run.stderr
    assert "libcurl" not in run.stderr and not (tmp_path / "build").exists()


def test_uninstall_removes_all_that_was_installed_and_nothing_else(make_in_a_clone, commons):
    prefix = commons / "prefix"
    (prefix / "share/relight").mkdir(parents=True)
    (prefix / "share/relight/mine.yaml").touch()
    make_in_a_clone("install", f"PREFIX={prefix}")
    assert files_under(prefix) >= {
        "bin/relight-fleet",
        "share/relight/plan.schema.json",
        "share/man/man1/relight-restart.1",
        "share/bash-completion/completions/relight",
        "share/zsh/site-functions/_relight",
    }
    make_in_a_clone("uninstall", f"PREFIX={prefix}")
    assert files_under(prefix) == {"share/relight/mine.yaml"}


def test_the_package_runs_a_drill_for_any_user(package, succeed, as_user, commons):
    require_program("haproxy")
    require_program("etcd")
    succeed("dpkg-deb", "--extract", package, commons / "root")
    as_user(commons / "root/usr", "drill", "latched", "--hosts", "4")


def test_a_kept_drill_names_the_installed_runbook(make_in_a_clone, commons, processes):
    require_program("haproxy")
    require_program("etcd")
    make_in_a_clone("install", f"PREFIX={commons}")
    kept = processes.start([commons / "bin/relight", "drill", "latched", "--keep", "--hosts", 4])
    kept.wait_until(lambda: "Ctrl-C" in kept.stdout, "the incident", 120)
    assert f'"latched" in {commons}/share/doc/relight/reference/incidents.md\n' in kept.stdout
    kept.stop()


def test_the_package_needs_only_libraries_and_can_start_no_service(package, succeed, commons):
    depends = succeed("dpkg-deb", "--field", package, "Depends").stdout.split(", ")
    assert all(name.startswith("lib") for name in depends)
    assert any(name.startswith("libuv1") for name in depends)
    assert not succeed("dpkg-deb", "--field", package, "Recommends").stdout.strip()
    succeed("dpkg-deb", "--raw-extract", package, commons / "root")
    outside_usr = {name for name in files_under(commons / "root") if not name.startswith("usr/")}
    assert outside_usr == {"DEBIAN/control", "DEBIAN/md5sums"}
    assert not (commons / "root/usr/lib").exists()


@pytest.mark.parametrize("name", ["relight", "relight-fleet"])
def test_the_programs_are_hardened(succeed, build, name):
    flags = ["--wide", "--dynamic", "--segments", "--dyn-syms"]
    described = succeed("readelf", *flags, build / name).stdout
    marks = [
        r"FLAGS_1.* NOW PIE",
        "GNU_RELRO",
        r"GNU_STACK.* RW ",
        "__stack_chk_fail",
        "printf_chk",
    ]
    assert [mark for mark in marks if not re.search(mark, described)] == []


def test_the_man_pages_hold_each_flag_and_raise_no_warning(succeed, build, commons):
    succeed(ROOT / ".packaging/lay-out.sh", commons, build, cwd=ROOT)
    folder = commons / "share/man/man1"
    shown = succeed("groff", "-man", "-ww", "-Tascii", "-P-cbou", *folder.iterdir())
    assert shown.stderr == ""
    page = succeed("groff", "-man", "-Tascii", "-P-cbou", folder / "relight-restart.1").stdout
    help_text = succeed(build / "relight", "help", "restart").stdout
    assert set(re.findall(r"--[a-z-]+", page)) == set(re.findall(r"--[a-z-]+", help_text))
