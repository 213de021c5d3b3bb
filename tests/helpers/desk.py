"""A captured machine with its own configuration and state, and a daemon that runs on it."""

import contextlib
import json
import subprocess

from support import PROGRAM, make_machine, only, run, run_json, wait_for, write


class Daemon:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def entries(self, event):
        lines = self.log.read_text().splitlines(keepends=True)
        return only([json.loads(line) for line in lines if line.endswith("\n")], event)

    def await_entries(self, event, count=1):
        wait_for(lambda: len(self.entries(event)) >= count)
        return self.entries(event)


class Desk:
    def __init__(self, folder, program=PROGRAM):
        self.program = program
        self.folder, self.root, self.state = folder, folder / "root", folder / "state"
        self.config = self.configure("")
        self.options = ["--root", self.root, "--state-dir", self.state, "--config", self.config]
        self.boots = 0
        self.boot()

    def configure(self, text):
        return write(self.folder / "etc/mitaudit.conf", text)

    def hook(self, name, script):
        return write(self.folder / "etc/hooks.d" / name, f"#!/bin/sh\n{script}\n", 0o755)

    def boot(self, lines=None, **facts):
        self.boots += 1
        return self.alter(lines, **facts)

    def alter(self, lines=None, **facts):
        """Changes the machine without a reboot. A running daemon sees all of it or nothing."""
        target = self.folder / f"machine-{len(list(self.folder.glob('machine-*')))}"
        make_machine(target, lines, boot=self.boots, **facts)
        (self.folder / "next").symlink_to(target)
        (self.folder / "next").rename(self.root)
        return self

    def run(self, *arguments, **options):
        return run(*self.options, *arguments, **{"program": self.program, **options})

    def json(self, *arguments, **options):
        return run_json(*self.options, *arguments, **{"program": self.program, **options})

    def audit(self, event=None, **options):
        output = self.run("daemon", "--once", "--json", **options).stdout
        entries = [json.loads(line) for line in output.splitlines()]
        return only(entries, event) if event else entries

    def findings(self):
        return {finding["name"]: finding for finding in self.json("status")["findings"]}

    @contextlib.contextmanager
    def daemon(self, options=None, program=PROGRAM, **popen):
        log = self.folder / "log"
        with open(log, "w") as output:
            process = subprocess.Popen(
                [program, "daemon", "--json", *(options or self.options)], stdout=output, **popen
            )
        try:
            daemon = Daemon(process, log)
            daemon.await_entries("cost")
            yield daemon
        finally:
            process.terminate()
            assert process.wait(30) == 0
