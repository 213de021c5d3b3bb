"""A file of boots, one JSON object a line. Each holds only how it differs from an earlier one."""

import json
from pathlib import Path

from matrix import Boot

Facts = dict[str, str]
# Of cpuinfo's flags, those that the kernel's choice of mitigations reads or sets.
FLAGS = set(
    "hypervisor avx rdrand rtm hle pti ibrs ibpb stibp ssbd virt_ssbd amd_ssbd ibrs_enhanced autoibrs "
    "md_clear flush_l1d arch_capabilities pcid invpcid vmx svm srso_user_kernel_no".split()
)


class Captures:
    def __init__(self, path: Path):
        self.path = path
        self.boots: dict[Boot, Facts] = {}
        self.failed: set[Boot] = set()
        self.build_options: dict[str, list[str]] = {}
        for line in path.read_text().splitlines() if path.exists() else []:
            record = json.loads(line)
            if "build" in record:
                self.build_options[record["kernel"]] = record["build"]
            else:
                self.take(Boot(*record["boot"]), record["facts"])

    def like(self, boot: Boot) -> Facts:
        """The default boot of that machine and kernel, and for that one the machine's first."""
        first = next((facts for other, facts in self.boots.items() if other.machine == boot.machine), {})
        return self.boots.get(Boot(boot.machine, boot.kernel), first)

    def take(self, boot: Boot, difference: Facts | None) -> None:
        if difference is None:
            self.failed.add(boot)
        else:
            self.boots[boot] = {key: text for key, text in (self.like(boot) | difference).items() if text}

    def append(self, record: object) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open(self.path, "a") as file:
            file.write(json.dumps(record, separators=(",", ":")) + "\n")

    def add(self, boot: Boot, facts: Facts | None, build_options: list[str]) -> None:
        if boot.kernel not in self.build_options:
            self.build_options[boot.kernel] = build_options
            self.append({"kernel": boot.kernel, "build": build_options})
        if facts is not None:
            like = self.like(boot)
            flags = " ".join(flag for flag in facts["cpuinfo/flags"].split() if flag in FLAGS)
            facts = dict.fromkeys(like, "") | facts | {"cpuinfo/flags": flags}
            facts = {key: text for key, text in facts.items() if like.get(key) != text}
        self.append({"boot": boot, "facts": facts})
        self.take(boot, facts)

    def __contains__(self, boot: Boot) -> bool:
        return boot in self.boots or boot in self.failed
