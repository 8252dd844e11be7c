"""The synthetic pictures, and the steps of training that must be exact."""

import numpy as np
import pytest
import torch

from models.ssdcnet import train
from models.ssdcnet.cells import TRAINING, UNSEEN, draw_slide
from models.ssdcnet.network import SSDCNet


def test_a_seed_fixes_a_picture_that_training_never_sees():
    slide = draw_slide(UNSEEN, 3, count=60)
    assert len(slide.centres) == 60
    assert np.array_equal(slide.pixels, draw_slide(UNSEEN, 3, count=60).pixels)
    assert not np.array_equal(slide.centres, draw_slide(TRAINING, 3, count=60).centres)


def test_a_cell_counts_once_even_in_a_corner():
    counts = train.counts_by_square(np.array([[0.0, 127.0], [72.0, 8.0]]))
    assert counts.sum() == pytest.approx(2)
    assert counts[0, 7] > 0.9 and counts[4, 0] > 0.9


def test_the_saved_network_counts_as_the_trained_one_does():
    torch.manual_seed(0)
    trained, saved = SSDCNet(2), SSDCNet(2)
    train.make_trainable(trained)
    pictures, truth = train.random_batch(np.random.default_rng(0), [draw_slide(TRAINING, 0, count=300)])
    assert train.counting_loss(trained, pictures, truth).isfinite()
    with torch.no_grad():
        for layer in trained.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        trained.back_end_cls[-1].weight.uniform_(0, 1)
        trained.levels(pictures)
        levels = trained.eval().levels(pictures)
        counts = [train.nearest_class(trained.back_end_cls(level), trained.class_counts) for level in levels]
        wanted = trained.merge(levels, counts)
        saved.load_state_dict(train.published_weights(trained))
        assert len(counts[-1].unique()) > 5
        torch.testing.assert_close(saved(pictures)[1], wanted, rtol=1e-3, atol=1e-4)
