"""The observed cost, from the counters that any user may read, against a known cost on each system call."""

import random
import resource
import statistics
import subprocess

from accuracy import TAX, Prober
from desk import Desk
from support import SOURCE, write

TAX_STEPS = 1000  # about a microsecond, so that it shows above the noise of the larger programs
RUNS = 7
TICKS_PER_S = 100
# A captured machine's clock is taken to run at 3 GHz, so the times are given as cycles of that.
CYCLES_PER_NS = 3
EXPORTED = ("syscall", "switch", "socket", "fault", "file", "thread", "process")


def programs(scratch):
    """The first nine are the kinds of program whose system time set the constants in daemon/cost/usage.c."""
    inserts = "PRAGMA synchronous=OFF;\nCREATE TABLE t(x);\n" + "INSERT INTO t VALUES(1);\n" * 4000
    write(scratch / "inserts.sql", inserts)
    write(scratch / "data", random.Random(1).randbytes(1 << 20))
    write(scratch / "page.html", "<table>" + "<tr><td>a row<td>1234" * 500)
    database = f"/dev/shm/{scratch.name}.db"
    browser = "chromium --headless --no-sandbox --disable-background-networking --user-data-dir=profile"
    return {
        "Chromium printing a page": f"{browser} --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' "
        "--print-to-pdf=page.pdf page.html",
        "gcc": f"/usr/bin/gcc -D_GNU_SOURCE -c -o harness.o {SOURCE}/probes/harness.c",
        "git clone": f"git clone -q --no-local {SOURCE} clone; rm -rf clone",
        "Python imports": "/usr/bin/python3 -c 'import asyncio, email.message, json, unittest'",
        "a shell loop of small programs": "for i in $(seq 100); do /bin/true; done",
        "sqlite3 inserts": f"sqlite3 {database} <inserts.sql; rm {database}",
        "find": "find /usr/share /usr/include -newer /usr",
        "tar and gzip": "tar -czf - /usr/include/linux",
        "xz": "xz -c data",
        "other: grep -r": "grep -rc mitigation /usr/include; true",
        "other: cp -a and rm": f"cp -a /usr/include/linux {database}.d; rm -r {database}.d",
        "other: a pipeline of filters": "seq 300000 | sed s/1/one/ | sort | uniq -c",
    }


def use_of(steps, script, folder):
    """User time, system time, switches and faults: what /proc/stat and /proc/vmstat gain by this alone."""

    def so_far():
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime, used.ru_stime, used.ru_nvcsw + used.ru_nivcsw, used.ru_minflt + used.ru_majflt

    before = so_far()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([TAX, str(steps), "sh", "-c", script], cwd=folder, check=True, **quiet)
    return [after - earlier for after, earlier in zip(so_far(), before)]


def site_run(name, mechanisms, rounds):
    text = f"[run {name}]\nsource = ./dev bench\nmechanisms = {mechanisms}\n"
    for probe in EXPORTED:
        if times := [ns for result in rounds if (ns := result["cores"][0]["probes"][probe]["ns"])]:
            text += f"probe.{probe} = {CYCLES_PER_NS * statistics.median(times):.1f}\n"
    return text


def observe(folder, site, use):
    """The service's own path, on a captured machine whose one mitigation is the tax."""
    desk = Desk(folder).boot(base={"tax": "Mitigation: Tax"})
    write(folder / "etc/baselines/site.conf", site)
    for user_s, system_s, switches, faults in ([0, 0, 0, 0], use):
        ticks = f"{user_s * TICKS_PER_S:.0f} 0 {system_s * TICKS_PER_S:.0f} 0 0 0 0"
        write(desk.root / "proc/stat", f"cpu  {ticks}\nctxt {switches}\n")
        write(desk.root / "proc/vmstat", f"pgfault {faults}\n")
        desk.audit()
    return [desk.json("cost")["observed"][key] / RUNS for key in ("low_s", "lost_s", "high_s")]


def describe(low_s, lost_s, high_s, measured_s):
    return f"{lost_s * 1e3:.1f} ({low_s * 1e3:.1f}-{high_s * 1e3:.1f}) for {measured_s * 1e3:.1f} ms"


def from_counters(scratch):
    prober = Prober()
    site = "[baseline]\nname = i7-7700K\ncpu = GenuineIntel 6/158/9\n"
    site += site_run("off", "none", prober.conclusive_rounds(3, TAX, "0"))
    site += site_run("on", "other", prober.conclusive_rounds(3, TAX, str(TAX_STEPS)))
    rows = []
    for number, (name, script) in enumerate(programs(scratch).items()):
        plain, taxed = zip(
            *((use_of(0, script, scratch), use_of(TAX_STEPS, script, scratch)) for _ in range(RUNS))
        )
        measured_s = min(sum(use[:2]) for use in taxed) - min(sum(use[:2]) for use in plain)
        rows.append(
            [*observe(scratch / str(number), site, [sum(column) for column in zip(*taxed)]), measured_s]
        )
        yield name, describe(*rows[-1]), ""

    low_s, lost_s, high_s, measured_s = (sum(column) for column in zip(*rows))
    yield "their sum", describe(low_s, lost_s, high_s, measured_s), "inside the range"
    yield "observed over measured", f"{lost_s / measured_s:.2f}", "0.5 to 2"
