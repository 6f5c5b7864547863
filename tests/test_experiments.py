import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image

from dehaze_nb.papers.batch import Batch
from dehaze_nb.papers.catalogue import CATALOGUE
from dehaze_nb.papers.comparisons import Run
from dehaze_nb.papers.experiments import Experiment
from dehaze_nb.papers.records import RESULTS, read_record, stored
from dehaze_nb.papers.tables import image_scores, score_table
from dehaze_nb.training.settings import Settings

# What the code that made `results/` gives in the smoke profile. These are no evidence about any method, but they pass
# through the same haze, networks, losses and metrics. Each has the tables that are stale once it has moved.
GOLDEN_RUNS = [  # comparison, row, mean loss, PSNR, tables
    ("mgfnet losses", "proposed", 0.08538, 13.18, "mgfnet"),
    ("mgfnet methods", "GCANet", 0.01085, 18.32, "mgfnet/table3 mgfnet/table5"),
    ("agnet outdoor", "agnet", 0.4739, 10.80, "agnet"),
    ("agnet indoor", "DehazeNet", 0.01881, 27.89, "agnet/table6 agnet/table7 mgfnet/table3 mgfnet/table5"),
]
GOLDEN_SHIPPED = [  # method, PSNR, tables
    ("dcp", 17.04, "mgfnet agnet swift"),
    ("swift", 22.35, "swift"),
]
ROUNDING_DB = 0.05  # more than another CPU's arithmetic makes
STALE = "regenerate {}, as CONTRIBUTING.md says, and then update this value"


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    return Experiment("golden", output=str(tmp_path_factory.mktemp("out")))


@pytest.mark.parametrize(("comparison", "row", "loss", "psnr", "tables"), GOLDEN_RUNS)
def test_training_computes_what_it_did_for_the_stored_results(smoke, comparison, row, loss, psnr, tables):
    run = smoke.runs(comparison)[row]
    history = pd.read_csv(smoke.trained(run).with_name("history.csv"))
    scores = image_scores(smoke, run, "hsts", run.settings.protocol)
    assert history.loss.mean() == pytest.approx(loss, rel=0.005), STALE.format(tables)
    assert scores.psnr.mean() == pytest.approx(psnr, abs=ROUNDING_DB), STALE.format(tables)


@pytest.mark.parametrize(("method", "psnr", "tables"), GOLDEN_SHIPPED)
def test_shipped_methods_score_what_they_did_for_the_stored_results(smoke, method, psnr, tables):
    scores = image_scores(smoke, method, "i-haze")
    assert scores.psnr.mean() == pytest.approx(psnr, abs=ROUNDING_DB), STALE.format(tables)


@pytest.mark.parametrize("name", [name for name, needs in CATALOGUE.items() if needs.scores])
def test_a_stored_table_has_the_runs_that_its_profile_has_today(name):
    record = read_record(RESULTS / name)
    experiment = Experiment(name, record["profile"])
    runs = [
        run for names in CATALOGUE[name].scores.values() for each in names for run in experiment.runs(each).values()
    ]
    planned = [stage.settings for run in runs for repeat in experiment.repeats(run) for stage in repeat.stages()]
    ran = [Settings(**run["recipe"]) for run in record["training"].values()]
    assert bool(ran) == bool(planned) and all(settings in planned for settings in ran)


def test_the_tables_can_score_on_the_whole_of_sots(command, samples, tmp_path):
    command("synthesize", samples / "clear", "-o", "data/test/sots-outdoor-500")
    experiment = Experiment("a/table", "cpu", str(tmp_path / "data"), str(tmp_path), whole_sots=True)
    table = score_table(experiment, {"sots-outdoor": {"hazy": "input"}})
    assert list(table["set"]) == ["sots-outdoor-500"]
    assert "pairs of test/sots-outdoor-500" in experiment.write(table).caption


def test_missing_test_photos_stop_a_batch_before_any_training(command, samples, tmp_path):
    for name in ["outdoor", "sea"]:
        shutil.copytree(samples / "clear", tmp_path / "data/train" / name)
    for options in [["--dry-run"], []]:
        done = command("reproduce", "mgfnet/table3", "--profile", "cpu", "--data", "data", *options, status=1)
        assert "none of the test photos" in done.err and not (tmp_path / "out/cpu/runs").exists()


@pytest.mark.slow
def test_a_dry_run_times_real_steps_and_trains_nothing(command, samples, tmp_path):
    shutil.copytree(samples / "clear", tmp_path / "data/train/outdoor")
    options = ["--profile", "cpu", "--data", "data", "--set", "samples=true", "--steps", 10**7]
    printed = command("reproduce", "agnet/figure6", *options, "--dry-run").out
    assert "3 training runs" in printed and re.search(r"about [\d,.]+ hours", printed)
    assert not (tmp_path / "out/cpu/runs").exists()


@pytest.mark.slow
def test_the_smoke_profile_writes_every_table_and_figure(command, tmp_path):
    command("reproduce", "mgfnet", "agnet", "swift", "scorecard", "--profile", "smoke", "-o", "chosen")
    results = tmp_path / "chosen/smoke"
    tables = [f"{paper}/table{n}" for paper, last in [("mgfnet", 6), ("agnet", 9)] for n in range(1, last + 1)]
    swift = ["quality", "speed", "gpu", "ablation", "horizon", "dependability", "reading", "detection"]
    for name in [*tables, "scorecard", *(f"swift/{name}" for name in swift)]:
        assert pd.read_csv(results / f"{name}.csv").note.str.contains("no evidence").all(), name
        assert "no evidence" in (results / f"{name}.md").read_text()
        assert json.loads((results / f"{name}.json").read_text())["profile"] == "smoke"
    for name in [*(f"mgfnet/figure{n}" for n in range(1, 11) if n != 4), *(f"agnet/figure{n}" for n in range(1, 13))]:
        assert min(Image.open(results / f"{name}.png").size) > 100, name
    assert set(pd.read_csv(results / "agnet/table7.csv")["set"]) == {"samples for hsts"}

    batch = Batch([], {"output": str(tmp_path / "chosen")})  # the catalogue foresees all that the notebooks train
    planned = {batch.experiment.run_folder(job.model) for job in batch.jobs if isinstance(job.model, Run)}
    assert planned == set(results.glob("runs/[!.]*")) - set(results.glob("runs/swift-*"))


@pytest.mark.slow
def test_the_scorecard_runs_with_its_defaults_from_any_folder(root, tmp_path):
    command = [sys.executable, "-m", "papermill", root / "nbs/experiments/scorecard.ipynb", "done.ipynb"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert stored("scorecard").caption in (tmp_path / "done.ipynb").read_text() and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_failing_notebook_does_not_stop_the_rest(command, tmp_path):
    (tmp_path / "out/smoke/agnet/table2.csv").mkdir(parents=True)  # a folder where its table should go
    done = command("reproduce", "agnet/table2", "agnet/table4", "--jobs", 1, status=1)
    assert "agnet/table2: FAILED" in done.err and (tmp_path / "out/smoke/agnet/table4.csv").is_file()


@pytest.mark.slow
def test_plain_papermill_refuses_an_unknown_parameter(root, tmp_path):
    command = [sys.executable, "-m", "papermill", root / "nbs/experiments/agnet/table4.ipynb", "out.ipynb"]
    done = subprocess.run([*command, "-p", "profil", "cpu"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "no parameter profil" in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_weights_notebook_trains(root, tmp_path):
    command = [sys.executable, "-m", "papermill", root / "nbs/experiments/weights.ipynb", "out.ipynb"]
    options = ["-y", "changes: {steps: 3, validations: 1}", "-p", "output", "out/weights"]
    subprocess.run([*command, *options], cwd=tmp_path, check=True)
    assert pd.read_csv(tmp_path / "out/weights/history.csv").step.tolist() == [3]


@pytest.mark.slow
def test_two_batches_share_one_cache(tmp_path):
    script = (
        "from dehaze_nb.papers.experiments import Experiment;"
        "from dehaze_nb.papers.tables import image_scores; e = Experiment('a/b', output='out');"
        "print(image_scores(e, e.runs('agnet indoor')['AOD-Net'], 'hsts').psnr.sum())"
    )
    both = [subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (float(each.communicate()[0]) for each in both)
    assert first == second and len(list(tmp_path.glob("out/smoke/runs/aodnet-*"))) == 1
