"""Each method's distinctive parts, against something independent."""

import math

import cv2
import numpy as np
import pytest
import scipy.linalg
import torch
import torch.nn.functional as F
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import SVC

from fer_models.labels import BASIC
from fer_models.methods import dmtl, fusion_resnet, method_class, onpp_cnn
from fer_models.methods.cycle_neutral.gans import Discriminators, Generators, repeat_into
from fer_models.methods.gap_svm import RbfSvm
from fer_models.methods.layers import over_ten_crops


@pytest.fixture
def random():
    torch.manual_seed(0)
    return np.random.default_rng(0)


def test_lighting_correction_matches_opencv(crops):
    element = np.ones((7, 7), np.uint8)
    for crop in crops / np.float32(255):
        top, bottom = (cv2.morphologyEx(crop, kind, element) for kind in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
        ours = onpp_cnn.correct_lighting(torch.tensor(crop)[None, None])[0, 0]
        np.testing.assert_allclose(ours, (crop + top - bottom).clip(0, 1), atol=1e-6)


def test_onpp_against_a_dense_eigen_solve(random):
    x, targets = random.normal(size=(120, 14)) * np.linspace(1, 3, 14), np.repeat([0, 1, 2], 40)
    graph = scipy.linalg.block_diag(*(barycenter_kneighbors_graph(part, 10).toarray() for part in np.split(x, 3)))
    error, spread = x.T @ (np.eye(120) - graph).T @ (np.eye(120) - graph) @ x, x.T @ x

    found = onpp_cnn.onpp_directions(x, onpp_cnn.reconstruction_residuals(x, targets), 6)
    np.testing.assert_allclose(found @ found.T, np.eye(6), atol=1e-9)
    for k, direction in enumerate(found):
        # By Lagrange multipliers, not by a change of basis: the least eigenvalue that is not a constraint's zero.
        inverse, earlier = np.linalg.inv(spread), found[:k].T
        projector = np.eye(14) - inverse @ earlier @ np.linalg.inv(earlier.T @ inverse @ earlier) @ earlier.T
        least = np.sort(np.linalg.eigvals(projector @ inverse @ error).real)[k]
        assert direction @ error @ direction / (direction @ spread @ direction) == pytest.approx(least, rel=1e-5)


def test_svm_matches_scikit_learn(random):
    targets = np.arange(150) % 3
    x, unseen = (random.normal(size=(150, 8)) + targets[:, None] for _ in range(2))
    svm = RbfSvm(1, 8, 3)
    svm.fit(torch.tensor(x).float(), torch.tensor(targets))
    theirs = OneVsRestClassifier(SVC(gamma=svm.gamma.item())).fit(x, targets).decision_function(unseen)
    np.testing.assert_allclose(svm(torch.tensor(unseen)), theirs, atol=2e-3)


def test_reachability_matches_the_local_outlier_factor(random):
    x, targets = torch.tensor(random.normal(size=(63, 4))), torch.tensor([0, 1] * 30 + [2] * 3)
    x[0] += 6
    distances, same = torch.cdist(x, x), targets[:, None] == targets
    ours = dmtl.local_outlier_factor(distances, same)
    for label in (0, 1):
        theirs = -LocalOutlierFactor(n_neighbors=5).fit(x[targets == label].numpy()).negative_outlier_factor_
        np.testing.assert_allclose(ours[targets == label], theirs, rtol=1e-6)
    weights = dmtl.confidence(distances, same)
    assert weights.argmin() == 0 and weights[0] < 0.1 and weights.median() > 0.9
    assert weights[targets == 2].tolist() == [1, 1, 1]  # too few to judge


def test_contrastive_loss_by_hand():
    distances = torch.tensor([[0, 0.5, 0.2], [0.5, 0, 1.5], [0.2, 1.5, 0]])
    targets = torch.tensor([0, 0, 1])
    assert dmtl.contrastive(distances, targets[:, None] == targets) == pytest.approx(2 * (0.25 + 0.64) / 9)


def test_learned_pooling_starts_as_the_average(random):
    x = torch.randn(2, 3, 9, 9)
    torch.testing.assert_close(dmtl.adaptive_pooling(3)(x), F.avg_pool2d(x, 2))


def test_lbp_and_wld_by_hand():
    window = torch.tensor([[[[6.0, 5, 2], [7, 6, 1], [9, 8, 7]]]])
    # Clockwise from the top left: 6 5 2 1 7 8 9 7, which sum to 45.
    code, excitation = 0b10001111 / 255, math.atan((45 - 8 * 6) / 7) / math.pi + 0.5
    assert fusion_resnet.lbp(window)[0, 0, 1, 1] == pytest.approx(code)
    assert fusion_resnet.wld(window)[0, 0, 1, 1] == pytest.approx(excitation)
    assert fusion_resnet.fuse(fusion_resnet.lbp(window), fusion_resnet.wld(window))[0, 0, 1, 1] == pytest.approx(
        (code + excitation) / 2
    )
    black = torch.zeros(1, 1, 3, 3)
    assert (fusion_resnet.lbp(black) == 1).all() and (fusion_resnet.wld(black) == 0.5).all()


def test_enlargement_is_exact(crops):
    ours = fusion_resnet.enlarge(torch.tensor(crops[:1, None]) / 255)[0, 0]
    assert np.array_equal(ours, cv2.resize(crops[0].astype(np.float64), (96, 96)))


def test_attention_and_dilation_are_in_place():
    stages = fusion_resnet.FusionResnet(BASIC).stages()
    assert [stage[0].se.from_average.kernel_size[0] for stage in stages] == [3, 5, 5, 5]
    assert [block.conv2.dilation[0] for stage in stages for block in stage] == [2, 2, 1, 1, 1, 1, 1, 1]


def test_grouped_generators_are_separate_networks(random):
    one, three, faces = Generators(1).eval(), Generators(3).eval(), torch.randn(2, 3, 48, 48)
    repeat_into(three, one)
    torch.testing.assert_close(three(faces), torch.cat([one(face) for face in faces.split(1, dim=1)], dim=1))


@pytest.mark.parametrize("method", ["onpp_cnn", "gap_svm", "dmtl", "fusion_resnet"])
def test_light_and_contrast_do_not_reach_a_new_network(method, crops, random):
    kind, dim = method_class(method), torch.tensor(crops[:2, None] // 4).float()
    module = kind(BASIC, **kind.new_options).eval()
    seen = []
    first = next(layer for layer in module.modules() if isinstance(layer, torch.nn.Conv2d))
    first.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    for images in (4 * dim, dim, dim + 96):
        module(images / 255)
    assert seen[0].std() > 0.1 and all((other - seen[0]).abs().max() < 0.03 for other in seen[1:])


def test_generator_and_discriminator_losses_train_only_their_own(random):
    critic, fake = Discriminators(1), torch.randn(4, 1, 48, 48, requires_grad=True)
    for loss, reached in zip(critic.losses(torch.randn_like(fake), fake), ([True, False], [False, True]), strict=True):
        gradients = torch.autograd.grad(loss, [fake, critic[1].weight], allow_unused=True)
        assert [gradient is not None for gradient in gradients] == reached


def test_ten_crops_are_the_corners_the_centre_and_their_mirror_images(random):
    image, seen = torch.rand(1, 1, 48, 48), []
    over_ten_crops(lambda views: seen.append(views) or views, image)
    plain = [image[0, :, y : y + 42, x : x + 42] for y, x in ((0, 0), (0, 6), (6, 0), (6, 6), (3, 3))]
    assert torch.equal(seen[0], torch.stack(plain + [view.flip(-1) for view in plain]))
