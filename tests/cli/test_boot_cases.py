"""The corpus's cases about loaders and microcode packages."""

import pytest
from boot_files import intel_update, next_boot
from support import run_json, unpack, write

pytestmark = pytest.mark.corpora


def status(root):
    return run_json("--root", root, "--config", "/dev/null", "status")


def test_a_staged_deployment_hides_the_old_entries(tmp_path):
    result = next_boot(unpack("cases.json", "ostree-staged-deployment", tmp_path))
    assert not result["known"] and "ostree has staged a deployment" in result["reason"]


def test_microcode_that_is_installed_but_not_loaded(tmp_path):
    placeholder = status(unpack("cases.json", "microcode-not-loaded", tmp_path))["microcode"]
    assert placeholder["state"] == "unknown" and "06-9a-03" in placeholder["explanation"]
    write(tmp_path / "lib/firmware/intel-ucode/06-9a-03", intel_update(0x906A3, 0x437, 0x80))
    result = status(tmp_path)
    assert (result["microcode"]["state"], result["microcode"]["installed"]) == ("not-loaded", "0x437")
    assert [finding["name"] for finding in result["findings"]].count("microcode") == 1


def test_xens_dom0_is_no_guest(tmp_path):
    microcode = status(unpack("cases.json", "xen-dom0-microcode", tmp_path))["microcode"]
    assert microcode["state"] == "no-package" and "ucode=scan" in microcode["action"]
