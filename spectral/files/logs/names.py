"""What loggers call the rate, the loss, the clock and a run's sizes."""

import re
from functools import lru_cache

STEPS, EPOCHS, TOKENS = UNITS = ("steps", "epochs", "tokens")
"""What a clock counts. Tokens stand for anything that grows evenly with the steps."""
VALIDATION, TEST, TRAINING = LOSS_KINDS = ("validation", "test", "training")
"""The least noisy first."""
HELD_OUT = VALIDATION, TEST
CALLS = "_step"
"""Weights & Biases counts its calls under this name."""

KIND_WORDS = {
    **dict.fromkeys(("val", "valid", "validation", "eval", "evaluation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
    **dict.fromkeys(("train", "training"), TRAINING),
}
_KIND = "|".join(KIND_WORDS)
_LLM_C = {"tel": "val loss", "trl": "train loss"}
_BESIDE_LOSS = (
    *("metrics", "value", "inner", "global", "total", "lm", "step", "batch", "vs", "iterations"),
    *("avg", "average", "mean", "epoch", "samples", "tokens"),
)
"""Words that leave a loss the whole loss. A name with an earlier one is preferred."""
_LOSS = re.compile(r"loss(es)?\b|\b(nll|xent|cross ?entropy)\b")
_ABOUT_A_LOSS = {"scale", "scaler", "best", "min", "max", "std", "weight", "coef", "time"}

_ANY = r"(.* )?"
LENGTHS = r"((num|n|number of) ?)?(steps|iters|iterations|updates)"
_CLOCKS = (
    (STEPS, rf"{_ANY}global ?steps?"),
    (STEPS, rf"(({_KIND}) )?num updates"),
    (
        STEPS,
        r"(train(er|ing)? |optimi[sz]er |current |cur )?(step|it|itr|iter|iteration|update)"
        r"( (num|number|no|idx|count))?",
    ),
    (STEPS, rf"(total |train(ing)? |completed )?{LENGTHS}"),
    (STEPS, CALLS),
    (
        TOKENS,
        r"((num|n|total|train(ing)?|consumed|seen|input|throughput) )*"
        r"(tokens|samples|examples|images)( (seen|consumed|trained|processed))?( [kmb])?",
    ),
    (EPOCHS, r"(?!.*\b(best|max|per|in|of)\b)(.* )?epoch|epochs"),
)
_NAMES = {
    "lr": (
        r"(lr|learning ?rate)s?",
        r"rates?",
        rf"(?!(min|max|end|final) |.*loss){_ANY}(lr\d*|learning ?rate)"
        r"(?!.* (min|max|momentum|decay|step|scale|samples|tokens)$)( .*)?",
        r"eta|step ?size",
    ),
    "size": (r"(model )?size", r"(model |(n|num|total|number of) ?)?param(eter)?s|param\w* count"),
    "batch_size": (
        rf"{_ANY}(global|total|effective) (train )?batch( ?size)?",
        r"(train |config )?(batch ?size|bsz?)",
    ),
}
"""As `words` leaves them, the surest first."""

PART_WORDS = {*KIND_WORDS, "inner", "total", "epoch", "loss", "losses", "lr", "learning", "rate"}
"""In the name of a file or a folder, these say which part of a run it holds, not which run."""

Rank = tuple[int, ...]


def words(name: str) -> str:
    """
    >>> [words(name) for name in ("train/learning_rate", "lr-SGD", "valLoss", "_step")]
    ['train learning rate', 'lr sgd', 'val loss', '_step']
    """
    plain = name if name == CALLS else " ".join(re.findall(r"[^\W_]+", name.lower()))
    return _LLM_C.get(plain) or re.sub(rf"\b({_KIND})(loss)\b", r"\1 \2", plain)


@lru_cache(maxsize=4096)
def rank(quantity: str, name: str) -> Rank | None:
    """None if this is no name of the quantity. Otherwise the lowest is the surest.

    >>> sorted(["loss_cls", "train_loss", "loss", "Loss/val"], key=lambda x: rank("loss", x))
    ['Loss/val', 'loss', 'train_loss', 'loss_cls']
    """
    if quantity == "loss":
        return _loss_rank(name)
    patterns = [x for _, x in _CLOCKS] if quantity == "step" else _NAMES[quantity]
    return next(((i,) for i, x in enumerate(patterns) if re.fullmatch(x, words(name))), None)


def unit(name: str) -> str | None:
    """What a clock of this name counts."""
    found = rank("step", name)
    return None if found is None else _CLOCKS[found[0]][0]


def may_be_a_length(name: str) -> bool:
    """A plural, such as `steps` or `tokens`, may give each row's own amount, and be no clock."""
    return words(name).endswith("s")


def kind(name: str) -> str | None:
    """The kind of loss that a name's last such word says."""
    return next((KIND_WORDS[x] for x in reversed(words(name).split()) if x in KIND_WORDS), None)


def loss_kind(name: str) -> str | None:
    return (kind(name) or TRAINING) if _LOSS.search(words(name)) else None


def is_measured(name: str) -> bool:
    return bool(rank("loss", name) or rank("lr", name))


def _loss_rank(name: str) -> Rank | None:
    found, own = loss_kind(name), set(words(name).split())
    # Lightning's val_loss_step is that of one batch, against a count of such batches.
    if found is None or own & _ABOUT_A_LOSS or (found != TRAINING and "step" in own):
        return None
    others = own - {*KIND_WORDS, "loss", "losses"}
    if not others <= set(_BESIDE_LOSS):  # perhaps one term of the loss
        return 1, LOSS_KINDS.index(found)
    beside = max(map(_BESIDE_LOSS.index, others), default=-1)
    return 0, LOSS_KINDS.index(found), beside, kind(name) == TRAINING
