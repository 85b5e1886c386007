"""Both backends, the benchmark and the reference checks on a GPU, within a time limit, as one table."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import backend_check
import benchmark
import jax
import reference_check
from report_table import Row, print_table
from rule_cases import Case, cases

import jaxbandit as jb
from jaxbandit.engines.runtime.devices import describe, find_workers


def rule_speed(name: str, trials: int, device: str, hope: str) -> Row:
    """XLA gets a tenth of the trials."""
    means = tuple(benchmark.SLIDES["μ₁"])
    kernel = benchmark.sequential(name, means, trials, device=device, backend="kernel")
    xla = benchmark.sequential(name, means, max(1, trials // 10), device=device, backend="xla")
    ours, theirs = (result.total_pulls / result.seconds for result in (kernel, xla))
    measured = f"{ours:.2e} pulls/s (compile {kernel.compile_seconds:.1f} s)"
    return Row(f"{name}, μ₁, {trials:,} trials", measured, f"XLA {theirs:.2e}", f"{ours / theirs:.1f} × {hope}", None)


def short_trials(trials: int, device: str) -> Row:
    result = benchmark.sequential("track-and-stop", (0.8, 0.3, 0.25, 0.2), trials, device=device, backend="kernel")
    work = f"{trials:,} trials of {result.mean_pulls:.0f} pulls"
    return Row(work, f"{result.total_pulls / result.seconds:.2e} pulls/s", "", "", None)


def same_as_cpu(case: Case, device: str) -> Row:
    cap = {} if case.delta is None else {"max_pulls": 20_000}
    run = partial(jb.simulate, *case.problem(), case.delta, backend="kernel", **case.options, **cap)
    same = run(device=device).tally == run(device="cpu").tally
    return Row(case.label, "the CPU's counts" if same else "other counts", "", "", same)


def saba_speed(engine: str, trials: int, device: str, estimate: str) -> Row:
    seconds, compiling = benchmark.saba_seconds(jb.Bandit(benchmark.APPENDIX_E), engine, trials, device)
    work = f"saba, Appendix E, {engine} engine"
    return Row(work, f"{1 / seconds:.2e} trials/s", estimate, f"compile {compiling:.1f} s", None)


def width_changes_nothing(device: str, backend: str) -> Row:
    bandit = jb.Bandit([0.6, 0.5, 0.4])
    run = partial(jb.simulate, jb.TrackAndStop("heuristic"), bandit, 0.3, device=device, backend=backend)
    same = run(batch_size=1024).tally == run(batch_size=8192).tally
    return Row(f"1,024 and 8,192 lanes, {backend}", "the same counts" if same else "other counts", "", "", same)


def certificate(arms: int, device: str) -> Row:
    """Two arms are also run on the CPU."""
    run = partial(jb.certify, jb.Uniform("heuristic"), arms=arms, between=(0, 1), epsilon=0.2, delta=0.1)
    found = run(device=device)
    is_same = arms > 2 or run(device="cpu").total_pulls == found.total_pulls
    measured = f"{found.total_pulls:.1e} pulls in {found.seconds:.1f} s"
    return Row(f"certify uniform, {arms} arms", measured, "", found.verdict, is_same and found.verdict == "holds")


def work(device: str, scale: float) -> Iterator[Callable[[], Row]]:
    rules = list(cases(every_family=False))
    yield partial(same_as_cpu, rules[0], device)
    yield partial(rule_speed, "track-and-stop", int(1e8 * scale), device, "(1e10 and 3 × hoped for on an H100)")
    yield partial(short_trials, int(1e9 * scale), device)
    yield partial(saba_speed, "groups", int(4e7 * scale), device, "2e7 hoped for on an H100")
    yield partial(saba_speed, "arms", int(2e4 * scale), device, "")
    yield from (partial(width_changes_nothing, device, backend) for backend in ("kernel", "xla"))
    yield from (partial(certificate, arms, device) for arms in (2, 3)[: 1 + (scale >= 1)])
    checks = [*reference_check.checks(scale, device), *(partial(same_as_cpu, case, device) for case in rules[1:])]
    checks += [partial(backend_check.compare, case, device=device) for case in rules[::4]]
    # Spread evenly over both papers and both backends, in case the time runs out.
    yield from (check for start in range(5) for check in checks[start::5])
    for name in ("chernoff-racing", "kl-lucb", "kl-racing", "uniform"):
        yield partial(rule_speed, name, int(5e6 * scale), device, "")


def within(seconds: float, checks: list[Callable[[], Row]]) -> Iterator[Row]:
    deadline = time.monotonic() + seconds
    for done, check in enumerate(checks):
        if time.monotonic() > deadline:
            yield Row(f"{len(checks) - done} more checks", "", "", "skipped: raise --seconds", None)
            return
        try:
            yield check()
        except jb.InputError as error:  # The kernel failed its first-use check.
            yield Row("a check that needs the kernel", "", "", str(error), False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=250, help="start no check after this long")
    parser.add_argument("--device", default="gpu", help="cpu tries the script out")
    parser.add_argument("--scale", type=float, default=1.0, help="scales the number of trials")
    arguments = parser.parse_args()
    try:
        title = f"{describe(find_workers(arguments.device))}, jax {jax.__version__}"
    except jb.InputError as error:
        parser.exit(2, f"gpu_check: {error}\n")
    sys.exit(not print_table(title, within(arguments.seconds, list(work(arguments.device, arguments.scale)))))


if __name__ == "__main__":
    main()
