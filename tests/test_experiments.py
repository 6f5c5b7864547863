import json

import pandas as pd
import papermill
import pytest


@pytest.mark.parametrize("name", ["agnet/table6", "swift/quality", "swift/speed", "swift/ablation"])
def test_smoke_profile_writes_its_table(root, tmp_path, name):
    parameters = {"profile": "smoke", "output": "chosen"}
    notebook = root / f"nbs/experiments/{name}.ipynb"
    papermill.execute_notebook(notebook, tmp_path / "out.ipynb", parameters, cwd=tmp_path, progress_bar=False)
    table = pd.read_csv(tmp_path / f"chosen/smoke/{name}.csv")
    assert table.note.str.contains("no evidence").all()
    assert table.select_dtypes("number").notna().any().all()
    assert json.loads((tmp_path / f"chosen/smoke/{name}.json").read_text())["profile"] == "smoke"
