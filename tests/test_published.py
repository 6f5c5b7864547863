"""Other authors' weights, in our classes, against the scores of peers.csv. It needs the downloaded data."""

import pytest

from dehaze_nb import DehazeError
from dehaze_nb.data.datasets import find_items
from dehaze_nb.data.download import require
from dehaze_nb.data.lists import peers
from dehaze_nb.data.sources import data_folder
from dehaze_nb.models.published import PUBLISHED
from dehaze_nb.scoring.evaluation import evaluate
from dehaze_nb.scoring.methods import method_of


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "test_set"),
    [
        ("agnet-published", "hsts"),
        ("agnet-indoor-published", "sots-indoor"),
        ("gcanet-published", "hsts"),
        ("lkd-t-outdoor", "hsts"),
        ("lkd-t-indoor", "hsts"),
    ],
)
def test_the_weights_reach_their_published_score(name, test_set):
    try:
        require(["published", f"test/{test_set}"], data_folder())
    except DehazeError as error:
        pytest.skip(str(error))
    scores = evaluate(method_of(name), find_items(data_folder() / "test" / test_set), metrics=["psnr"])
    assert scores.psnr.mean() == pytest.approx(peers()[PUBLISHED[name].peer, test_set].psnr, abs=0.05)
