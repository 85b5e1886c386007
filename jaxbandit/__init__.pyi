from . import problem as problem, randomness as randomness, testing as testing, theory as theory
from .api import compare as compare, figures as figures, sweep as sweep
from .bandits.bandit import Bandit as Bandit
from .bandits.random_bandits import RandomBandits as RandomBandits
from .bandits.reading import (
    read_bandit as read_bandit,
    read_counts as read_counts,
    read_means as read_means,
    read_samples as read_samples,
)
from .baselines.chernoff_racing import ChernoffRacing as ChernoffRacing
from .baselines.exponential_gap import ExponentialGap as ExponentialGap
from .baselines.kl_lucb import KLLucb as KLLucb
from .baselines.kl_racing import KLRacing as KLRacing
from .baselines.lil_ucb import LilUcb as LilUcb
from .baselines.lingape import LinGapE as LinGapE
from .baselines.lucb import Lucb as Lucb
from .baselines.sequential_halving import SequentialHalving as SequentialHalving
from .baselines.successive_elimination import SuccessiveElimination as SuccessiveElimination
from .baselines.successive_rejects import SuccessiveRejects as SuccessiveRejects
from .baselines.ugape import UGapE as UGapE
from .baselines.zooming import Zooming as Zooming
from .core.algorithm import Outcome as Outcome, Setting as Setting
from .core.guarantee import Guarantee as Guarantee
from .core.model import Model as Model, Statistics as Statistics
from .core.pieces import Beats as Beats, Within as Within
from .core.question import Question as Question
from .core.rewards import Rewards as Rewards
from .core.rule import Choice as Choice, SequentialRule as SequentialRule, Test as Test
from .core.schedule import RandomSet as RandomSet, Round as Round, Schedule as Schedule
from .core.stopping import Stopping as Stopping, Threshold as Threshold
from .core.view import View as View
from .custom.part import option as option
from .errors import DeviceError as DeviceError, InputError as InputError
from .regions.api import calibrate as calibrate, certify as certify
from .regions.certificate import Calibration as Calibration, Certificate as Certificate
from .reports.comparison import Comparison as Comparison
from .reports.frame import load as load
from .sampling.base import SamplingRule as SamplingRule, evidence_against as evidence_against
from .sampling.best_challenger import BestChallenger as BestChallenger
from .sampling.dkm import Dkm as Dkm
from .sampling.eb_tc_epsilon import EbTcEpsilon as EbTcEpsilon
from .sampling.eb_tci import EbTci as EbTci
from .sampling.frank_wolfe import FrankWolfe as FrankWolfe
from .sampling.greedy_glr import GreedyGlr as GreedyGlr
from .sampling.lazy_mirror_ascent import LazyMirrorAscent as LazyMirrorAscent
from .sampling.optimistic_track_and_stop import OptimisticTrackAndStop as OptimisticTrackAndStop
from .sampling.t3c import T3C as T3C
from .sampling.track_and_stop import TrackAndStop as TrackAndStop
from .sampling.ttts import Ttts as Ttts
from .sampling.ttucb import TtUcb as TtUcb
from .sampling.uniform import Uniform as Uniform
from .schedules.aba import Aba as Aba
from .schedules.aba_asymptotic import AbaAsymptotic as AbaAsymptotic
from .schedules.abaleh import Abaleh as Abaleh
from .schedules.aggressive import Aggressive as Aggressive
from .schedules.median import Median as Median
from .schedules.naive import Naive as Naive
from .schedules.saba import Saba as Saba
from .schedules.top_k import TopK as TopK
from .stopping.elimination import Elimination as Elimination
from .stopping.glr import Glr as Glr
from .stopping.thresholds import LogLog as LogLog
from .studies.api import (
    make_trial as make_trial,
    optimal_weights as optimal_weights,
    replay as replay,
    simulate as simulate,
    trial_key as trial_key,
    verify as verify,
)
from .studies.exact_error import ExactResult as ExactResult, exact_error as exact_error
from .studies.result import Result as Result
from .studies.search import find_worst_means as find_worst_means
from .theory.ascent import ascend_weights as ascend_weights
from .theory.weights import solve_weights as solve_weights

__version__: str
