"""What each paper claims, and the experiments that test it. Declarations only."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from fer_models.training.recipe import Schedule

Kind = Literal["paper", "strict", "ablation"]
WHOLE = "as shipped"  # the variant with nothing taken out
MEAN_RECALL = "mean recall"  # stands for the accuracy on balanced classes, where a test set is not balanced


@dataclass(frozen=True)
class Protocol:
    """How a dataset's faces are dealt into training and test sets."""

    split: Literal["pictures", "people", "test", "validation"]  # at random, by person, or an official split
    folds: int = 1
    runs: int = 1  # fewer than `folds` leaves some out; more deals them again
    enlarged_to: int | None = None  # with affine copies: before a split by pictures, after any other
    per_class: int | None = None  # at most this many of each expression, and no neutral faces to recognise

    def __str__(self) -> str:
        if self.split in ("test", "validation"):
            text = f"official {self.split} set" + (f", {self.runs} runs" if self.runs > 1 else "")
        else:
            text = f"{self.folds} {'random folds' if self.split == 'pictures' else 'folds by person'}"
            text += f", {self.runs} of them run" if self.runs < self.folds else ""
            text += f", dealt {self.runs // self.folds} times" if self.runs > self.folds else ""
        if self.enlarged_to:
            before = f", augmented to {self.enlarged_to:,} before the split"
            text += before if self.split == "pictures" else ", augmented after the split"
        if self.per_class:
            text += f", {self.per_class} faces a class" if self.split == "pictures" else f", {MEAN_RECALL}"
        return text


@dataclass(frozen=True)
class Claim:
    method: str
    dataset: str
    claimed: float | None  # none where we add a dataset so that the methods compare
    protocol: Protocol | None = None
    not_run: str = ""  # why, for data that the project doesn't have

    @property
    def strict(self) -> Protocol:
        """The same faces and augmentation, with nobody on both sides."""
        base = self.protocol or RANDOM_TEN
        if self.dataset == "fer2013":
            return OFFICIAL
        if self.dataset == "rafdb":  # it names no people; the runs draw different training faces
            return replace(base, split="test", folds=1, runs=3)
        return replace(base, split="people", folds=10, runs=10)


@dataclass(frozen=True)
class Experiment:
    method: str
    dataset: str
    kind: Kind
    protocol: Protocol
    start: Literal["checkpoint", "scratch"]  # the method's FER2013 checkpoint, or where its recipe starts
    schedule: Schedule | None  # without one, a checkpoint is used as it is and `scratch` gets as many epochs
    variant: str = WHOLE
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def parent(self) -> str:
        return f"{self.method}.fer2013"


OFFICIAL = Protocol("test")
RANDOM_TEN = Protocol("pictures", 10, 10)

CLAIMS = (
    Claim("onpp_cnn", "private", 92.6, not_run="the paper's merger of eight sets is not public"),
    Claim("gap_svm", "ckplus", 98.06, Protocol("pictures", 5, 5)),
    Claim("gap_svm", "fer2013", 73.4, Protocol("pictures", 5, 1)),
    Claim("cycle_neutral", "ckplus", 98.47, RANDOM_TEN),
    Claim("cycle_neutral", "mmi", 85.27, RANDOM_TEN, not_run="we have no copy of MMI"),
    Claim("cycle_neutral", "rafdb", 78.13, replace(RANDOM_TEN, per_class=355)),
    Claim("dmtl", "ckplus", 95.2, replace(RANDOM_TEN, enlarged_to=2940)),
    Claim("dmtl", "fer2013", 73.6, OFFICIAL),
    Claim("fusion_resnet", "ckplus", 99.3, Protocol("pictures", 10, 3, enlarged_to=6564)),
    Claim("fusion_resnet", "jaffe", 97.0, Protocol("pictures", 10, 3, enlarged_to=4540)),
)
PAPERS = tuple(dict.fromkeys(claim.method for claim in CLAIMS))

# Every method sees 12,800 faces a stage. dmtl weighs a face against five of its class, so its batch is larger.
FINE_TUNING = {
    "onpp_cnn": Schedule(400, rate=0.5, stage_steps={"hinge": 100}),
    "gap_svm": Schedule(400, rate=0.5),
    "cycle_neutral": Schedule(400, rate=0.5, stage_steps={"cycle-gans": 30}),
    "dmtl": Schedule(200, batch=64, rate=0.5),
    "fusion_resnet": Schedule(400, rate=0.5),
}


@dataclass(frozen=True)
class Ablation:
    """Variants start from scratch, since the checkpoint has already learned to rely on every part."""

    dataset: str
    protocol: Protocol
    schedule: Schedule
    variants: dict[str, dict[str, Any]]


ABLATIONS = {
    "onpp_cnn": Ablation(
        "fer2013",
        Protocol("validation", runs=3),
        Schedule(672, batch=128, stage_steps={"hinge": 100}),
        {
            "ONPP alone": {"channels": ["ONPP reconstruction"]},
            "no ONPP": {"channels": ["Lighting corrected"]},
            "no hinge": {"hinge": False},
        },
    ),
    "dmtl": Ablation(
        "ckplus",
        Protocol("people", 5, 5),
        Schedule(250, batch=64),
        {
            "no reweighting": {"reweighting": False},
            "average pooling": {"pooling": "average"},
            "max pooling": {"pooling": "max"},
        },
    ),
    "fusion_resnet": Ablation(
        "ckplus",
        Protocol("people", 5, 5),
        Schedule(150),
        {
            "LBP alone": {"alpha": 1.0},
            "WLD alone": {"alpha": 0.0},
            "no dilation": {"dilation": 1},
            "no attention": {"attention": False},
        },
    ),
}
# What each variant takes out of its method.
PARTS = {
    "ONPP alone": "the picture beside its ONPP",
    "no ONPP": "ONPP",
    "no hinge": "hinge fine-tuning",
    "softmax": "the SVM",
    "own CNN": "deciding by the generators",
    "gates alone": "the SVM on the generators' output",
    "no reweighting": "reweighting",
    "average pooling": "learned pooling",
    "max pooling": "learned pooling",
    "LBP alone": "WLD",
    "WLD alone": "LBP",
    "no dilation": "dilation",
    "no attention": "attention",
}
# These ablations read one trained network in several ways, so they come from a claim's own folds.
RIVALS_FROM: dict[str, tuple[str, Kind]] = {"gap_svm": ("ckplus", "strict"), "cycle_neutral": ("rafdb", "paper")}


def parts_of(experiment: Experiment) -> set[str]:
    """Whether it serves the claims, the ablations, or both."""
    if (experiment.dataset, experiment.kind) == RIVALS_FROM.get(experiment.method):
        return {"claims", "ablations"}
    return {"ablations" if experiment.kind == "ablation" else "claims"}


def claims_of(method: str) -> list[Claim]:
    """The paper's claims, then the laboratory sets that it left out."""
    own = [claim for claim in CLAIMS if claim.method == method]
    others = [name for name in ("ckplus", "jaffe") if all(claim.dataset != name for claim in own)]
    return own + [Claim(method, name, None) for name in others]


def claim_experiments(method: str) -> Iterator[Experiment]:
    for claim in claims_of(method):
        protocols: dict[Kind, Protocol | None] = {"paper": claim.protocol, "strict": claim.strict}
        for kind, protocol in protocols.items():
            if protocol is None or (claim.claimed and not claim.protocol):
                continue
            if claim.dataset != "fer2013":
                yield Experiment(method, claim.dataset, kind, protocol, "checkpoint", FINE_TUNING[method])
            else:  # the checkpoint is this very experiment on the official split, and has seen any other's test faces
                start: Any = "checkpoint" if protocol == OFFICIAL else "scratch"
                yield Experiment(method, claim.dataset, kind, protocol, start, None)


def ablation_experiments(method: str) -> Iterator[Experiment]:
    if plan := ABLATIONS.get(method):
        for variant in (WHOLE, *plan.variants):
            options = plan.variants.get(variant, {})
            yield Experiment(
                method, plan.dataset, "ablation", plan.protocol, "scratch", plan.schedule, variant, options
            )
