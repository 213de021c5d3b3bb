import shutil
import struct

import pytest
from support import EIBRS, SMT_OFF, SWITCHED_OFF, VERW, kinds, write

RUNNING, NEWER, OLDER = "6.12.9-1-amd64", "6.12.10-1-amd64", "6.1.0-30-amd64"

# The shape of what grub-mkconfig writes.
HEADER = """
if [ -s $prefix/grubenv ]; then
  load_env
fi
if [ "${next_entry}" ] ; then
   set default="${next_entry}"; set next_entry=
   save_env next_entry
else
   set default="%s"
fi
if [ x"${feature_menuentry_id}" = xy ]; then menuentry_id_option="--id"; else menuentry_id_option=""; fi
function gfxmode {
  if [ "${1}" = "keep" ]; then set vt_handoff=vt.handoff=7; else set vt_handoff=; fi
}
if loadfont unicode ; then set gfxmode=auto; fi  # it's {hardware}
"""
MENU = f"""
menuentry 'Linux' --class os $menuentry_id_option 'simple' {{
  gfxmode $linux_gfx_mode
  search --no-floppy --fs-uuid --set=root 5ec2e7
  linux /vmlinuz-{NEWER} root=UUID=5ec2e7 ro $vt_handoff
}}
submenu 'Advanced' $menuentry_id_option 'advanced' {{
  menuentry "Tom's Linux" $menuentry_id_option 'fast' {{
    linux /vmlinuz-{NEWER} ro \\
      nopti
  }}
  menuentry 'Old' {{ linux /vmlinuz-{OLDER} ro; }}
}}
menuentry 'Windows' {{ chainloader /bootmgfw.efi; }}
if [ "$grub_platform" = "efi" ]; then menuentry 'Firmware' {{ fwsetup; }}; fi
menuentry 'Last' {{ linux /vmlinuz-{NEWER}; }}
if [ -f ${{config_directory}}/custom.cfg ]; then source ${{config_directory}}/custom.cfg; fi
"""


def grub(desk, text, environment="", folder="grub"):
    write(desk.root / f"boot/{folder}/grub.cfg", text)
    write(desk.root / f"boot/{folder}/grubenv", f"# GRUB Environment Block\n{environment}\n".ljust(1024, "#"))
    return desk


def plan(desk, cmdline="", kernel=RUNNING):
    return grub(desk, f"menuentry Linux {{\nlinux /vmlinuz-{kernel} root=/dev/sda1 {cmdline}\n}}\n")


def entry(desk, name, options="", kernel=NEWER, mount="boot", extra=""):
    write(
        desk.root / mount / f"loader/entries/{name}.conf",
        f"title {name}\nversion {kernel}\nlinux /vmlinuz-{kernel}\noptions ro\noptions {options}\n{extra}",
    )


def efi_variable(desk, name, text):
    write(
        desk.root / f"sys/firmware/efi/efivars/{name}-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f",
        b"\7\0\0\0" + (text + "\0").encode("utf-16-le"),
    )


def unified_image(**sections):
    table, data, start = b"", b"", 0x400
    for name, text in sections.items():
        table += struct.pack("<8sIIII16x", b"." + name.encode(), len(text), 0, 512, start + len(data))
        data += text.encode().ljust(512, b"\0")
    header = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I4sHH12xHH", 0x40, b"PE", 0x8664, len(sections), 0, 0)
    return (header + table).ljust(start, b"\0") + data


def outcome(desk):
    """The next kernel and its parameters, or why they cannot be told."""
    result = desk.json("next-boot", status=(0, 1, 2))
    if not result["known"]:
        assert result["changes"] == [] and result["kernel"] is None
        return result["reason"]
    return result["kernel"], [parameter["name"] for parameter in result["parameters"]]


@pytest.mark.parametrize(
    "default, environment, expected",
    [
        ("0", "", (NEWER, [])),
        ("0", "saved_entry=1>0", (NEWER, [])),
        ("${saved_entry}", "saved_entry=advanced>fast", (NEWER, ["nopti"])),
        ("${saved_entry}", "saved_entry=removed-long-ago", (NEWER, [])),
        ("${saved_entry}", "", (NEWER, [])),
        ("Advanced>Tom's Linux", "", (NEWER, ["nopti"])),
        ("0", "next_entry=1>1", (OLDER, [])),
        ("1", "", (NEWER, ["nopti"])),
        ("Windows", "", "another program"),
        ("4", "", "only GRUB can decide"),
        ("Last", "", (NEWER, [])),
    ],
)
def test_grubs_choice(desk, default, environment, expected):
    result = outcome(grub(desk, HEADER % default + MENU, environment))
    assert expected in result if isinstance(expected, str) else result == expected


def test_custom_cfg_has_the_last_word(desk):
    write(desk.root / "boot/grub/custom.cfg", "set default=1>0\n")
    assert outcome(grub(desk, HEADER % "0" + MENU)) == (NEWER, ["nopti"])


@pytest.mark.parametrize(
    "script, reason",
    [
        ("if cpuid -l; then set default=1; fi\nmenuentry a { linux /a; }", "default entry depends"),
        ("if keystatus; then extra=nopti; fi\nmenuentry a { linux /a $extra; }", "$extra"),
        ("if keystatus; then m=off; else m=auto; fi\nmenuentry a { linux /a mitigations=$m; }", "$m"),
        ("menuentry a { linux /a $kernelopts; }", "$kernelopts"),
        ("menuentry a { if keystatus; then linux /a nopti; else linux /a; fi; }", "picks its kernel line"),
        ("menuentry a { linux /a 'nopti }", "quote is never closed"),
        ("menuentry a { linux /a", "never closed"),
        ("", "no entries"),
    ],
)
def test_cannot_tell_is_never_a_guess(desk, script, reason):
    assert reason in outcome(grub(desk, script))
    assert desk.run("next-boot", status=2).stdout.startswith("Cannot tell")
    desk.run("check")


def test_no_boot_files(desk):
    assert "no configuration" in outcome(desk)


def test_entries_with_grub_variables(desk):
    script = HEADER % "${saved_entry}" + 'if [ -z "${kernelopts}" ]; then set kernelopts="ro"; fi\nblscfg\n'
    entry(desk, f"id-{NEWER}", "$kernelopts $tuned_params")
    entry(desk, f"id-{RUNNING}", "$kernelopts nosmt", RUNNING)
    assert outcome(grub(desk, script, folder="grub2")) == (NEWER, [])
    environment = f"saved_entry=id-{RUNNING}\nkernelopts=ro mitigations=off"
    assert outcome(grub(desk, script, environment, "grub2")) == (RUNNING, ["mitigations", "nosmt"])


def test_systemd_boots_order_of_wishes(desk):
    for name, options in [
        ("linux-9", "mds=off"),
        ("linux-10", "nopti"),
        ("linux-11+0-3", "nosmt"),
        ("a", "tsx=on"),
    ]:
        entry(desk, name, options, mount="efi")
    assert outcome(desk) == (NEWER, ["nopti"])
    write(desk.root / "efi/loader/loader.conf", "timeout 3\ndefault *-9.conf\n")
    assert outcome(desk) == (NEWER, ["mds"])
    write(desk.root / "efi/loader/loader.conf", "default @saved\n")
    assert "@saved" in outcome(desk)
    for variable, value, parameter in [
        ("LoaderEntryLastBooted", "a.conf", "tsx"),
        ("LoaderEntryDefault", "linux-11.conf", "nosmt"),
        ("LoaderEntryOneShot", "linux-9", "mds"),
    ]:
        efi_variable(desk, variable, value)
        assert outcome(desk) == (NEWER, [parameter])
    efi_variable(desk, "LoaderEntryOneShot", "auto-windows")
    assert "not this system" in outcome(desk)


def test_two_loaders(desk):
    entry(plan(desk, "nosmt"), "linux", "nopti")
    write(desk.root / "boot/loader/loader.conf", "")
    assert "nothing tells which" in outcome(desk)
    write(desk.root / "proc/cmdline", "BOOT_IMAGE=/vmlinuz")
    assert outcome(desk) == (RUNNING, ["nosmt"])
    efi_variable(desk, "LoaderInfo", "systemd-boot 252")
    assert outcome(desk) == (NEWER, ["nopti"])
    entry(desk, "a", "mds=off", mount="efi")
    assert outcome(desk) == (NEWER, ["mds"])


def test_unified_images(desk):
    folder = desk.root / "boot/efi/EFI/Linux"
    for kernel, cmdline in [(RUNNING, "ro"), (NEWER, "ro nopti")]:
        image = unified_image(osrel='ID=os\nPRETTY_NAME="OS"\n', uname=kernel, cmdline=cmdline)
        write(folder / f"os-{kernel}.efi", image)
    assert outcome(desk) == (NEWER, ["nopti"])
    write(folder / f"os-{NEWER}.efi.extra.d/a.addon.efi", unified_image(cmdline="mds=off"))
    assert outcome(desk) == (NEWER, ["nopti", "mds"])
    write(folder / f"os-{NEWER}.efi", image[: 0x820 - 30])
    assert "damaged" in outcome(desk)


def test_secure_boot_decides_whose_options_count(desk):
    write(desk.root / "boot/os.efi", unified_image(uname=NEWER, cmdline="nosmt"))
    write(desk.root / "boot/loader/entries/os.conf", "efi /os.efi\noptions nopti\n")
    assert "Secure Boot" in outcome(desk)
    for state, parameter in [(0, "nopti"), (1, "nosmt")]:
        write(
            desk.root / "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c",
            bytes([6, 0, 0, 0, state]),
        )
        assert outcome(desk) == (NEWER, [parameter])


def test_the_release_of_an_image_without_one_in_its_name(desk):
    header = bytes(0x202) + b"HdrS" + bytes(8) + struct.pack("<H", 0x100)
    write(desk.root / "boot/vmlinuz-linux", header.ljust(0x300, b"\0") + b"6.13.1-arch1-1 (linux@host) #1\0")
    for folder in ("", "(hd0,1)/boot", "/@/boot"):
        assert outcome(grub(desk, f"menuentry a {{ linux {folder}/vmlinuz-linux; }}")) == (
            "6.13.1-arch1-1",
            [],
        )


def each(kind, names):
    return dict.fromkeys(names, kind)


@pytest.mark.parametrize(
    "lines, now, then, expected",
    [
        ({}, "", "mitigations=off", each("weakened", SWITCHED_OFF)),
        (SWITCHED_OFF, "mitigations=off", "", each("strengthened", SWITCHED_OFF)),
        (SWITCHED_OFF, "mitigations=off", "quiet mitigations=off nopti", {}),
        ({}, "", "mitigation=off -- mitigations=off", {}),
        ({}, "", "spec_rstack_overflow=off tsa=off", {}),
        ({}, "", "mds=off", {}),
        ({}, "", "mds=off mmio_stale_data=off", each("weakened", ["mds", "mmio_stale_data"])),
        ({}, "", "nospectre_v2", each("weakened", ["spectre_v2", "retbleed"])),
        ({}, "", "tsx=on", each("weakened", ["tsx_async_abort"])),
        ({}, "", "retbleed=stuff", each("method", ["retbleed"])),
        (
            {"spec_store_bypass": "Mitigation: Speculative Store Bypass disabled"},
            "spec_store_bypass_disable=on",
            "",
            each("weakened", ["spec_store_bypass"]),
        ),
        (
            {"gather_data_sampling": "Mitigation: AVX disabled, no microcode"},
            "gather_data_sampling=force",
            "",
            each("weakened", ["gather_data_sampling"]),
        ),
        ({}, "gather_data_sampling=force", "", {}),
        (
            {"spectre_v2": "Mitigation: IBRS; IBPB: always-on"},
            "spectre_v2=on",
            "",
            each("weakened", ["spectre_v2"]),
        ),
        ({"spectre_v2": "Mitigation: IBRS; IBPB: always-on"}, "spectre_v2=on", "spectre_v2_user=on", {}),
        (
            {"spectre_v2": "Mitigation: Retpolines", "retbleed": "Mitigation: Stuffing"},
            "retbleed=stuff",
            "",
            each("weakened", ["retbleed"]),
        ),
        ({}, "", "nosmt", each("strengthened", ["mds", "mmio_stale_data"])),
        (SMT_OFF, "mitigations=auto,nosmt", "", each("weakened", ["mds", "mmio_stale_data"])),
        ({"spectre_v2": EIBRS + "SW loop"}, "", "spectre_bhi=vmexit", each("weakened", ["spectre_v2"])),
        ({"gather_data_sampling": "Mitigation: Microcode (locked)"}, "", "gather_data_sampling=off", {}),
        ({"mds": VERW, "mmio_stale_data": "Not affected"}, "", "mds=off", each("weakened", ["mds"])),
    ],
)
def test_predictions_for_this_cpu(desk, lines, now, then, expected):
    desk.boot(lines, cmdline=now, smt="nosmt" not in now)
    assert kinds(plan(desk, then).json("next-boot", status=int(bool(expected)))) == expected


@pytest.mark.parametrize(
    "running, following, expected",
    [
        ("CONFIG_PAGE_TABLE_ISOLATION=y", "CONFIG_MITIGATION_PAGE_TABLE_ISOLATION=y", []),
        (
            "CONFIG_PAGE_TABLE_ISOLATION=y",
            "# CONFIG_MITIGATION_PAGE_TABLE_ISOLATION is not set",
            ["meltdown"],
        ),
        (None, "# CONFIG_CPU_MITIGATIONS is not set", SWITCHED_OFF),
        ("CONFIG_MITIGATION_VMSCAPE=y", "CONFIG_X86=y", ["vmscape"]),
        ("CONFIG_MITIGATION_VMSCAPE=y", None, []),
        ("CONFIG_MITIGATION_SRSO=y\nCONFIG_MITIGATION_GDS=y", "CONFIG_X86=y", []),
        (None, 'CONFIG_CMDLINE="nopti"', ["meltdown"]),
    ],
)
def test_build_options(desk, running, following, expected):
    for kernel, text in [(RUNNING, running), (NEWER, following)]:
        if text:
            write(desk.root / f"boot/config-{kernel}", text + "\n")
    assert kinds(plan(desk, kernel=NEWER).json("next-boot", status=(0, 1))) == each("weakened", expected)


def test_a_return_to_an_older_kernel(desk):
    result = plan(desk, kernel=OLDER).json("next-boot", status=1)
    assert (result["severity"], result["causes"]) == ("warning", ["kernel"]) and "older kernel" in result[
        "message"
    ]
    plan(desk.boot(kernel="6.8.0-1015-oem"), kernel="6.8.0-51-generic").run("next-boot")
    plan(desk.boot(kernel="6.8.0-101-generic"), kernel="6.8.0-51-generic").run("next-boot", status=1)


def test_the_service_warns_once(desk):
    plan(desk).audit()
    [warning] = plan(desk, "nopti").audit("next-boot")
    assert (warning["PRIORITY"], warning["MITAUDIT_WEAKENED"]) == ("4", "meltdown")
    assert "The next boot will weaken meltdown" in desk.run("check", status=1).stdout
    assert desk.audit("next-boot") == []
    shutil.rmtree(desk.root / "boot")
    assert desk.audit("next-boot") == plan(desk, "nopti").audit("next-boot") == []

    plan(desk).run("check")
    desk.audit()
    desk.configure("[waiver nopti]\nreason = measured\n")
    assert plan(desk, "nopti").audit("next-boot") == []
    desk.run("check")
