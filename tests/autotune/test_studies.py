from pathlib import Path

import optuna
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from autotune.core.baselines import Incumbent
from autotune.search.job import Job
from autotune.search.options import SearchOptions
from tests.autotune.test_cli import CONV, INLINE, ON_950
from tests.support import case_of

TUNE = ("tune", "wide_conv_report", "--json", "--studies", "studies.log")


def studies():
    storage = JournalStorage(JournalFileBackend("studies.log"))
    names = optuna.get_all_study_names(storage)
    return [optuna.load_study(study_name=name, storage=storage) for name in names]


@pytest.mark.parametrize("options", [("--jobs", 2), ("--sampler", "random", "--trials", 40)])
def test_the_journal_holds_every_trial(cli, options):
    lines = cli(*TUNE, INLINE, *ON_950, *options).lines
    saved = {study.user_attrs["name"]: study for study in studies()}
    assert {name: len(study.trials) for name, study in saved.items()} == {
        line["name"]: line["trials"] for line in lines
    }
    best, wide = saved["conv_1"].best_trial, lines[0]["best"]
    assert best.value == pytest.approx(wide["time_us"])
    assert best.user_attrs["hoDim"] == wide["tiling"]["hoDim"]


def test_runs_add_up_and_a_cached_problem_has_no_study(cli):
    cli(*TUNE)
    assert "no study was saved; --retune" in cli(*TUNE).err
    assert len(studies()) == 1
    cli(*TUNE, "--retune")
    assert len(studies()) == 2


def test_another_kind_of_file_is_left_alone(cli):
    Path("studies.log").write_text("my notes\n")
    result = cli(*TUNE)
    assert (result.status, "other than an Optuna journal" in result.err) == (2, True)
    assert Path("studies.log").read_text() == "my notes\n"


def test_the_exhaustive_sampler_has_no_study_to_save(cli):
    result = cli(*TUNE, "--sampler", "exhaustive")
    assert (result.status, "runs no Optuna study" in result.err) == (2, True)


def test_trials_travel_only_on_request():
    searched = Job(case_of(CONV), Incumbent(), SearchOptions()).run()
    assert searched.result.trials > 0
    assert searched.trials == []
