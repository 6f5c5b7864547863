import json
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image

from dehaze_nb.papers.catalogue import CATALOGUE
from dehaze_nb.papers.comparisons import comparisons
from dehaze_nb.papers.witness import NEEDS_GPU, stale
from dehaze_nb.training.settings import Settings


@pytest.mark.slow
def test_the_smoke_profile_writes_every_table_and_figure(cli, tmp_path):
    cli("reproduce", "mgfnet", "agnet", "swift", "scorecard", "--profile", "smoke", "-o", "chosen")
    results = tmp_path / "chosen/smoke"
    tables = [f"{paper}/table{n}" for paper, last in [("mgfnet", 6), ("agnet", 9)] for n in range(1, last + 1)]
    for name in [
        *tables,
        "scorecard",
        *(
            f"swift/{name}"
            for name in ["quality", "speed", "gpu", "ablation", "horizon", "dependability", "reading", "detection"]
        ),
    ]:
        assert pd.read_csv(results / f"{name}.csv").note.str.contains("no evidence").all(), name
        assert "no evidence" in (results / f"{name}.md").read_text()
        assert json.loads((results / f"{name}.json").read_text())["profile"] == "smoke"
    for name in [*(f"mgfnet/figure{n}" for n in range(1, 11) if n != 4), *(f"agnet/figure{n}" for n in range(1, 13))]:
        assert min(Image.open(results / f"{name}.png").size) > 100, name
    assert len(list(results.glob("runs/mgfnet-*"))) == 16  # the tables and the seeds share runs and warm-ups
    assert set(pd.read_csv(results / "agnet/table7.csv")["set"]) == {"samples for hsts"}
    assert not stale(results), "the code no longer gives these tables of results/; see CONTRIBUTING.md"


def test_the_stored_results_come_from_one_version_and_from_todays_settings(root):
    paths = [path for path in root.glob("results/**/*.json") if not path.as_posix()[:-5].endswith(NEEDS_GPU)]
    records = {path: json.loads(path.read_text()) for path in paths}
    assert len({record["code"] for record in records.values()}) == 1
    for name, needs in CATALOGUE.items():
        if needs.comparisons and "figure" not in name:
            ran = [Settings(**run["recipe"]) for run in records[root / f"results/{name}.json"]["training"].values()]
            runs = [run for each in needs.comparisons for run in comparisons("cpu")[each].values()]
            planned = [stage.settings for run in runs for stage in run.stages()]
            assert ran and all(settings in planned for settings in ran), name


@pytest.mark.slow
def test_the_scorecard_runs_with_its_defaults_from_any_folder(root, tmp_path):
    command = [sys.executable, "-m", "papermill", root / "nbs/experiments/scorecard.ipynb", "done.ipynb"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert "Profile: cpu" in (tmp_path / "done.ipynb").read_text() and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_failing_notebook_does_not_stop_the_rest(cli, tmp_path):
    (tmp_path / "out/smoke/agnet/table2.csv").mkdir(parents=True)  # a folder where its table should go
    done = cli("reproduce", "agnet/table2", "agnet/table4", "--jobs", 1, status=1)
    assert "agnet/table2: FAILED" in done.stderr and (tmp_path / "out/smoke/agnet/table4.csv").is_file()


@pytest.mark.slow
def test_plain_papermill_refuses_an_unknown_parameter(root, tmp_path):
    command = [sys.executable, "-m", "papermill", root / "nbs/experiments/agnet/table4.ipynb", "out.ipynb"]
    done = subprocess.run([*command, "-p", "profil", "cpu"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "no parameter profil" in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_weights_notebook_trains(root, tmp_path):
    command = [sys.executable, "-m", "papermill", root / "nbs/experiments/weights.ipynb", "out.ipynb"]
    subprocess.run(
        [*command, "-y", "changes: {steps: 3, validations: 1}", "-p", "output", "out/weights"], cwd=tmp_path, check=True
    )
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
