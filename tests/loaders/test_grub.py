"""Generated scripts, run by grub-emu and by us. Every entry starts a kernel of its own."""

import random
import re
import subprocess

from boot_files import grub_environment, next_boot
from support import make_machine, write

PARAMETERS = ["nopti", "mds=off", "nosmt", "tsx=on", "mitigations=off", "l1tf=full", "retbleed=off"]
VARIABLES = ["one", "two", "three"]
TITLES = ["Linux", "Linux (old)", "2nd kernel", "1", "Tom's", "a>b", "Rescue", "0x2", " 1 spaced"]

# grub-emu has no linux command, so functions stand in for it. Our side never sees this file.
WRAPPER = """
function linux {{ words="$*"; }}
function initrd {{ for word in $words; do echo "WORD=$word"; done; halt; }}
set prefix=(host){folder}
set config_directory=$prefix
source $prefix/grub.cfg
"""


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.files, self.kernels, self.functions = {}, 0, []
        self.uses_hardware = False

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def condition(self):
        name, value = self.pick(*VARIABLES), self.pick(*PARAMETERS)
        if self.chance(0.04):
            self.uses_hardware = True
            return self.pick('[ "$grub_platform" = emu ]', '[ "$grub_platform" = efi ]')
        return self.pick(
            "true",
            "false",
            f'[ "${name}" ]',
            f'[ -z "${{{name}}}" ]',
            f'test -n "${name}"',
            f'[ "x${name}" = "x{value}" ]',
            f'[ "x${name}" != "x{value}" -a -f $prefix/grubenv ]',
            f'[ -s $prefix/absent -o "x${name}" = x ]',
            "[ ! -d $prefix ]",
            f"[ -n ${name} ]",
            f"[ -z ${name} ]",
            f'[ "${name}" -o a = b -a a = c ]',
            f'[ "${name}" -a a = b -o a = a ]',
            f'[ ! "${name}" -a a = a ]',
            '[ x"${feature_menuentry_id}" = xy ]',
        )

    def statement(self, depth=0):
        name, other = self.pick(*VARIABLES), self.pick(*VARIABLES)
        if depth < 2 and self.chance(0.3):
            branches = f"if {self.condition()}; then {self.statement(depth + 1)}\n"
            branches += self.pick("", f"elif {self.condition()}\nthen\n{self.statement(depth + 1)}\n")
            return branches + self.pick("", f"else {self.statement(depth + 1)}; ") + "fi"
        if self.functions and self.chance(0.2):
            return self.pick(*self.functions)
        return self.pick(
            f"set {name}={self.pick(*PARAMETERS)}",
            f'{name}="{self.pick(*PARAMETERS)} quiet"',
            f'set {name}="${other} {self.pick(*PARAMETERS)}"',
            f"unset {name}",
            f"export {name}",
            f"export {name}",
            f"load_env {name}",
        )

    def statements(self, most):
        return "".join(self.statement() + "\n" for _ in range(self.random.randint(0, most)))

    def function(self):
        early = self.pick("", f"if {self.condition()}; then return 0; fi\n")
        text = f"function f{len(self.functions)} {{\n{early}{self.statement(1)}\n}}\n"
        self.functions.append(f"f{len(self.functions)}")
        return text

    def entry_body(self):
        self.kernels += 1
        words = [
            self.pick("ro", self.pick(*PARAMETERS), f"'{self.pick(*PARAMETERS)}'", "$one", "${two}", "$three")
            for _ in range(3)
        ]
        line = self.pick(" ", " \\\n ").join([f"linux /vmlinuz-6.12.{self.kernels}", *words])
        return f"{self.statements(1)}{line}\ninitrd /initrd"

    def other_file(self, text):
        name = f"more{len(self.files)}.cfg"
        self.files[name] = text
        return f"$prefix/{name}"

    def menu(self, depth):
        """The text of a menu, and ways to name an entry of it."""
        text, paths = "", []
        for index in range(self.random.randint(1, 4)):
            title, item_id = self.pick(*TITLES), self.pick(f"id-{index}", f"{index}abc", None)
            names = [
                str(index),
                f" {index}",
                f"{index} ",
                f"0{index}",
                title.replace(">", ">>"),
                item_id or "9",
            ]
            head = f'"{title}" --class os' + (f" --id {item_id}" if item_id else "")
            if depth < 2 and self.chance(0.3):
                inner, inner_paths = self.menu(depth + 1)
                inner = self.statements(2) + self.pick("", "", "", "set default=1\n") + inner
                item = f"submenu {head} {{\n{inner}}}\n"
                paths += [f"{self.pick(*names)}>{path}" for path in inner_paths]
            elif depth < 2 and self.chance(0.1):
                inner, inner_paths = self.configfile(depth + 1)
                item = f"menuentry {head} {{ {inner} }}\n"
                paths += [f"{self.pick(*names)}>{path}" for path in inner_paths]
            else:
                item = f"menuentry {head} {{\n{self.entry_body()}\n}}\n"
            paths.append(self.pick(*names))
            if index > 0 and self.chance(0.15):
                item = f"if {self.condition()}; then\n{item}fi\n"
            text += f"source {self.other_file(item)}\n" if self.chance(0.1) else item
        return text, paths

    def configfile(self, depth):
        menu, paths = self.menu(depth)
        default = self.pick("", f'set default="{self.pick(*paths)}"\n')
        return f"configfile {self.other_file(f'set timeout=0;{self.statements(2)}{default}{menu}')}\n", paths

    def tree(self):
        functions = self.function() + self.function()
        menu, paths = self.menu(0)
        saved = [
            f"saved_entry={self.pick(*paths, 'gone')}",
            f"{self.pick(*VARIABLES)}={self.pick(*PARAMETERS)}",
        ]
        saved += [f"next_entry={self.pick(*paths)}"] * self.chance(0.2)
        self.files["grubenv"] = grub_environment(
            "\n".join(saved), self.pick(*["# GRUB Environment Block\n"] * 5, "# edited\n")
        )
        load = self.pick("if [ -s $prefix/grubenv ]; then load_env; fi", "load_env -f $prefix/grubenv", "")
        default = self.pick("${saved_entry}", self.pick(*paths))
        ending = self.pick(*[""] * 8, f"configfile {self.other_file('set one=nosmt; set default=1')}\n", None)
        self.files["grub.cfg"] = (
            f"set timeout=0\nset one=; set two=; set three=\n{functions}{load}\n{self.statements(5)}"
            f'if [ "${{next_entry}}" ]; then set default="${{next_entry}}"\nelse default="{default}"; fi\n'
            f"{menu}{self.configfile(1)[0] if ending is None else ending}{self.statements(1)}"
        )
        return self.files


def ask_grub(folder):
    """The kernel's release and its mitigation parameters."""
    write(folder / "emu/grub.cfg", WRAPPER.format(folder=folder / "boot/grub"))
    output = subprocess.run(
        ["grub-emu", "--directory", folder / "emu", "--root", "host", "--device-map", "/dev/null"],
        input=b"\n" * 100,  # for "Press any key" after an error
        capture_output=True,
        timeout=60,
    ).stdout.decode(errors="replace")
    words = re.findall(r"WORD=(\S+)", output)
    assert words and "syntax error" not in output, output
    return words[0].removeprefix("/vmlinuz-"), [word for word in words if word in PARAMETERS]


def test_generated_scripts(tmp_path, seed, scale):
    count, answered = 300 * scale, 0
    for number in range(count):
        generator, root = Generator(f"{seed} {number}"), make_machine(tmp_path / str(number))
        for name, text in generator.tree().items():
            write(root / "boot/grub" / name, text)
        expected, ours = ask_grub(root), next_boot(root)
        if ours["known"]:
            assert (ours["kernel"], ours["typed"]) == expected, root
            answered += 1
        else:
            assert generator.uses_hardware, (root, ours["reason"])
    print(f"GRUB: {answered} of {count} answered, all rightly; the rest depend on the hardware")
    assert answered > 0.9 * count
