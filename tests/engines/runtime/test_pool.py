import time
from dataclasses import dataclass, field

import numpy as np
import pytest

from jaxbandit import InputError
from jaxbandit.engines.runtime import cache
from jaxbandit.engines.runtime.compiler import Compiler
from jaxbandit.engines.runtime.devices import find_workers
from jaxbandit.engines.runtime.pool import Backend, stream
from jaxbandit.stats.tally import Block


@dataclass
class Counting:
    """A job whose trial i costs i pulls. Its first page is slow, and wide batches run out of memory later on."""

    fits: int = 64
    outcome_bytes: int = 1
    claimed: list = field(default_factory=list)

    def most_workers(self, device):
        return 8

    def width(self, device, trials):
        return 64

    def backend(self, compiler, devices):
        return Backend("xla")

    def prepare(self, compiler, device, width):
        pass

    def work(self, compiler, device, width, queue):
        while trials := queue.claim(width, wait=True):
            self.claimed.append(trials)
            if trials.start == 0:
                time.sleep(0.05)
            if width > self.fits and trials.start >= 300:
                raise MemoryError
            never = np.zeros(len(trials), bool)
            queue.deliver([Block(trials.start, never, never, np.array(trials))])


def pages(job, stop):
    return stream(job, 0, stop, find_workers("cpu")[:1] * 3, Compiler())


@pytest.mark.parametrize("fits", [64, 5])
def test_every_trial_comes_once_and_in_order_even_after_running_out_of_memory(fits):
    assert np.concatenate([page[0].pulls for page in pages(Counting(fits), 1000)]).tolist() == list(range(1000))


@pytest.mark.parametrize(("asked", "used"), [(2**24, 64), (5, 5)])
def test_a_batch_size_only_narrows_the_jobs_own_batch(asked, used):
    running = stream(Counting(), 0, 1000, find_workers("cpu")[:1], Compiler(), asked)
    assert max(len(page[0]) for page in running) == used


def test_a_trial_that_never_fits_is_reported():
    with pytest.raises(InputError, match="memory"):
        list(pages(Counting(fits=0), 1000))


def test_workers_wait_for_a_slow_trial_instead_of_piling_up_results():
    job = Counting(outcome_bytes=2**30)
    running = pages(job, 10**12)
    next(running)
    running.close()
    assert max(trials.stop for trials in job.claimed) <= 64 * 8


def test_the_cache_ignores_a_damaged_entry_and_a_folder_that_cannot_be_made(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXBANDIT_CACHE_DIR", str(tmp_path))
    name = cache.entry_name("a program")
    cache.store(name, b"machine code")
    assert cache.load(name) == b"machine code"
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-1])
    assert cache.load(name) is None
    monkeypatch.setenv("JAXBANDIT_CACHE_DIR", str(tmp_path / name / "under a file"))
    cache.store(name, b"machine code")
    assert cache.load(name) is None
