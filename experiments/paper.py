"""A paper's experiments section for a new rule: `python experiments/paper.py FOLDER` writes its figures and table."""

import sys
from dataclasses import dataclass
from pathlib import Path

import jax.numpy as jnp

import jaxbandit as jb


@dataclass(frozen=True)
class Balance(jb.SamplingRule):
    """Pulls the closest rival, or the leader while its N² is under the sum of the others', as at a Gaussian w*."""

    def select(self, state: tuple[()], view: jb.View) -> jb.Choice:
        counts = view.counts.astype(jnp.float32)
        rival = view.argmin(jb.evidence_against(view) + jnp.log(counts))
        is_behind = 2 * counts[view.leader] ** 2 < jnp.sum(counts**2)
        return jb.Choice(state, jnp.where(is_behind, view.leader, rival))


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
bandit = jb.Bandit([0.5, 0.45, 0.43, 0.4])
rules = {"Balance": Balance(), "T&S": jb.TrackAndStop(), "EB-TCI": jb.EbTci(), "Uniform": jb.Uniform()}
everyone = rules | {"KL-LUCB": jb.KLLucb()}

fixed = jb.compare(everyone, bandit, delta=0.01, trials=2000)
fixed.plot().savefig(folder / "paper-box.png")
(folder / "paper-table.tex").write_text(fixed.to_latex(), encoding="utf-8")

drawn = jb.compare(everyone, jb.RandomBandits(arms=10, between=(0.2, 0.8), min_gap=0.05), delta=0.01, trials=1000)
drawn.plot().savefig(folder / "paper-random.png")
print(fixed, drawn, sep="\n\n")

grids = [
    {"instance": {"kind": "one-good-arm", "good": 0.7, "rest": 0.5}, "arms": [2, 4, 8, 16], "delta": 0.01},
    {"instance": bandit, "delta": [1e-1, 1e-3, 1e-6, 1e-12, 1e-20]},
    {"instance": bandit, "budget": [500, 1000, 2000, 3000, 4000], "trials": 10_000},
]
jb.sweep({"algorithms": rules, "trials": 1000, "grid": grids}, store=folder / "paper.db")
figures = jb.figures(folder / "paper.db")
for name in ("total-pulls-arms", "pulls-delta", "error-budget"):
    figures[name].savefig(folder / f"paper-{name}.png")
