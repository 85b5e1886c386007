"""Runs a sweep in this process, on all of its devices."""

from contextlib import closing
from itertools import chain

from jaxbandit.sweeps.blocks import run_blocks
from jaxbandit.sweeps.database import StoreError
from jaxbandit.sweeps.identity import job_for
from jaxbandit.sweeps.ledger import Ledger


def run_locally(ledger: Ledger, device: str) -> None:
    for stretch in chain.from_iterable(ledger.groups()):
        try:
            job = job_for(stretch.recipe.experiment(), stretch.criteria, stretch.cells)
            with closing(run_blocks(job, stretch.trials, device, stretch.until_verdict)) as slices:
                for blocks in slices:
                    if not ledger.record(stretch, blocks):
                        break
        except StoreError:
            raise
        except Exception as error:
            ledger.fail(stretch, error)
